/* A growable run of bytes. A zeroed struct buffer is an empty buffer. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct buffer {
	uint8_t *data;
	size_t len, cap;
};

/* Returns room for @len more bytes. The caller adds what it writes there to b->len. */
uint8_t *buffer_reserve(struct buffer *b, size_t len);
void buffer_append(struct buffer *b, const void *data, size_t len);
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *b, const char *format, ...);

/* Returns b->data with a NUL appended. The caller may free() that in place of buffer_free(). */
char *buffer_string(struct buffer *b);
void buffer_free(struct buffer *b);
