/*
 * A hit is a code address that a sample or a call stack had. Each reader notes its distinct hits in
 * a small set as the records pass, and moves them to a shared queue when the set is full or a few
 * seconds old. The code map then turns them into offsets in files.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/alloc.h"
#include "base/map.h"
#include "events/sample.h"

/* This stands for the pid of a kernel address, which is the same in every process. */
#define HIT_KERNEL UINT32_MAX

/* A hit stays in its set for less than this, as long as its reader calls hit_set_tick(). */
#define HIT_SET_AGE_NS 4000000000ULL

#define HIT_CHAIN_WORDS 64

struct hit {
	uint64_t address;
	uint32_t pid;
};

struct hit_batch {
	ARRAY(struct hit) hits;
	uint64_t queued_at; /* on CLOCK_MONOTONIC */
	bool ends_part;	    /* its reader was leaving a part, so no later part needs it */
};

struct hit_queue {
	pthread_mutex_t lock;
	ARRAY(struct hit_batch) batches; /* the oldest first */
	_Atomic size_t hits;
	atomic_bool overflowed; /* some hits were dropped, because too many waited */
};

/* The caller sets @queue and zeroes the rest. Without a queue, the set notes nothing. */
struct hit_set {
	struct hit_queue *queue;
	uint64_t last; /* the last sample's key */
	uint32_t chain_pid, chain_len;
	uint64_t chain[HIT_CHAIN_WORDS]; /* the last sample's outermost words, from the outermost */
	struct map seen;
	struct hit_batch batch;
	uint64_t ticked_at;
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

	/* A chain of one word is only a mark. */
	if (key != set->last || (layout->type & PERF_SAMPLE_BRANCH_STACK) ||
	    ((layout->type & PERF_SAMPLE_CALLCHAIN) && words[layout->head_words] > 1))
		hit_set_take(set, layout, sample);
	set->last = key;
}

/* Queues the hits if they are getting old. The set's thread calls this at least once a second. */
void hit_set_tick(struct hit_set *set);

/* Queues the hits as the thread leaves a part. The set then holds no memory, and can be reused. */
void hit_set_end_part(struct hit_set *set);

void hit_queue_init(struct hit_queue *queue);
void hit_queue_fini(struct hit_queue *queue);

/* Copies out batch @index, whose hits stay valid until it is removed. False past the last. */
bool hit_queue_peek(struct hit_queue *queue, size_t index, struct hit_batch *batch);
void hit_queue_remove(struct hit_queue *queue, size_t index);
