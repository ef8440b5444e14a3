/* Which samples the user wants to see. Within one filter any value matches; all filters must. */
#pragma once

#include "base/cpumask.h"
#include "base/file.h"
#include "base/map.h"
#include "read/sample/resolver.h"

/* Reading goes on this far past --time, for whatever began within it. */
#define COMPLETION_SLACK_NS (10 * NS_PER_S)

enum filter_key {
	FILTER_PID,
	FILTER_TID,
	FILTER_COMM,
	FILTER_CPU,
	FILTER_EVENT,
	FILTER_ADDR,
	FILTER_TIME,
	FILTER_MARKER,
	FILTER_SYM,
	FILTER_DSO,
	FILTER_PROGRAM,
	FILTER_OBJECT,
	FILTER_CAUSE,
	FILTER_KEYS,
};

struct range {
	uint64_t first, last;
};

/* A zeroed filter lets everything through. */
struct filter {
	struct map pids, tids;
	struct names comms, events, markers, syms, dsos, programs, objects;
	uint32_t causes; /* a bit for each enum cause */
	struct cpumask *cpus;
	ARRAY(struct range) addresses;
	bool has_time;
	struct range seconds; /* in ns since the start */

	/* filter_bind() sets these for one recording. */
	struct range times;
	bool event_wanted[MAX_EVENTS];
};

int filter_add(struct filter *f, enum filter_key key, const char *text, struct error *err);
void filter_free(struct filter *f);

/* Prepares the filter for @r. If --event names no event of @r, it fails and matches nothing. */
int filter_bind(struct filter *f, const struct recording *r, struct error *err);

bool filter_takes_thread(const struct filter *f, const struct identity *who);

/* Whether a function passes --sym and --dso. Either name may be NULL. */
bool filter_takes_function(const struct filter *f, const char *function, const char *dso);

/* Whether the memory that a client's record is about passes --addr. */
bool filter_takes_addresses(const struct filter *f, const struct client_record *r);

/*
 * Whether @item, which is no gap, passes every filter but those on threads, code and markers. Only
 * a timeline's item has the object and the cause that --object and --cause ask for.
 */
bool filter_takes_item(const struct filter *f, const struct item *item);

/* Enters the item's thread in @r, and returns whether the item passes every filter but --marker. */
bool filter_admits(const struct filter *f, struct resolver *r, const struct item *item);

/* Whether sums and rankings count @item. They count the tracepoints of --sched only on request. */
static inline bool filter_counts(const struct filter *f, const struct item *item)
{
	return item->type == ITEM_SAMPLE || (item->type == ITEM_SCHEDULING && f->events.len);
}

/* Returns the time up to which a reader should look for the ends of what began within --time. */
static inline uint64_t filter_reach(const struct filter *f)
{
	return MAX(f->times.last, f->times.last + COMPLETION_SLACK_NS);
}

static inline bool filter_takes_cpu(const struct filter *f, uint32_t cpu)
{
	return !f->cpus || cpumask_has(f->cpus, (int)cpu);
}

/* Whether the span from @start to @end, on the recording's clock, reaches into --time. */
static inline bool filter_takes_time(const struct filter *f, uint64_t start, uint64_t end)
{
	return end >= f->times.first && start <= f->times.last;
}

/*
 * Nobody knows whose samples were lost, so any process that existed then may have lost some. This
 * covers the gaps of @cpu, or of all for STREAM_NO_CPU, and a missing end; but not damage.
 */
static inline bool filter_may_have_lost(const struct filter *f, const struct recording *r,
					const struct program *program, uint32_t cpu)
{
	uint64_t from = MAX(program ? program->from : 0, f->times.first);
	uint64_t to = MIN(program ? program->until : UINT64_MAX, f->times.last);

	if (!r->status.finished && to >= r->end_time)
		return true;
	if (!r->lossy.len)
		return false;
	return cpu == STREAM_NO_CPU ? recording_has_any_gap(r, from, to)
				    : recording_has_gap(r, cpu, from, to);
}

/* Whether the filter asks about something that only samples have. */
static inline bool filter_wants_only_samples(const struct filter *f)
{
	return f->events.len || f->addresses.len || f->markers.len || f->syms.len || f->dsos.len ||
	       f->objects.len || f->causes;
}
