#include "record/names/hit_set.h"

#include "base/lock.h"
#include "base/units.h"

/* A set of this size takes 768 KiB. */
#define SET_HITS 16000

/* The queue then takes 64 MiB. It fills only if the code map falls seconds behind a flood. */
#define QUEUE_HITS 4000000

static void submit(struct hit_set *set, bool ends_part)
{
	struct hit_queue *queue = set->queue;

	if (!set->batch.hits.len)
		return;
	pthread_mutex_lock(&queue->lock);
	set->batch.queued_at = clock_ns(CLOCK_MONOTONIC);
	set->batch.ends_part = ends_part;
	if (queue->hits < QUEUE_HITS || ends_part) {
		queue->hits += set->batch.hits.len;
		*array_push(&queue->batches) = set->batch;
	} else {
		queue->overflowed = true;
		free(set->batch.hits.items);
	}
	pthread_mutex_unlock(&queue->lock);
	set->batch = (struct hit_batch){ 0 };
	/* A full set is about to fill again, and growing its table anew would cost more. */
	if (set->seen.len >= SET_HITS && !ends_part) {
		memset(set->seen.slots, 0, set->seen.cap * sizeof(*set->seen.slots));
		set->seen.len = 0;
	} else {
		map_free(&set->seen);
	}
	set->last = set->chain_len = 0;
}

void hit_set_add(struct hit_set *set, uint32_t pid, uint64_t address)
{
	uint64_t key = hit_key(pid, address);

	if (map_get(&set->seen, key) || !set->queue)
		return;
	if (set->seen.len >= SET_HITS)
		submit(set, false);
	map_put(&set->seen, key, 1);
	*array_push(&set->batch.hits) = (struct hit){ address, pid };
}

/* Returns how many of the chain's outermost words the last chain had too, and remembers this one.
 */
static uint64_t count_known_callers(struct hit_set *set, uint32_t pid, const record_word *chain,
				    uint64_t len)
{
	uint64_t kept = MIN(len, HIT_CHAIN_WORDS), same = 0;
	uint64_t most = pid == set->chain_pid ? MIN(kept, set->chain_len) : 0;

	while (same < most && set->chain[same] == chain[len - 1 - same])
		same++;
	for (uint64_t i = same; i < kept; i++)
		set->chain[i] = chain[len - 1 - i];
	set->chain_pid = pid;
	set->chain_len = kept;
	/* The innermost of them may have been a return address in only one of the chains. */
	return same ? same - 1 : 0;
}

static void take_branches(struct hit_set *set, const struct sample_layout *layout,
			  const struct perf_event_header *record)
{
	struct sample s;

	if (!sample_parse(layout, record, &s))
		return;
	for (const struct branch_entry *b = s.branches; b < s.branches + s.branch_count; b++) {
		hit_set_add(set, address_is_kernels(b->from) ? HIT_KERNEL : s.pid, b->from);
		hit_set_add(set, address_is_kernels(b->to) ? HIT_KERNEL : s.pid, b->to);
	}
}

void hit_set_take(struct hit_set *set, const struct sample_layout *layout,
		  const struct perf_event_header *sample)
{
	const record_word *words = (const record_word *)sample, *chain = words + layout->head_words;
	bool kernel = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	uint64_t len = layout->type & PERF_SAMPLE_CALLCHAIN ? *chain++ : 0;
	uint32_t pid = (uint32_t)words[layout->tid_at];
	bool is_return = false;

	if (len)
		len -= count_known_callers(set, pid, chain, len);
	hit_set_add(set, kernel ? HIT_KERNEL : pid, words[layout->ip_at]);
	for (uint64_t i = 0; i < len; i++) {
		if (chain[i] >= PERF_CONTEXT_MAX)
			kernel = chain[i] == PERF_CONTEXT_KERNEL;
		else
			hit_set_add(set, kernel ? HIT_KERNEL : pid, chain[i] - is_return);
		is_return = chain[i] < PERF_CONTEXT_MAX;
	}
	if (layout->type & PERF_SAMPLE_BRANCH_STACK)
		take_branches(set, layout, sample);
}

/* The same address can be other code after an exec or a dlclose(), so the set starts afresh. */
void hit_set_tick(struct hit_set *set)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (now - set->ticked_at < HIT_SET_AGE_NS - NS_PER_S)
		return;
	if (set->ticked_at)
		submit(set, false);
	set->ticked_at = now;
}

void hit_set_end_part(struct hit_set *set)
{
	submit(set, true);
}

void hit_queue_init(struct hit_queue *queue)
{
	*queue = (struct hit_queue){ 0 };
	lock_init_inheriting(&queue->lock);
}

void hit_queue_fini(struct hit_queue *queue)
{
	array_for_each (batch, &queue->batches)
		array_free(&batch->hits);
	array_free(&queue->batches);
	pthread_mutex_destroy(&queue->lock);
}

bool hit_queue_peek(struct hit_queue *queue, size_t index, struct hit_batch *batch)
{
	bool exists;

	pthread_mutex_lock(&queue->lock);
	exists = index < queue->batches.len;
	if (exists)
		*batch = queue->batches.items[index];
	pthread_mutex_unlock(&queue->lock);
	return exists;
}

void hit_queue_remove(struct hit_queue *queue, size_t index)
{
	struct hit_batch *at, removed;

	pthread_mutex_lock(&queue->lock);
	at = &queue->batches.items[index];
	removed = *at;
	queue->hits -= at->hits.len;
	memmove(at, at + 1, (--queue->batches.len - index) * sizeof(*at));
	pthread_mutex_unlock(&queue->lock);
	array_free(&removed.hits);
}
