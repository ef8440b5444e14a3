#include "export/html/labels.h"

uint32_t labels_add(struct labels *l, uint64_t key, uint64_t count, uint64_t cost)
{
	uint32_t number = key ? map_get(&l->index, key) : LABEL_NONE;

	while (l->all.len <= LABEL_MERGED)
		(void)array_push(&l->all);
	if (key && !number) {
		number = l->all.len;
		map_put(&l->index, key, number);
		array_push(&l->all)->count_before = l->count;
	}
	l->all.items[number].count += count;
	l->all.items[number].cost += cost;
	l->count += count;
	l->cost += cost;
	return number;
}

double labels_share(const struct labels *l, uint32_t number, bool is_final)
{
	const struct label *label = &l->all.items[number];

	return MAX(page_share(label->count, l->count - (is_final ? 0 : label->count_before)),
		   page_share(label->cost, l->cost));
}

void labels_pack(struct labels *l, unsigned int cube, struct page_draft *out)
{
	size_t last = 0;

	for (size_t i = LABEL_MERGED + 1; i < l->all.len; i++) {
		struct label *label = &l->all.items[i];

		if (!label->is_used)
			continue;
		label->is_used = false;
		page_pack(&out->bytes, i - last);
		last = i;
		page_draft_name(out, label->name);
		page_draft_name(out, label->note);
		page_pack(&out->bytes, label->number);
		page_pack(&out->bytes, label->slices.len << 1 | (label->merged_in >> cube & 1));
		array_for_each (name, &label->slices)
			page_draft_name(out, *name);
	}
	page_pack(&out->bytes, 0);
}

void labels_free(struct labels *l)
{
	array_for_each (label, &l->all)
		array_free(&label->slices);
	array_free(&l->all);
	map_free(&l->index);
}
