/* What umrec tells the person running it, on standard error. */
#pragma once

#include "base/error.h"

enum verbosity {
	VERBOSITY_QUIET = -1, /* errors only */
	VERBOSITY_NORMAL,
	VERBOSITY_DETAIL,
};

/* Any thread may print through the functions below. They escape any control characters. */
void message_set_verbosity(enum verbosity level);
void error_print(const struct error *err);

__attribute__((format(printf, 1, 2))) void notice(const char *format, ...);
__attribute__((format(printf, 1, 2))) void warning(const char *format, ...);
__attribute__((format(printf, 1, 2))) void detail(const char *format, ...);

/* Shows a line that the next message overwrites, if standard error is a terminal. */
__attribute__((format(printf, 1, 2))) void progress(const char *format, ...);
void progress_clear(void);
