#include "read/parallel.h"

#include <pthread.h>

#include "read/sample/pairing.h"

/*
 * Nearly every fault is followed at once by its completion, and is paired on the spot. The others,
 * the strays, are copied and paired at the end, unless they take more memory than this.
 */
#define MAX_STRAY_BYTES (64 * MIB)

struct job {
	struct recording *r;
	const struct filter *filter;
	atomic_size_t next_chunk, stray_bytes;
	atomic_bool skipped_end; /* chunks long after --time were not read */
	bool lacks_completion;	 /* of a fault that passes the filter */
};

struct stray {
	const struct chunk_ref *chunk;
	struct decoded decoded; /* owns the record */
};

struct worker {
	struct job *job;
	const struct sample_taker *taker;
	bool is_main;
	ARRAY(struct stray) strays;
	pthread_t thread;
};

static bool give(const struct worker *w, const struct item *item)
{
	bool passes = filter_admits(w->job->filter, w->taker->resolver, item);

	if (passes)
		w->taker->take(w->taker->context, item);
	return passes;
}

static void set_aside(struct worker *w, const struct chunk_ref *chunk, const struct item *item)
{
	w->job->stray_bytes += sizeof(struct stray) + item->record->size;
	*array_push(&w->strays) = (struct stray){
		chunk, { xmemdup(item->record, item->record->size), item->event, item->time }
	};
}

static void read_chunk(struct worker *w, const struct chunk_ref *chunk, struct decoder *decoder,
		       record_word *held)
{
	struct recording *r = w->job->r;
	struct item item, fault = { 0 };
	struct decoded decoded;

	while (recording_next(r, decoder, &decoded)) {
		bool paired;

		if (decoded.record->type != PERF_RECORD_SAMPLE)
			continue;
		if (event_awaits_completion(&r->meta.events.items[decoded.event], r)) {
			if (fault.record)
				set_aside(w, chunk, &fault);
			decoded.record = memcpy(held, decoded.record, decoded.record->size);
			if (!item_init(&fault, r, chunk, &decoded))
				fault.record = NULL;
			continue;
		}
		if (!item_init(&item, r, chunk, &decoded))
			continue;
		paired = fault.record && fault_complete(&fault, &item, r);
		if (paired)
			give(w, &fault);
		else if (fault.record)
			set_aside(w, chunk, &fault);
		fault.record = NULL;
		if (item.type == ITEM_COMPLETION && !paired)
			set_aside(w, chunk, &item);
		else if (item.type == ITEM_SAMPLE || item.type == ITEM_SCHEDULING)
			give(w, &item);
	}
	if (fault.record)
		set_aside(w, chunk, &fault);
}

static void *work(void *worker)
{
	struct worker *w = worker;
	struct job *job = w->job;
	struct recording *r = job->r;
	struct decoder *decoder = decoder_new(r->layouts, r->meta.events.len);
	record_word *held = xcalloc(UINT16_MAX, 1);
	struct buffer scratch = { 0 };
	struct chunk_header header;

	for (size_t i;
	     job->stray_bytes <= MAX_STRAY_BYTES && (i = job->next_chunk++) < r->chunks.len;) {
		const struct chunk_ref *chunk = &r->chunks.items[i];

		if (w->is_main && i >= 32)
			progress("reading %s: %s", r->name, format_percent(i, r->chunks.len).text);
		if (chunk->kind != CHUNK_SAMPLES || chunk->max_time < job->filter->times.first)
			continue;
		if (chunk->min_time > filter_reach(job->filter))
			job->skipped_end = true;
		else if (recording_load(r, chunk, decoder, &scratch, &header))
			read_chunk(w, chunk, decoder, held);
	}
	decoder_free(decoder);
	buffer_free(&scratch);
	free(held);
	return NULL;
}

static int compare_strays(const void *left, const void *right)
{
	const struct decoded *a = &((const struct stray *)left)->decoded,
			     *b = &((const struct stray *)right)->decoded;

	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->event, b->event);
}

static void give_stray(void *worker, struct item *fault)
{
	struct worker *w = worker;

	w->job->lacks_completion |= give(w, fault) && !fault->completion.known;
	free(fault);
}

static void pair_strays(struct worker *w)
{
	struct pairing pairing = { w->job->r };

	array_sort(&w->strays, compare_strays);
	array_for_each (s, &w->strays) {
		struct item item, *fault;

		item_init(&item, pairing.r, s->chunk, &s->decoded);
		fault = pairing_take(&pairing,
				     item.awaits_completion ? xmemdup(&item, sizeof(item)) : &item);
		if (fault)
			give_stray(w, fault);
	}
	pairing_finish(&pairing, give_stray, w);
}

bool read_in_parallel(const struct filter *filter,
		      const struct sample_taker takers[MAX_READ_THREADS])
{
	struct job job = { takers->resolver->analysis->r, filter };
	struct worker workers[MAX_READ_THREADS];
	struct cpumask cpus = { 0 };
	size_t started = 1;

	/* The bytes that a fault populated are a difference between sizes in time order. */
	if (job.r->meta.populated)
		return false;
	cpumask_get_affinity(&cpus);
	for (size_t i = 0; i < MAX_READ_THREADS; i++)
		workers[i] = (struct worker){ &job, &takers[i], .is_main = !i };
	while (started < (size_t)MIN(cpumask_count(&cpus), MAX_READ_THREADS) &&
	       !pthread_create(&workers[started].thread, NULL, work, &workers[started]))
		started++;
	work(workers);
	for (size_t i = 1; i < started; i++) {
		pthread_join(workers[i].thread, NULL);
		array_for_each (stray, &workers[i].strays)
			*array_push(&workers->strays) = *stray;
		array_free(&workers[i].strays);
	}
	if (job.stray_bytes <= MAX_STRAY_BYTES)
		pair_strays(workers);
	array_for_each (stray, &workers->strays)
		free((void *)stray->decoded.record);
	array_free(&workers->strays);
	progress_clear();
	return job.stray_bytes <= MAX_STRAY_BYTES && !(job.skipped_end && job.lacks_completion);
}
