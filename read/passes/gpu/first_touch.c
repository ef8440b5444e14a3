#include "read/passes/gpu/first_touch.h"

/* The driver moves a block at a time, so this bounds only what a bad record can cost. */
#define MAX_PARTS 64

/* A block remembers this many of the GPU faults that may have touched it first. */
#define MAX_SUSPECTS 32

static struct um_fault *fault_of(const struct first_touch *t, uint64_t id)
{
	return &t->faults->items[id - 1];
}

static struct claim *add_claim(struct first_touch *t, struct um_block *b, uint64_t fault_id,
			       uint64_t address, struct page_set pages)
{
	*array_push(&b->claims) = t->claims.len;
	*array_push(&t->claims) =
		(struct claim){ fault_id, address & -UM_BLOCK_BYTES, pages,
				.allocations = extents_share(t->residency->allocations) };
	return &t->claims.items[t->claims.len - 1];
}

void first_touch_fault(struct first_touch *t, const struct um_fault *f)
{
	struct um_block *b = residency_block(t->residency, f->address);
	const struct extent *allocation = extents_find(t->residency->allocations, f->address);

	if (page_set_count(*f->fresh))
		add_claim(t, b, f->id, f->address, *f->fresh);
	/* The CPU has a record for every fault, and would have had a copy if a GPU came first. */
	if (f->processor == DEVICE_CPU) {
		b->explained = page_set_or(b->explained, *f->fresh);
		return;
	}
	if (b->suspects.len < MAX_SUSPECTS && !page_set_has(&b->copied, page_in_block(f->address)))
		*array_push(&b->suspects) = f->id;
	if (!f->is_batch)
		return;
	t->residency->made_before_batch = t->residency->made;
	*array_push(&t->batches) = (struct batch){ f->id, t->residency->made };
	map_put(&t->last_batches, f->processor, f->id);
	if (allocation)
		map_put(&t->last_in_allocation, allocation->object.serial, f->id);
}

/* A fault without copies was a first touch for certain. Pages mostly follow the one it names. */
static uint64_t suspicion(const struct um_fault *f, uint64_t address)
{
	return !f->copies * 4 * UM_BLOCK_BYTES +
	       (f->address <= address ? 3 * UM_BLOCK_BYTES - (address - f->address) % UM_BLOCK_BYTES
				      : 1);
}

/* Returns the id of the fault that most likely touched @address first on @device, or 0. */
static uint64_t find_toucher(const struct first_touch *t, const struct um_block *b, uint32_t device,
			     uint64_t address)
{
	const struct extent *allocation = extents_find(t->residency->allocations, address);
	uint64_t best = 0, most = 0;

	if (!allocation)
		allocation = extents_next(t->residency->allocations, address);
	if (!allocation || allocation->object.serial < t->joins_from)
		return 0;
	array_for_each (id, &b->suspects) {
		const struct um_fault *f = fault_of(t, *id);

		if (f->processor == device && suspicion(f, address) > most) {
			most = suspicion(f, address);
			best = *id;
		}
	}
	if (best || allocation->object.serial > t->residency->made_before_batch)
		return best;
	best = map_get(&t->last_in_allocation, allocation->object.serial);
	return best && fault_of(t, best)->processor == device ? best
							      : map_get(&t->last_batches, device);
}

static void take_first_copy(struct first_touch *t, uint64_t address, struct page_set pages,
			    uint32_t from)
{
	struct um_block *b = residency_block(t->residency, address);
	struct page_set unclaimed;
	uint64_t toucher;

	pages = unclaimed = page_set_minus(pages, b->copied);
	if (!page_set_count(pages))
		return;
	b->copied = page_set_or(b->copied, pages);
	array_for_each (index, &b->claims) {
		struct claim *c = &t->claims.items[*index];

		if (fault_of(t, c->fault_id)->processor != from) {
			c->pages = page_set_minus(c->pages, pages);
			continue;
		}
		c->came_back = page_set_or(c->came_back, page_set_and(c->pages, pages));
		unclaimed = page_set_minus(unclaimed, c->pages);
	}
	/* A prefetch populates pages without a fault, and hides any that a batch had touched. */
	if (from != DEVICE_CPU && from == b->prefetched_to) {
		pages = page_set_minus(pages, page_set_and(unclaimed, b->prefetched));
		unclaimed = page_set_minus(unclaimed, b->prefetched);
	}
	if (from != DEVICE_CPU && page_set_count(unclaimed)) {
		toucher = find_toucher(t, b, from, address);
		if (toucher)
			add_claim(t, b, toucher, address, unclaimed)->came_back = unclaimed;
		else
			pages = page_set_minus(pages, unclaimed);
	}
	b->explained = page_set_or(b->explained, pages);
}

void first_touch_copy(struct first_touch *t, const struct um_values *copy)
{
	struct block_part part = { .next = copy->address, .left = copy->value };

	for (int i = 0; i < MAX_PARTS && block_part_next(&part); i++)
		take_first_copy(t, part.start, part.pages, um_source(copy));
}

static bool is_explained(const struct first_touch *t, const struct extent *allocation)
{
	struct block_part part = { .next = allocation->start,
				   .left = allocation->end - allocation->start };

	while (block_part_next(&part)) {
		const struct um_block *b =
			map_get_ptr(&t->residency->blocks, part.start / UM_BLOCK_BYTES);

		if (!b || page_set_count(page_set_minus(part.pages, b->explained)))
			return false;
	}
	return true;
}

/* Any batch in an allocation's life may have touched those of its pages that nothing explains. */
bool first_touch_end_allocation(struct first_touch *t, const struct extent *allocation)
{
	uint64_t serial = allocation->object.serial;

	if (serial > t->residency->made_before_batch || is_explained(t, allocation))
		return false;
	while (t->batches.len && t->batches.items[t->batches.len - 1].allocations >= serial)
		fault_of(t, t->batches.items[--t->batches.len].id)->is_lower_bound = true;
	return true;
}

void first_touch_free(struct first_touch *t)
{
	array_for_each (c, &t->claims)
		extents_release(c->allocations);
	array_free(&t->claims);
	array_free(&t->batches);
	map_free(&t->last_batches);
	map_free(&t->last_in_allocation);
}
