#include "report/findings/survey.h"

#include <pthread.h>

#include "read/timeline.h"

struct survey_job {
	struct survey *survey;
	const struct filter *filter;
	struct grouping *causes;

	/* These are shallow copies, so that the caller's own pass alone counts the damage. */
	struct analysis analysis;
	struct recording recording;

	pthread_t thread;
	bool has_thread;
	atomic_bool is_awaited; /* the caller has finished, so the progress line is free */
};

void survey_begin(struct survey *s, struct key_reader *keys, const struct filter *filter)
{
	s->keys = keys;
	s->filter = filter;
	s->follows_threads = thread_times_are_recorded(keys->resolver.analysis->r);
	s->has_times |= s->follows_threads;
	thread_times_begin(&s->times, keys, filter);
}

void survey_take(struct survey *s, const struct item *item)
{
	if (item->why.cause && !item->rejected) {
		evidence_add(&s->evidence, s->keys, item);
		if (s->wants_slowest)
			slowest_add(&s->slowest, s->keys, item);
	}
	if (s->follows_threads)
		thread_times_take(&s->times, item);
}

void survey_end(struct survey *s, uint64_t until)
{
	uint64_t from = MAX(s->keys->resolver.analysis->r->meta.start.time, s->filter->times.first);

	thread_times_end(&s->times, until);
	until = MIN(until, s->filter->times.last);
	evidence_end_recording(&s->evidence, &s->times, until > from ? until - from : 0);
}

static void read_recording(struct survey_job *job)
{
	struct key_reader keys = { .resolver.analysis = &job->analysis };
	const struct filter *filter = job->filter;
	const struct recording *r = &job->recording;
	struct survey *s = job->survey;
	uint64_t until = r->end_time, seen = 0;
	struct timeline *t = timeline_open(&keys.resolver, filter,
					   WANT_CAUSES | WANT_REJECTED | WANT_NO_PROGRESS);

	survey_begin(s, &keys, filter);
	for (const struct item *item; (item = timeline_next(t));) {
		/* What the filters reject is free, so that they can point at any stretch. */
		s->samples += item->type != ITEM_SIDEBAND && !item->rejected;
		if (s->max_samples && s->samples > s->max_samples) {
			s->is_cut = true;
			s->cut_at_ns = recording_offset(r, until = item->time);
			break;
		}
		if (atomic_load_explicit(&job->is_awaited, memory_order_relaxed))
			recording_show_progress(r, ++seen, item->time);
		if (item->why.cause && !item->rejected)
			groupings_add(job->causes, 1, &keys, item,
				      filter_may_have_lost(filter, r, keys.resolver.who.program,
							   STREAM_NO_CPU));
		survey_take(s, item);
	}
	survey_end(s, until);
	timeline_close(t);
	key_reader_free(&keys);
}

static void *run_job(void *job)
{
	read_recording(job);
	return NULL;
}

struct survey_job *survey_start(struct survey *s, const struct analysis *a,
				const struct filter *filter, struct grouping *causes)
{
	struct survey_job *job;

	if (s->is_cut)
		return NULL;
	job = xcalloc(1, sizeof(*job));
	*job = (struct survey_job){ s, filter, causes, *a, *a->r };
	job->analysis.r = &job->recording;
	job->has_thread = !pthread_create(&job->thread, NULL, run_job, job);
	return job;
}

void survey_wait(struct survey_job *job, struct recording *r)
{
	if (!job)
		return;
	atomic_store_explicit(&job->is_awaited, true, memory_order_relaxed);
	if (job->has_thread)
		pthread_join(job->thread, NULL);
	else
		read_recording(job);
	r->out_of_order |= job->recording.out_of_order;
	array_for_each (row, &job->causes->groups)
		(*row)->lower_bound |= job->survey->is_cut || r->damaged_chunks;
	free(job);
}

void survey_free(struct survey *s)
{
	evidence_free(&s->evidence);
	thread_times_free(&s->times);
}
