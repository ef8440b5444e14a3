/* Whole reads and writes, mostly of the small files in /proc and /sys. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/alloc.h"

/* The text of a file less one final newline, which the caller frees; or NULL with errno set. */
__attribute__((format(printf, 1, 2))) char *file_read_text(const char *path, ...);
__attribute__((format(printf, 1, 0))) char *file_vread_text(const char *path, va_list args);

/* The number that a file starts with, or @otherwise. */
__attribute__((format(printf, 2, 3))) int64_t file_read_number(int64_t otherwise, const char *path,
							       ...);

/* The number after "@key:" at the start of a line of @text, as in /proc/PID/status. */
int64_t file_field(const char *text, const char *key, int64_t otherwise);

struct names {
	char **items;
	size_t len, cap;
};

/* The entries of a directory in version order, without dot files. Empty if it cannot be read. */
__attribute__((format(printf, 1, 2))) struct names file_list(const char *path, ...);
void names_free(struct names *names);

/* Writes everything, at @offset or, if that is negative, at the file position. 0 or -errno. */
int file_write_all(int fd, const void *data, size_t len, off_t offset);

/* Writes all of the file @from at the position of @to. 0 or -errno. */
int file_copy(int from, int to);

/* Reads until @len bytes or the end of the file. Returns how many, or a negative errno. */
ssize_t file_read_at(int fd, void *data, size_t len, off_t offset);

/* Where temporary files go, and an open one there that has no name (or a negative errno). */
const char *file_temp_dir(void);
int file_open_temp(void);
