/* A growable run of bytes. All zeros is an empty one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct buffer {
	uint8_t *data;
	size_t len, cap;
};

/* Returns room for @len more bytes, which count once the caller adds them to b->len. */
uint8_t *buffer_reserve(struct buffer *b, size_t len);
void buffer_append(struct buffer *b, const void *data, size_t len);
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *b, const char *format, ...);

/* The contents with a NUL after them. The memory is still the buffer's; free() suits it. */
char *buffer_string(struct buffer *b);
void buffer_free(struct buffer *b);
