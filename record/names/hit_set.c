#include "record/names/hit_set.h"

void hit_set_add(struct hit_set *set, uint32_t pid, uint64_t address)
{
	uint64_t key = hit_key(pid, address);

	if (map_get(&set->seen, key) || set->hits.len >= set->limit)
		return;
	map_put(&set->seen, key, 1);
	*array_push(&set->hits) = (struct hit){ address, pid };
}

void hit_set_take(struct hit_set *set, const struct sample_layout *layout,
		  const struct perf_event_header *sample)
{
	const record_word *words = (const record_word *)sample, *chain = words + layout->head_words;
	bool kernel = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	uint64_t len = layout->type & PERF_SAMPLE_CALLCHAIN ? *chain++ : 0;
	uint32_t pid = (uint32_t)words[layout->tid_at];
	bool is_return = false;

	hit_set_add(set, kernel ? HIT_KERNEL : pid, words[layout->ip_at]);
	for (uint64_t i = 0; i < len; i++) {
		if (chain[i] >= PERF_CONTEXT_MAX)
			kernel = chain[i] == PERF_CONTEXT_KERNEL;
		else
			hit_set_add(set, kernel ? HIT_KERNEL : pid, chain[i] - is_return);
		is_return = chain[i] < PERF_CONTEXT_MAX;
	}
}

void hit_set_free(struct hit_set *set)
{
	map_free(&set->seen);
	array_free(&set->hits);
}
