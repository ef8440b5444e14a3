/* Reading and writing whole files. A @path that is followed by arguments is a printf format. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/alloc.h"

/* Returns a file's text without its last newline, for the caller to free; or NULL, with errno. */
__attribute__((format(printf, 1, 2))) char *file_read_text(const char *path, ...);
__attribute__((format(printf, 1, 0))) char *file_vread_text(const char *path, va_list args);

/* Returns the number that a file starts with, or @otherwise if there is none. */
__attribute__((format(printf, 2, 3))) int64_t file_read_number(int64_t otherwise, const char *path,
							       ...);

/* Returns the number on the line of @text that starts "@key:", as in /proc/PID/status. */
int64_t file_field(const char *text, const char *key, int64_t otherwise);

struct names {
	char **items;
	size_t len, cap;
};

/* Lists a directory in version order, without dot files. An unreadable one gives no names. */
__attribute__((format(printf, 1, 2))) struct names file_list(const char *path, ...);
void names_free(struct names *names);

/* Writes all of @data at @offset, or at the file position if that is -1. Returns 0 or -errno. */
int file_write_all(int fd, const void *data, size_t len, off_t offset);

/* Copies the whole file @from to the current position of @to. Returns 0 or -errno. */
int file_copy(int from, int to);

/* Reads @len bytes, or fewer at the end of the file. Returns how many, or -errno. */
ssize_t file_read_at(int fd, void *data, size_t len, off_t offset);

/* Temporary files go in $TMPDIR or /tmp. file_open_temp() returns a nameless one, or -errno. */
const char *file_temp_dir(void);
int file_open_temp(void);
