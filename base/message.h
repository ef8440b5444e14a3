/*
 * What umrec tells the person running it, on standard error.
 *
 * A function that takes a struct error returns 0, or -1 with the cause and the remedy in it.
 * Functions that know no context return a negative errno instead.
 */
#pragma once

#include <stdbool.h>

struct error {
	bool usage; /* the command line is at fault */
	char text[1024];
};

#define fail(err, ...) (error_format(err, false, __VA_ARGS__), -1)
#define fail_usage(err, ...) (error_format(err, true, __VA_ARGS__), -1)

__attribute__((format(printf, 3, 4))) void error_format(struct error *err, bool usage,
							const char *format, ...);
void error_print(const struct error *err);

/* Says so, and exits with status 1. Any thread may call it. */
__attribute__((noreturn)) void out_of_memory(void);

enum verbosity {
	VERBOSITY_QUIET = -1, /* errors only */
	VERBOSITY_NORMAL,
	VERBOSITY_DETAIL,
};

/* The rest is for the main thread. Control characters in any message are escaped. */
void message_set_verbosity(enum verbosity level);

__attribute__((format(printf, 1, 2))) void notice(const char *format, ...);
__attribute__((format(printf, 1, 2))) void warning(const char *format, ...);
__attribute__((format(printf, 1, 2))) void detail(const char *format, ...);

/* A line that the next message replaces. It shows on a terminal only. */
__attribute__((format(printf, 1, 2))) void progress(const char *format, ...);
void progress_clear(void);
bool progress_visible(void);
