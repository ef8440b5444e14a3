/* Finds the frame of an allocation's stack that a programmer would call its site. */
#pragma once

#include "read/sample/resolver.h"

/* Returns "function file:line", interned, or NULL without a stack. Enter the record first. */
const char *site_of(struct resolver *r, const struct client_record *record);

/* Whether @function only passes a request for memory on. @file may be NULL. */
bool is_allocator_wrapper(const char *function, const char *file, const struct names *extra);
