/* The distinct code addresses that one reader has seen, noted as the samples pass. */
#pragma once

#include "base/alloc.h"
#include "base/map.h"
#include "events/sample.h"

/* This stands for the pid of a kernel address, which is the same in every process. */
#define HIT_KERNEL UINT32_MAX

struct hit {
	uint64_t address;
	uint32_t pid;
};

/* Set @limit and zero the rest. Addresses past the limit are named only while their file exists. */
struct hit_set {
	size_t limit;
	uint64_t last; /* the last sample's key */
	struct map seen;
	ARRAY(struct hit) hits;
};

static inline uint64_t hit_key(uint32_t pid, uint64_t address)
{
	return address + pid * 0xd6e8feb86659fd93ULL;
}

void hit_set_add(struct hit_set *set, uint32_t pid, uint64_t address);
void hit_set_take(struct hit_set *set, const struct sample_layout *layout,
		  const struct perf_event_header *sample);

/* Notes the addresses of a sample of umrec's own events, which has an ip and no read values. */
static inline void hit_set_note(struct hit_set *set, const struct sample_layout *layout,
				const struct perf_event_header *sample)
{
	const record_word *words = (const record_word *)sample;
	uint64_t key = hit_key((uint32_t)words[layout->tid_at], words[layout->ip_at]);

	if (key != set->last ||
	    ((layout->type & PERF_SAMPLE_CALLCHAIN) && words[layout->head_words]))
		hit_set_take(set, layout, sample);
	set->last = key;
}

void hit_set_free(struct hit_set *set);
