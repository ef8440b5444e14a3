#include "read/passes/gpu/residency.h"

/* The driver pins thrashing pages for about this long. */
#define THRASHING_NS (10 * NS_PER_MS)

/* Bounds the memory for one process: 2 TiB, and 16 GPUs a block. */
#define MAX_BLOCKS (1 << 20)
#define MAX_HOLDERS 17

/* A record can claim any length. So ranges get 512 GiB in all, and each adds 128 MiB to that. */
#define FIRST_STEPS (1 << 18)
#define STEPS_PER_RANGE 64

/* CUmem_advise. */
enum {
	SET_READ_MOSTLY = 1,
	UNSET_READ_MOSTLY = 2,
	SET_PREFERRED = 3,
	UNSET_PREFERRED = 4,
};

static void free_block(void *block)
{
	struct um_block *b = block;

	array_free(&b->holders);
	array_free(&b->claims);
	array_free(&b->suspects);
	free(b);
}

void residency_free(struct residency *r)
{
	map_free_with(&r->blocks, free_block);
	extents_release(r->allocations);
}

struct um_block *residency_block(struct residency *r, uint64_t address)
{
	uint64_t key = address / UM_BLOCK_BYTES;

	/* Past the limit, further blocks share one state, and their sizes are only guesses. */
	if (r->blocks.len >= MAX_BLOCKS && !map_get(&r->blocks, key))
		key = 0;
	return map_find_or_add(&r->blocks, key, sizeof(struct um_block));
}

static struct page_set *pages_of(struct um_block *b, uint32_t processor)
{
	array_for_each (h, &b->holders) {
		if (h->processor == processor)
			return &h->pages;
	}
	if (b->holders.len == MAX_HOLDERS)
		return &b->holders.items[MAX_HOLDERS - 1].pages;
	array_push(&b->holders)->processor = processor;
	return &b->holders.items[b->holders.len - 1].pages;
}

/* Pages that are mostly read are copied, not moved. */
static void give(struct um_block *b, struct page_set pages, uint32_t processor, bool reads)
{
	struct page_set *own = pages_of(b, processor);
	struct page_set moved = reads ? page_set_minus(pages, b->read_mostly) : pages;

	array_for_each (h, &b->holders)
		h->pages = page_set_minus(h->pages, moved);
	*own = page_set_or(*own, pages);
}

static struct block_part parts_of(struct residency *r, uint64_t address, uint64_t bytes)
{
	uint64_t most = FIRST_STEPS + ++r->ranges * STEPS_PER_RANGE - r->steps;

	bytes = MIN(bytes, most * UM_BLOCK_BYTES);
	r->steps += bytes / UM_BLOCK_BYTES;
	return (struct block_part){ address, bytes };
}

void residency_move(struct residency *r, uint64_t address, uint64_t bytes, uint32_t processor)
{
	for (struct block_part part = parts_of(r, address, bytes); block_part_next(&part);)
		give(residency_block(r, part.start), part.pages, processor, true);
}

/* On a GPU, a prefetch explains only the pages that no batch can have touched before it. */
static void prefetch(struct residency *r, const struct block_part *part, uint32_t processor)
{
	const struct extent *allocation = extents_find(r->allocations, part->start);
	struct um_block *b = residency_block(r, part->start);

	give(b, part->pages, processor, true);
	if (processor == DEVICE_CPU ||
	    (allocation && allocation->object.serial > r->made_before_batch))
		b->explained = page_set_or(b->explained, part->pages);
	if (processor != DEVICE_CPU && !page_set_count(b->prefetched))
		b->prefetched_to = processor;
	if (processor != DEVICE_CPU)
		b->prefetched = page_set_or(b->prefetched, part->pages);
}

/* Discarded pages have no contents, so the next touch is a first one. */
static void discard(struct um_block *b, struct page_set pages)
{
	array_for_each (h, &b->holders)
		h->pages = page_set_minus(h->pages, pages);
	b->copied = page_set_minus(b->copied, pages);
	b->explained = page_set_minus(b->explained, pages);
	b->prefetched = page_set_minus(b->prefetched, pages);
	b->claims.len = b->suspects.len = 0;
}

static void advise(struct um_block *b, struct page_set pages, const struct advice_values *advice)
{
	if (advice->advice == ADVICE_DISCARD)
		discard(b, pages);
	if (advice->advice == SET_READ_MOSTLY)
		b->read_mostly = page_set_or(b->read_mostly, pages);
	if (advice->advice == UNSET_READ_MOSTLY)
		b->read_mostly = page_set_minus(b->read_mostly, pages);
	if (advice->advice == UNSET_PREFERRED)
		b->preferring = page_set_minus(b->preferring, pages);
	if (advice->advice == SET_PREFERRED) {
		b->preferring = page_set_or(b->preferring, pages);
		b->preferred = advice->device;
	}
}

