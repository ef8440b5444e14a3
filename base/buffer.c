#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"

uint8_t *buffer_reserve(struct buffer *b, size_t len)
{
	if (!b->data || len > b->cap - b->len) {
		b->cap = MAX(MAX(b->cap * 2, b->len + len), 64);
		b->data = xrealloc(b->data, b->cap, 1);
	}
	return b->data + b->len;
}

void buffer_append(struct buffer *b, const void *data, size_t len)
{
	if (len)
		memcpy(buffer_reserve(b, len), data, len);
	b->len += len;
}

void buffer_printf(struct buffer *b, const char *format, ...)
{
	va_list args;
	int len;

	va_start(args, format);
	len = vsnprintf(NULL, 0, format, args);
	va_end(args);
	va_start(args, format);
	vsnprintf((char *)buffer_reserve(b, len + 1), len + 1, format, args);
	va_end(args);
	b->len += len;
}

char *buffer_string(struct buffer *b)
{
	*buffer_reserve(b, 1) = '\0';
	return (char *)b->data;
}

void buffer_free(struct buffer *b)
{
	free(b->data);
	*b = (struct buffer){ 0 };
}
