/* Changes one field of an object, at any depth, and keeps the lengths around it true. */
#pragma once

#include "base/buffer.h"

/* Appends the changed message to @out. */
void fields_mutate(const uint8_t *data, size_t len, unsigned int *seed, struct buffer *out);

/* Appends a varint that is small, or at the edge of a type. */
void fields_put_edge(unsigned int *seed, struct buffer *out);
