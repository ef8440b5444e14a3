/* Allocators that never return NULL, since they call out_of_memory(), and growable arrays. */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_LEN(a) (sizeof(a) / sizeof((a)[0]))

/* Each argument is evaluated once, so it may read a clock or a counter that another CPU moves. */
#define MIN(a, b) CHOOSE(a, <, b, __COUNTER__)
#define MAX(a, b) CHOOSE(a, >, b, __COUNTER__)
#define CHOOSE(a, beats, b, number) CHOOSE_NUMBERED(a, beats, b, number)
#define CHOOSE_NUMBERED(a, beats, b, number)                                                       \
	({                                                                                         \
		__typeof__(1 ? (a) : (b)) left_##number = (a), right_##number = (b);               \
		left_##number beats right_##number ? left_##number : right_##number;               \
	})

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xrealloc(void *old, size_t count, size_t size);
__attribute__((returns_nonnull)) void *xmemdup(const void *data, size_t len);
__attribute__((returns_nonnull)) char *xstrdup(const char *text);
__attribute__((returns_nonnull)) char *xstrndup(const char *text, size_t len);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *xasprintf(const char *format, ...);

/* Returns zeroed pages. Each costs memory only once touched, on the touching thread's node. */
__attribute__((returns_nonnull)) void *pages_alloc(size_t bytes);
void pages_free(void *pages, size_t bytes);

/* A growable array, which is empty when zeroed. Its items may move when it grows. */
#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		type *items; /* NOLINT(bugprone-macro-parentheses) */                              \
		size_t len, cap;                                                                   \
	}

/* Appends a zeroed item and evaluates to its address. */
#define array_push(a)                                                                              \
	((a)->items = array_grow((a)->items, (a)->len, &(a)->cap, sizeof(*(a)->items)),            \
	 &(a)->items[(a)->len++])
#define array_for_each(item, a)                                                                    \
	for (__typeof__((a)->items[0]) *(item) = (a)->items;                                       \
	     (item) && (item) < (a)->items + (a)->len; (item)++)
#define array_sort(a, compare)                                                                     \
	((a)->len ? qsort((a)->items, (a)->len, sizeof(*(a)->items), compare) : (void)0)
#define array_free(a) (free((a)->items), (a)->items = NULL, (a)->len = (a)->cap = 0)

__attribute__((returns_nonnull)) void *array_grow(void *items, size_t len, size_t *cap,
						  size_t size);

/* Evaluates to -1, 0 or 1, as a comparison function for qsort() must return. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
int compare_words(const void *a, const void *b); /* compares two uint64_t */
