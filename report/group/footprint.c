#include "report/group/footprint.h"

void footprint_add(struct footprint *f, const struct item *item, uint64_t page_bytes)
{
	uint64_t page = item->sample.addr / page_bytes, bit = 1ULL << page % 64;
	uint64_t key = item->object.serial * 0xd6e8feb86659fd93ULL + page / 64;
	uint64_t seen = map_get(&f->pages, key), bytes = MAX(item_page_bytes(item), page_bytes);

	if (!item->object.origin || (seen & bit))
		return;
	map_put(&f->pages, key, seen | bit);
	map_put(&f->origins, (uintptr_t)item->object.origin, 1);
	/* Many memory samples fall in one huge page, and only one fault. */
	f->touched_bytes += item->completion.known ? MAX(bytes, item->populated.bytes) : page_bytes;
}

void footprint_settle(struct footprint *f)
{
	for (size_t i = 0; i < f->origins.cap; i++) {
		const struct origin *origin = (const struct origin *)f->origins.slots[i].key;

		if (!f->origins.slots[i].value)
			continue;
		f->allocated_bytes += origin->bytes;
		f->blocks += origin->blocks;
	}
	if (f->blocks)
		f->touched_bytes = MIN(f->touched_bytes, f->allocated_bytes);
	map_free(&f->pages);
	map_free(&f->origins);
}
