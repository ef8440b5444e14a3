#include "report/findings/survey.h"

#include "read/timeline.h"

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

void survey_recording(struct survey *s, const struct analysis *a, const struct filter *filter,
		      struct grouping *causes)
{
	struct key_reader keys = { .resolver.analysis = a };
	struct recording *r = a->r;
	uint64_t until = r->end_time, damaged_chunks = r->damaged_chunks;
	struct timeline *t;

	if (s->is_cut)
		return;
	t = timeline_open(&keys.resolver, filter, WANT_CAUSES | WANT_REJECTED);
	survey_begin(s, &keys, filter);
	for (const struct item *item; (item = timeline_next(t));) {
		s->samples += item->type != ITEM_SIDEBAND;
		if (s->max_samples && s->samples > s->max_samples) {
			s->is_cut = true;
			until = item->time;
			break;
		}
		if (item->why.cause && !item->rejected)
			groupings_add(causes, 1, &keys, item,
				      damaged_chunks ||
					      filter_may_have_lost(filter, r,
								   keys.resolver.who.program,
								   STREAM_NO_CPU));
		survey_take(s, item);
	}
	survey_end(s, until);
	timeline_close(t);
	key_reader_free(&keys);
	r->damaged_chunks = damaged_chunks; /* the pass for the other tables has counted them */
}

void survey_free(struct survey *s)
{
	evidence_free(&s->evidence);
	thread_times_free(&s->times);
}
