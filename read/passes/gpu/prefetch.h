/* This file models how NVIDIA's unified-memory driver decides what comes along with a fault. */
#pragma once

#include "format/client.h"

#define UM_PAGE_BYTES 4096ULL
#define UM_CHUNK_PAGES 16 /* 64 KiB */
#define UM_BLOCK_PAGES 512
#define UM_BLOCK_BYTES (UM_BLOCK_PAGES * UM_PAGE_BYTES)

/* A page set has one bit for each page of a block. */
struct page_set {
	uint64_t bits[UM_BLOCK_PAGES / 64];
};

static inline unsigned int page_in_block(uint64_t address)
{
	return address % UM_BLOCK_BYTES / UM_PAGE_BYTES;
}

static inline bool page_set_has(const struct page_set *s, unsigned int page)
{
	return page < UM_BLOCK_PAGES && (s->bits[page / 64] >> page % 64 & 1);
}

/* Returns the pages from @first up to, and without, @end. */
struct page_set page_range(unsigned int first, unsigned int end);
struct page_set page_set_and(struct page_set a, struct page_set b);
struct page_set page_set_or(struct page_set a, struct page_set b);
struct page_set page_set_minus(struct page_set a, struct page_set b);
unsigned int page_set_count(struct page_set s);

/* Finds the first run of pages at or after @end, and sets @first and @end to its bounds. */
bool page_set_next_run(const struct page_set *s, unsigned int *first, unsigned int *end);

/* A block part steps through a range of addresses. Set the first two members to the range. */
struct block_part {
	uint64_t next, left;
	uint64_t start;	       /* of the part that lies in one block */
	struct page_set pages; /* of that part */
};

/* Moves on to the range's next block. Returns false once nothing is left. */
bool block_part_next(struct block_part *part);

/* Returns the parameters in force: the driver replaces one that is out of range. */
struct um_driver_values prefetch_parameters(struct um_driver_values given);

/*
 * Returns the pages that a fault on @page brings to a processor that holds @resident, in a block of
 * @pages. Pages in @thrashing do not come along. The caller applies the driver's
 * prefetch_min_faults.
 */
struct page_set prefetch_predict(const struct um_driver_values *driver, unsigned int page,
				 unsigned int pages, struct page_set resident,
				 struct page_set thrashing);
