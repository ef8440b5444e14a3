#include "report/group/footprint.h"

#include <sys/mman.h>

#define MAX_PAGES_OF_A_FAULT (1 << 18)

/* Sets @bit in the value of @key, and returns whether it was clear. */
static bool set_bit(struct word_map *m, uint64_t key, uint64_t bit)
{
	uint64_t seen = m->first.value;

	if (!seen || m->first.key == key) {
		m->first = (struct map_slot){ key, { seen | bit } };
		return !(seen & bit);
	}
	if (!m->others)
		m->others = xcalloc(1, sizeof(*m->others));
	seen = map_get(m->others, key);
	map_put(m->others, key, seen | bit);
	return !(seen & bit);
}

static void word_map_free(struct word_map *m)
{
	if (m->others)
		map_free(m->others);
	free(m->others);
	*m = (struct word_map){ 0 };
}

/* Returns whether @page of @owner is new to the footprint. */
static bool mark_page(struct footprint *f, uint64_t owner, uint64_t page)
{
	return set_bit(&f->pages, owner * 0xd6e8feb86659fd93ULL + page / 64, 1ULL << page % 64);
}

/*
 * Every process sees the same pages in @m, each at an address of its own. One fault may map many
 * of them, and the next process may fault on any one of those.
 */
static uint64_t add_shared(struct footprint *f, const struct mapping *m, uint64_t address,
			   uint64_t bytes, uint64_t page_bytes)
{
	uint64_t span = page_bytes, added = 0, start, end;

	while (span < bytes && span / page_bytes < MAX_PAGES_OF_A_FAULT)
		span *= 2;
	start = MAX(address & -span, m->start);
	end = MIN((address & -span) + span - 1, m->end - 1);
	for (uint64_t i = 0; i <= (end - start) / page_bytes; i++)
		added += mark_page(f, (uintptr_t)m->file,
				   (start - m->start + m->offset) / page_bytes + i);
	return MIN(added * page_bytes, bytes);
}

/* A program or library is not counted as shared, because each process has its own data in it. */
static bool is_shared(const struct mapping *m)
{
	return m && ((m->flags & MAP_SHARED) ||
		     (m->file->kind == MAPPING_FILE && !(m->prot & (PROT_WRITE | PROT_EXEC)) &&
		      !m->file->build_id.len));
}

void footprint_add(struct footprint *f, struct resolver *r, const struct item *item)
{
	uint64_t page_bytes = recording_page_bytes(r->analysis->r), bytes = page_bytes;
	const struct origin *origin = item->object.origin;
	const struct mapping *m;

	if (!origin)
		return;
	/* Many memory samples fall in one huge page, and only one fault. */
	if (item->completion.known)
		bytes = MAX(MAX(item_page_bytes(item), page_bytes), item->populated.bytes);
	set_bit(&f->origins, (uintptr_t)origin, 1);
	m = origin->kind == OBJECT_HEAP || origin->kind == OBJECT_GLOBAL ? NULL
									 : resolver_data(r, item);
	if (is_shared(m))
		f->touched_bytes += add_shared(f, m, item->sample.addr, bytes, page_bytes);
	else if (mark_page(f, item->object.serial, item->sample.addr / page_bytes))
		f->touched_bytes += bytes;
}

static void add_origin(struct footprint *f, uint64_t key)
{
	f->allocated_bytes += ((const struct origin *)key)->bytes;
	f->blocks += ((const struct origin *)key)->blocks;
}

void footprint_settle(struct footprint *f)
{
	if (f->origins.first.value)
		add_origin(f, f->origins.first.key);
	if (f->origins.others) {
		map_for_each (slot, f->origins.others)
			add_origin(f, slot->key);
	}
	if (f->blocks)
		f->touched_bytes = MIN(f->touched_bytes, f->allocated_bytes);
	word_map_free(&f->pages);
	word_map_free(&f->origins);
}