static void allocate(struct residency *r, uint64_t address, uint64_t bytes)
{
	const struct extent *old = extents_find(r->allocations, address);

	residency_block(r, address)->allocations += !old || old->start != address;
	extents_put(&r->allocations,
		    &(struct extent){ address, address + bytes, { .serial = ++r->made } }, false);
}

/* Its pages are untouched again. Small allocations share a block, which lasts until the last. */
static void release(struct residency *r, uint64_t address)
{
	const struct extent *e = extents_find(r->allocations, address);
	uint64_t bytes = e && e->start == address ? e->end - e->start : 0;
	struct um_block *first = residency_block(r, address);

	first->allocations -= bytes && first->allocations;
	extents_clear(&r->allocations, address, address + bytes, false);
	for (struct block_part part = parts_of(r, address, bytes); block_part_next(&part);) {
		struct um_block *b = map_get_ptr(&r->blocks, part.start / UM_BLOCK_BYTES);

		/* Copies that are yet to be joined still need its faults. */
		if (b && !b->allocations) {
			discard(b, page_range(0, UM_BLOCK_PAGES));
			b->holders.len = b->faults_in_row = b->thrashing_until = 0;
			b->read_mostly = b->preferring = (struct page_set){ 0 };
		}
	}
}

static void note_thrashing(struct residency *r, const struct client_record *record)
{
	struct block_part part = parts_of(r, record->um.address, record->um.value);

	while (block_part_next(&part)) {
		struct um_block *b = residency_block(r, part.start);

		b->thrashing = record->time < b->thrashing_until
				       ? page_set_or(b->thrashing, part.pages)
				       : part.pages;
		b->thrashing_until = record->time + THRASHING_NS;
	}
}

static void take_advice(struct residency *r, const struct advice_values *a)
{
	for (struct block_part part = parts_of(r, a->address, a->size); block_part_next(&part);) {
		if (a->advice)
			advise(residency_block(r, part.start), part.pages, a);
		else
			prefetch(r, &part, a->device);
	}
}

void residency_take(struct residency *r, const struct client_record *record)
{
	const struct alloc_values *a = &record->alloc;

	if (record->type == CLIENT_UM_DRIVER)
		r->driver = prefetch_parameters(record->driver);
	if (record->type == CLIENT_ALLOC && a->call == CALL_MANAGED)
		allocate(r, a->address, a->size);
	if (record->type == CLIENT_FREE && a->call == CALL_MANAGED)
		release(r, a->address);
	if (record->type == CLIENT_UM && record->um.kind == UM_THRASHING)
		note_thrashing(r, record);
	if (record->type == CLIENT_ADVICE)
		take_advice(r, &record->advice);
}

/* The last block of an allocation is shorter, and is rounded up to a power of two. */
static unsigned int block_pages(const struct residency *r, uint64_t address)
{
	uint64_t base = address & -UM_BLOCK_BYTES;
	const struct extent *e = extents_find(r->allocations, base);
	unsigned int pages = UM_CHUNK_PAGES;

	/* Allocations that are packed together make a whole block. */
	if (!e || extents_find(r->allocations, address) != e ||
	    extents_find(r->allocations, (e->end + 511) & -512ULL))
		return UM_BLOCK_PAGES;
	while (pages < UM_BLOCK_PAGES &&
	       pages * UM_PAGE_BYTES < MAX(e->end - base, address - base + 1))
		pages *= 2;
	return pages;
}

struct prediction residency_fault(struct residency *r, uint64_t time, const struct um_values *fault)
{
	struct um_block *b = residency_block(r, fault->address);
	unsigned int page = page_in_block(fault->address);
	unsigned int pages = block_pages(r, fault->address);
	uint32_t processor = um_processor(fault);
	struct page_set resident = *pages_of(b, processor), populated = { 0 }, wanted;
	bool prefers = page_set_has(&b->preferring, page);

	/* Another thread's fault has brought the page already, or this is a write to a copy. */
	if (page_set_has(&resident, page)) {
		give(b, page_range(page, page + 1), processor, fault->flags == ACCESS_READ);
		return (struct prediction){ 0 };
	}
	b->faults_in_row = b->faulting == processor ? b->faults_in_row + 1 : 1;
	b->faulting = processor;
	array_for_each (h, &b->holders)
		populated = page_set_or(populated, h->pages);
	if (!r->driver.prefetch_enabled || b->faults_in_row < r->driver.prefetch_min_faults ||
	    (prefers && b->preferred != processor))
		wanted = page_range(page, page + 1);
	else if (prefers && !page_set_count(populated))
		wanted = page_range(0, pages);
	else
		wanted = prefetch_predict(&r->driver, page, pages, resident,
					  time < b->thrashing_until ? b->thrashing
								    : (struct page_set){ 0 });
	wanted = page_set_minus(wanted, resident);
	give(b, wanted, processor, fault->flags == ACCESS_READ);
	return (struct prediction){ page_set_and(wanted, populated),
				    page_set_minus(wanted, populated) };
}
