#include "report/group/group_by.h"

#include "read/parallel.h"
#include "read/timeline.h"

struct job {
	const struct analysis *analysis;
	const struct filter *filter;
	size_t count;
	unsigned int keys;	 /* a bit for each that some grouping has */
	bool is_damaged;	 /* so anything may be missing */
	unsigned int footprints; /* a bit for each grouping that has them */
};

struct worker {
	struct job *job;
	struct key_reader keys;
	struct grouping groupings[MAX_GROUPINGS];
};

static bool may_have_lost(const struct job *job, const struct program *program, uint32_t cpu)
{
	return job->is_damaged ||
	       filter_may_have_lost(job->filter, job->analysis->r, program,
				    job->keys >> KEY_CPU & 1 ? cpu : STREAM_NO_CPU);
}

static void add_to_group(struct group *g, const struct item *item)
{
	g->samples++;
	g->uncertain |= item->uncertain;
	g->period += item->sample.period;
	g->major += item->completion.major;
	g->populated_bytes += item->populated.bytes;
	g->populated_by[item->populated.source]++;
	if (item->sample.weight) {
		g->cycles += item->sample.weight;
		latencies_add(&g->weights, item->sample.weight);
	}
	if (item->completion.known) {
		g->latency_ns += item->completion.latency_ns;
		latencies_add(&g->latencies, item->completion.latency_ns);
	}
}

static void count_sample(void *worker, const struct item *item)
{
	struct worker *w = worker;
	const struct identity *who = &w->keys.resolver.who;
	const struct job *job = w->job;
	uint64_t all[KEY_COUNT];

	if (!filter_counts(job->filter, item))
		return;
	for (unsigned int keys = job->keys; keys; keys &= keys - 1)
		all[__builtin_ctz(keys)] = key_value(&w->keys, __builtin_ctz(keys), item);
	for (struct grouping *g = w->groupings; g < w->groupings + job->count; g++) {
		const char *name = who->program ? who->program->name : who->comm;
		uint64_t values[KEY_COUNT];
		struct group *group;

		for (size_t i = 0; i < g->keys.len; i++) {
			values[i] = all[g->keys.items[i]];
			name = g->keys.items[i] == KEY_TID ? who->comm : name;
		}
		group = grouping_find_or_add(g, values);
		add_to_group(group, item);
		if (job->footprints >> (g - w->groupings) & 1) {
			if (!group->footprint)
				group->footprint = xcalloc(1, sizeof(*group->footprint));
			footprint_add(group->footprint, item,
				      recording_page_bytes(job->analysis->r));
		}
		group->lower_bound =
			group->lower_bound || may_have_lost(job, who->program, item->cpu);
		if (name && item->time >= group->name_time) {
			group->name = name;
			group->name_time = item->time;
		}
	}
}

static void worker_init(struct worker *w, struct job *job, struct grouping *const *groupings)
{
	*w = (struct worker){ .job = job, .keys.resolver.analysis = job->analysis };
	for (size_t i = 0; i < job->count; i++)
		w->groupings[i].keys = groupings[i]->keys;
}

/* Adds what it found to @groupings, unless that is NULL. */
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
		takers[i] = (struct sample_taker){ &workers[i].keys.resolver, count_sample,
						   &workers[i] };
	}
	done = read_in_parallel(job->filter, takers);
	for (size_t i = 0; i < MAX_READ_THREADS; i++)
		worker_finish(&workers[i], done ? groupings : NULL);
	free(workers);
	return done;
}

static void group_in_order(struct job *job, struct grouping *const *groupings, unsigned int wants)
{
	const struct analysis *a = job->analysis;
	struct timeline *t = timeline_open(a, job->filter, wants);
	uint64_t seen = 0;
	struct worker w;

	worker_init(&w, job, groupings);
	for (const struct item *item; (item = timeline_next(t));) {
		recording_show_progress(a->r, ++seen, item->time);
		if (filter_admits(job->filter, &w.keys.resolver, item))
			count_sample(&w, item);
	}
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
	struct job job = { .analysis = a,
			   .filter = filter,
			   .count = count,
			   .is_damaged = a->r->damaged_chunks > 0 };
	unsigned int wants = 0;

	for (size_t g = 0; g < count; g++) {
		job.footprints |= key_list_has_objects(&groupings[g]->keys) << g;
		for (size_t i = 0; i < groupings[g]->keys.len; i++)
			job.keys |= 1U << groupings[g]->keys.items[i];
	}
	if (job.footprints || (job.keys >> KEY_OBJECT_KIND & 1))
		wants |= WANT_OBJECTS;
	if (filter->markers.len ||
	    ((job.keys >> KEY_MARKER & 1) && recording_has(a->r, CLIENT_MARKER)))
		wants |= WANT_MARKERS;
	if (wants || !group_in_parallel(&job, groupings))
		group_in_order(&job, groupings, wants);
	progress_clear();
}
