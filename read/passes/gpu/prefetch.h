/* The rule by which NVIDIA's unified-memory driver decides what comes along with a fault. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "format/client.h"

#define UM_PAGE_BYTES 4096ULL
#define UM_CHUNK_PAGES 16 /* 64 KiB */
#define UM_BLOCK_PAGES 512
#define UM_BLOCK_BYTES (UM_BLOCK_PAGES * UM_PAGE_BYTES)

/* Some pages of one block. */
struct page_set {
	uint64_t bits[UM_BLOCK_PAGES / 64];
};

static inline bool page_set_has(const struct page_set *s, unsigned int page)
{
	return page < UM_BLOCK_PAGES && (s->bits[page / 64] >> page % 64 & 1);
}

/* The pages from @first up to, and without, @end. */
struct page_set page_range(unsigned int first, unsigned int end);
struct page_set page_set_and(struct page_set a, struct page_set b);
struct page_set page_set_or(struct page_set a, struct page_set b);
struct page_set page_set_minus(struct page_set a, struct page_set b);
unsigned int page_set_count(struct page_set s);

/* What the driver uses. It replaces a parameter that is out of range, and sysfs does not tell. */
struct um_driver_values prefetch_parameters(struct um_driver_values given);

/*
 * The pages that a fault on @page leaves with its processor, which has @resident so far. The block
 * has @pages. Pages that are @thrashing do not come along. The driver's least number of faults
 * is the caller's to count.
 */
struct page_set prefetch_predict(const struct um_driver_values *driver, unsigned int page,
				 unsigned int pages, struct page_set resident,
				 struct page_set thrashing);
