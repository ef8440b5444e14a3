/* The names of a recording's files. The caller frees them. */
#pragma once

#include <stdint.h>

#include "base/message.h"

/* Replaces %h, %p, %q{NAME} and %%; any other % stays. NULL after a failure. */
char *file_name_expand(const char *pattern, int pid, struct error *err);

/* @path with the time in UTC, to a hundredth of a second. It sorts after the one made at @last. */
char *file_name_stamped(const char *path, uint64_t *last);
