/*
 * The pass in time order behind causes, findings and the times of threads. It runs on one CPU, so
 * the overview gives it a budget.
 */
#pragma once

#include "report/findings/findings.h"
#include "report/findings/slowest.h"
#include "report/group/thread_times.h"

/* The overview reads this many samples that pass its filters, over all its files. */
#define OVERVIEW_SURVEY_SAMPLES 1000000

/* Set the first two members and times.wants_stacks as needed, and zero the rest. */
struct survey {
	uint64_t max_samples; /* 0 for no limit */
	bool wants_slowest;

	uint64_t samples;
	bool is_cut;	    /* the budget ran out */
	uint64_t cut_at_ns; /* since the start of the recording in which it did */
	bool has_times;	    /* some recording has the records of --sched */
	struct evidence evidence;
	struct slowest slowest;
	struct thread_times times;

	/* These hold for the recording that is being read. */
	struct key_reader *keys;
	const struct filter *filter;
	bool follows_threads;
};

struct survey_job;

/*
 * Starts a thread that adds the faults that pass @filter, which is bound to the recording, to @s
 * and to @causes. Until survey_wait(), the caller may read the recording, but may use neither of
 * those two. Returns NULL if the budget has run out already.
 */
struct survey_job *survey_start(struct survey *s, const struct analysis *a,
				const struct filter *filter, struct grouping *causes);

/* Waits for @job, which may be NULL, and frees it. @r is its recording. */
void survey_wait(struct survey_job *job, struct recording *r);

/*
 * A view that has a timeline of its own calls these three in their place. The timeline must use the
 * resolver of @keys, and give causes and rejected items. The survey covers the time up to @until.
 */
void survey_begin(struct survey *s, struct key_reader *keys, const struct filter *filter);
void survey_take(struct survey *s, const struct item *item);
void survey_end(struct survey *s, uint64_t until);

void survey_free(struct survey *s);
