#include "read/passes/gpu/shares.h"

/* Allocations are 512 bytes apart at least, so a block cannot have more than this. */
#define MAX_PIECES 4096

/* Cuts @range where allocations meet. What lies in none goes to the record's own, if @keeps_all. */
static void divide(const struct sharer *s, const struct extents *allocations, struct um_share range,
		   bool keeps_all)
{
	for (int i = 1; range.bytes; i++) {
		const struct extent *e = extents_find(allocations, range.address);
		const struct extent *next = extents_next(allocations, range.address + 1);
		struct um_share piece = range;

		/* The rest of an allocation's last page is its own, unless another begins there. */
		if (e && i < MAX_PIECES)
			piece.bytes = MIN(piece.bytes, (e->end - 1 - range.address) +
							       (-e->end % UM_PAGE_BYTES) + 1);
		if (next && i < MAX_PIECES && next->start > range.address)
			piece.bytes = MIN(piece.bytes, next->start - range.address);
		piece.bytes = piece.bytes ? piece.bytes : range.bytes;
		piece.object = e ? &s->allocations[e->object.serial - 1]->object : NULL;
		if (e || keeps_all)
			*array_push(s->shares) = piece;
		range.address += piece.bytes;
		range.bytes -= piece.bytes;
	}
}

static void add_to_fault(struct um_fault *f, const struct um_share *share)
{
	f->demanded_bytes += share->demanded_bytes;
	f->extra_bytes += share->bytes - share->demanded_bytes;
	f->migrated_bytes += share->kind == SHARE_MIGRATED ? share->bytes : 0;
}

void shares_of_copy(const struct sharer *s, const struct extents *allocations,
		    const struct um_values *copy, struct um_fault *cause)
{
	size_t first = s->shares->len;

	divide(s, allocations, (struct um_share){ NULL, copy->address, copy->value }, true);
	for (size_t i = first; cause && i < s->shares->len; i++) {
		struct um_share *share = &s->shares->items[i];

		if (copy->flags == CAUSE_DEMAND)
			share->demanded_bytes = share->bytes;
		else if (copy->flags == CAUSE_UNKNOWN)
			share->demanded_bytes = um_fault_demands(cause, share->address,
								 share->bytes, s->page_bytes);
		add_to_fault(cause, share);
	}
	if (cause) {
		cause->copies++;
		cause->source = SIZE_COPIES;
	}
	(void)array_push(s->shares);
}

static void divide_pages(const struct sharer *s, const struct claim *c, struct page_set pages,
			 enum share_kind kind, bool keeps_all)
{
	for (unsigned int page = 0, end = 0; page_set_next_run(&pages, &page, &end);) {
		divide(s, c->allocations,
		       (struct um_share){ NULL, c->block_address + page * UM_PAGE_BYTES,
					  (end - page) * UM_PAGE_BYTES, 0, kind },
		       keeps_all);
	}
}

/*
 * A fault that has copies is measured, so it takes only the first touches that are proved. On a
 * GPU, pages that the rule brings from outside every allocation are no part of the program's.
 */
static void divide_claim(const struct sharer *s, struct um_fault *f, const struct claim *c)
{
	bool on_cpu = f->processor == DEVICE_CPU, keeps_all = on_cpu || !c->allocations;
	struct page_set proved = on_cpu ? (struct page_set){ 0 } : c->came_back;
	struct page_set modelled = page_set_minus(c->pages, proved);

	divide_pages(s, c, proved, SHARE_CAME_BACK, keeps_all);
	if (!f->copies)
		divide_pages(s, c, modelled, SHARE_FIRST_TOUCH, keeps_all);
}

void shares_of_fault(const struct sharer *s, struct um_fault *f, const struct claim *claims,
		     size_t claim_count)
{
	size_t first = s->shares->len;

	if (!f->copies)
		divide_pages(s, &(struct claim){ .block_address = f->address & -UM_BLOCK_BYTES },
			     *f->predicted, SHARE_MIGRATED, true);
	for (size_t i = 0; i < claim_count; i++)
		divide_claim(s, f, &claims[i]);
	for (size_t i = first; i < s->shares->len; i++) {
		struct um_share *share = &s->shares->items[i];

		share->demanded_bytes =
			um_fault_demands(f, share->address, share->bytes, s->page_bytes);
		f->came_back_bytes += share->kind == SHARE_CAME_BACK ? share->bytes : 0;
		/* Which batch touched those pages is a guess, and a measured size must have none.
		 */
		if (!f->copies)
			add_to_fault(f, share);
	}
	(void)array_push(s->shares);
}
