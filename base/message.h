/* What umrec tells the person running it, on standard error. */
#pragma once

#include "base/error.h"
#include "base/file.h"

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

/*
 * Adds each later warning and notice to @said, whatever the verbosity, until it is called with
 * NULL. One that the list has already is not printed again.
 */
void message_keep(struct names *said);

/*
 * Says that other programs may use the terminal from now on. The line below is then shown only
 * until one of them does. Call this before any other thread prints.
 */
void progress_share_terminal(void);

/* Shows a line that the next message overwrites. Returns false if there is no terminal for it. */
__attribute__((format(printf, 1, 2))) bool progress(const char *format, ...);
void progress_clear(void);
