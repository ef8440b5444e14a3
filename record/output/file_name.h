/* The patterns that the argument of -o may contain. */
#pragma once

#include "base/message.h"

/* Replaces %h, %p, %q{NAME} and %%. Returns a name that the caller frees, or NULL on failure. */
char *file_name_expand(const char *pattern, int pid, struct error *err);
