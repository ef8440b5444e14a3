#include "base/alloc.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/error.h"

static void *checked(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), size));
}

void *xrealloc(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, MAX(count, 1), size));
}

void *xmemdup(const void *data, size_t len)
{
	return memcpy(checked(malloc(MAX(len, 1))), data, len);
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t len)
{
	return checked(strndup(text, len));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return checked(text);
}

void *pages_alloc(size_t bytes)
{
	void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	checked(pages == MAP_FAILED ? NULL : pages);
	/* Most of these areas are barely used; a huge page would make each cost 2 MiB. */
	madvise(pages, bytes, MADV_NOHUGEPAGE);
	return pages;
}

void pages_free(void *pages, size_t bytes)
{
	if (pages)
		munmap(pages, bytes);
}

void *array_grow(void *items, size_t len, size_t *cap, size_t size)
{
	if (len == *cap) {
		*cap = MAX(*cap * 2, 4);
		items = xrealloc(items, *cap, size);
	}
	memset((char *)items + len * size, 0, size);
	return items;
}

int compare_words(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}
