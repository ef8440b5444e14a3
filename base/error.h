/*
 * A function that takes a struct error returns 0, or -1 with the cause and the remedy in it.
 * A function that does not know the context returns a negative errno instead.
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

/* Prints one line and exits with status 1, from any thread. libumrec links its own version. */
__attribute__((noreturn)) void out_of_memory(void);
