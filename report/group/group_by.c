#include "report/group/group_by.h"

#include <pthread.h>

#include "read/parallel.h"
#include "read/timeline.h"

/* A thread hands its groups over at this many, so that no group exists once for each thread. */
#define MAX_GROUPS_OF_THREAD 32768

struct job {
	const struct analysis *analysis;
	const struct filter *filter;
	size_t count;
	bool by_cpu; /* some grouping has that key */
	pthread_mutex_t lock;
	struct grouping
		found[MAX_GROUPINGS]; /* what the threads have handed over, under the lock */
};

struct worker {
	struct job *job;
	struct key_reader keys;
	struct grouping groupings[MAX_GROUPINGS];
};

static void count_sample(void *worker, const struct item *item)
{
	struct worker *w = worker;
	const struct job *job = w->job;
	const struct recording *r = job->analysis->r;

	if (filter_counts(job->filter, item))
		groupings_add(
			w->groupings, job->count, &w->keys, item,
			r->damaged_chunks ||
				filter_may_have_lost(job->filter, r, w->keys.resolver.who.program,
						     job->by_cpu ? item->cpu : STREAM_NO_CPU));
}

static void count_in_thread(void *worker, const struct item *item)
{
	struct worker *w = worker;

	count_sample(w, item);
	for (size_t i = 0; i < w->job->count; i++) {
		if (w->groupings[i].groups.len < MAX_GROUPS_OF_THREAD)
			continue;
		pthread_mutex_lock(&w->job->lock);
		grouping_merge(&w->job->found[i], &w->groupings[i]);
		pthread_mutex_unlock(&w->job->lock);
	}
}

static void worker_init(struct worker *w, struct job *job, struct grouping *const *groupings)
{
	*w = (struct worker){ .job = job, .keys.resolver.analysis = job->analysis };
	for (size_t i = 0; i < job->count; i++)
		w->groupings[i] =
			(struct grouping){ groupings[i]->keys,
					   .has_footprints = groupings[i]->has_footprints };
}

/* Adds what the worker found to @groupings, unless that is NULL. */
static void worker_finish(struct worker *w, struct grouping *const *groupings)
{
	for (size_t i = 0; i < w->job->count; i++) {
		if (groupings)
			grouping_merge(groupings[i], &w->groupings[i]);
		grouping_free(&w->groupings[i]);
	}
	key_reader_free(&w->keys);
}

/* Returns false, having added nothing, if the recording must be read in time order. */
static bool group_in_parallel(struct job *job, struct grouping *const *groupings)
{
	struct worker *workers = xcalloc(MAX_READ_THREADS, sizeof(*workers));
	struct sample_taker takers[MAX_READ_THREADS];
	bool done;

	for (size_t i = 0; i < MAX_READ_THREADS; i++) {
		worker_init(&workers[i], job, groupings);
		takers[i] = (struct sample_taker){ &workers[i].keys.resolver, count_in_thread,
						   &workers[i] };
	}
	for (size_t i = 0; i < job->count; i++)
		job->found[i].keys = groupings[i]->keys;
	done = read_in_parallel(job->filter, takers);
	for (size_t i = 0; i < job->count; i++) {
		if (done)
			grouping_merge(groupings[i], &job->found[i]);
		grouping_free(&job->found[i]);
	}
	for (size_t i = 0; i < MAX_READ_THREADS; i++)
		worker_finish(&workers[i], done ? groupings : NULL);
	free(workers);
	return done;
}

static void group_in_order(struct job *job, struct grouping *const *groupings, unsigned int wants)
{
	struct timeline *t;
	struct worker w;

	worker_init(&w, job, groupings);
	t = timeline_open(&w.keys.resolver, job->filter, wants);
	for (const struct item *item; (item = timeline_next(t));)
		count_sample(&w, item);
	for (size_t i = 0; i < job->count; i++) {
		array_for_each (group, &w.groupings[i].groups) {
			if ((*group)->footprint)
				footprint_settle((*group)->footprint);
		}
	}
	worker_finish(&w, groupings);
	timeline_close(t);
}

void group_by_recording(const struct analysis *a, const struct filter *filter,
			struct grouping *const *groupings, size_t count)
{
	struct job job = {
		.analysis = a, .filter = filter, .count = count, .lock = PTHREAD_MUTEX_INITIALIZER
	};
	unsigned int wants = 0;

	for (size_t g = 0; g < count; g++) {
		job.by_cpu |= key_list_has(&groupings[g]->keys, KEY_CPU);
		for (size_t i = 0; i < groupings[g]->keys.len; i++)
			wants |= sort_keys[groupings[g]->keys.items[i]].wants;
	}
	if (!recording_has(a->r, CLIENT_MARKER))
		wants &= ~WANT_MARKERS;
	wants |= timeline_wants_of(filter);
	if (wants || !group_in_parallel(&job, groupings))
		group_in_order(&job, groupings, wants);
}
