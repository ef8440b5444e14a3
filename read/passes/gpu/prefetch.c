#include "read/passes/gpu/prefetch.h"

#include "base/alloc.h"

#define WORDS (UM_BLOCK_PAGES / 64)

static uint64_t bits_below(unsigned int page, unsigned int word)
{
	return page >= 64 * (word + 1) ? ~0ULL : page > 64 * word ? (1ULL << page % 64) - 1 : 0;
}

struct page_set page_range(unsigned int first, unsigned int end)
{
	struct page_set s;

	for (unsigned int i = 0; i < WORDS; i++)
		s.bits[i] = bits_below(end, i) & ~bits_below(first, i);
	return s;
}

struct page_set page_set_and(struct page_set a, struct page_set b)
{
	for (unsigned int i = 0; i < WORDS; i++)
		a.bits[i] &= b.bits[i];
	return a;
}

struct page_set page_set_or(struct page_set a, struct page_set b)
{
	for (unsigned int i = 0; i < WORDS; i++)
		a.bits[i] |= b.bits[i];
	return a;
}

struct page_set page_set_minus(struct page_set a, struct page_set b)
{
	for (unsigned int i = 0; i < WORDS; i++)
		a.bits[i] &= ~b.bits[i];
	return a;
}

unsigned int page_set_count(struct page_set s)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < WORDS; i++)
		count += __builtin_popcountll(s.bits[i]);
	return count;
}

/* Returns the first page at or after @page whose bit differs from those of @skipped. */
static unsigned int skip_pages(const struct page_set *s, unsigned int page, uint64_t skipped)
{
	for (unsigned int i = page / 64; i < WORDS; i++) {
		uint64_t others = (s->bits[i] ^ skipped) & ~bits_below(page, i);

		if (others)
			return i * 64 + __builtin_ctzll(others);
	}
	return UM_BLOCK_PAGES;
}

bool page_set_next_run(const struct page_set *s, unsigned int *first, unsigned int *end)
{
	*first = skip_pages(s, *end, 0);
	*end = skip_pages(s, *first, ~0ULL);
	return *first < *end;
}

bool block_part_next(struct block_part *part)
{
	uint64_t offset = part->next % UM_BLOCK_BYTES,
		 len = MIN(part->left, UM_BLOCK_BYTES - offset);

	if (!len)
		return false;
	part->start = part->next;
	part->pages = page_range(offset / UM_PAGE_BYTES,
				 (offset + len + UM_PAGE_BYTES - 1) / UM_PAGE_BYTES);
	part->next += len;
	part->left -= len;
	return true;
}

struct um_driver_values prefetch_parameters(struct um_driver_values given)
{
	if (given.prefetch_threshold > 100)
		given.prefetch_threshold = UM_DRIVER_DEFAULTS.prefetch_threshold;
	if (given.prefetch_min_faults < 1 || given.prefetch_min_faults > 20)
		given.prefetch_min_faults = UM_DRIVER_DEFAULTS.prefetch_min_faults;
	return given;
}

static struct page_set around(unsigned int page, unsigned int span, unsigned int pages)
{
	return page_range(page & -span, MIN((page & -span) + span, pages));
}

/*
 * The fault marks its whole 64 KiB. Then the largest aligned range that is marked beyond the
 * threshold comes along, even if a smaller one within it is not.
 */
struct page_set prefetch_predict(const struct um_driver_values *driver, unsigned int page,
				 unsigned int pages, struct page_set resident,
				 struct page_set thrashing)
{
	struct page_set own = page_range(page, page + 1), chosen = own;
	struct page_set chunk = around(page, UM_CHUNK_PAGES, pages), marked;

	if (!driver->prefetch_enabled || page_set_has(&thrashing, page))
		return own;
	marked =
		page_set_or(resident, page_set_count(page_set_and(chunk, thrashing)) ? own : chunk);
	for (unsigned int span = 2; span <= UM_BLOCK_PAGES; span *= 2) {
		struct page_set range = around(page, span, pages);

		if (page_set_count(page_set_and(range, marked)) * 100ULL >
		    page_set_count(range) * driver->prefetch_threshold)
			chosen = range;
	}
	return page_set_or(own, page_set_minus(chosen, thrashing));
}
