/* The group-by: samples summed by the values of some keys. Every table of samples comes from it. */
#pragma once

#include "report/group/amounts.h"
#include "report/group/footprint.h"
#include "report/group/keys.h"
#include "report/group/latencies.h"

/* What a group sums. sample_measures() says what one sample gives to each. */
enum measure {
	SUM_SAMPLES,
	SUM_PERIOD,
	SUM_MAJOR,
	SUM_COST, /* the ns of faults whose completion is known, or the cycles of memory samples */
	SUM_POPULATED,
	MEASURES,
};

static inline void sample_measures(const struct item *sample, uint64_t sums[MEASURES])
{
	const struct completion *end = &sample->completion;

	sums[SUM_SAMPLES] = 1;
	sums[SUM_PERIOD] = sample->sample.period;
	sums[SUM_MAJOR] = end->major;
	sums[SUM_COST] = end->known ? end->latency_ns : sample->sample.weight;
	sums[SUM_POPULATED] = sample->populated.bytes;
}

/* Returns whether the periods of @e are ns. */
static inline bool period_is_time(const struct event *e)
{
	return event_is_software(e, PERF_COUNT_SW_CPU_CLOCK) ||
	       event_is_software(e, PERF_COUNT_SW_TASK_CLOCK);
}

/*
 * Returns whether the samples of @e stand for different amounts, so that counting them misleads.
 * The kernel turns a clock's frequency into a fixed period, unless its group's leader samples it.
 */
static inline bool period_varies(const struct event *e)
{
	return (e->attr.sample_type & PERF_SAMPLE_PERIOD) &&
	       (!period_is_time(e) || event_borrows_samples(e)) &&
	       (e->attr.freq || e->attr.sample_period <= 1);
}

/* A table of pages has millions of these, so each member must earn its room. */
struct group {
	uint64_t sums[MEASURES];
	struct latencies costs;	     /* the distribution of what SUM_COST sums */
	struct footprint *footprint; /* NULL unless the grouping has footprints */
	struct amounts *amounts;     /* NULL unless the grouping has KEY_CAUSE */
	const char *name; /* of its thread or process, or else its object's site; from its last
			     sample */
	uint64_t name_time;
	double score;		   /* what it was last ranked by */
	uint32_t serial;	   /* groups are numbered in the order that they appeared */
	uint8_t populated_sources; /* a bit for each enum populated_source among its samples */
	bool in_cycles;		   /* its costs are those of memory samples, and not of faults */
	bool lower_bound;	   /* one of its processes existed during a gap */
	bool uncertain;		   /* some of its samples came after allocation records were lost */
	uint64_t values[];	   /* one for each key */
};

/* Set @keys, and the next two members if they are wanted. Zero the rest. */
struct grouping {
	struct key_list keys;
	size_t max_groups; /* unless it is 0, a grouping that has this many is trimmed to half */
	bool has_footprints;

	ARRAY(struct group *) groups;
	struct group *rest; /* the sum of the groups that were trimmed; NULL if none was */
	bool overflowed;    /* max_groups was reached, so a group may lack its first samples */
	struct group *
		*slots; /* a hash table of the groups; a struct map would take twice the room */
	size_t slot_count;
	struct group *last;
	uint32_t serials;
};

/* Adds a sample to @count groupings. Call resolver_enter() for the sample first. */
void groupings_add(struct grouping *groupings, size_t count, struct key_reader *k,
		   const struct item *sample, bool lower_bound);

/* Returns the group that has @values, one for each key, or NULL. */
struct group *grouping_find(const struct grouping *g, const uint64_t *values);
struct group *grouping_find_or_add(struct grouping *g, const uint64_t *values);

/* Adds the sums, marks and name of @from to @to, but neither its distribution nor its footprint. */
void group_add_sums(struct group *to, const struct group *from);

/* Moves the groups of @from, which has the same keys, into @to. */
void grouping_merge(struct grouping *to, struct grouping *from);

/* Keeps the @limit groups with the largest share of any measure, largest first. */
void grouping_trim(struct grouping *g, size_t limit);

/*
 * Sorts the groups, largest first. The order of equal groups does not depend on threads.
 * @events may be NULL, or else the totals by event. A group's sum then counts in units of the mean
 * of its event's samples, so that events with very different periods can share a table.
 */
void grouping_rank(struct grouping *g, enum measure by, const struct grouping *events);
void grouping_free(struct grouping *g);

/* Returns the weakest source among the group's populated bytes. */
enum populated_source group_populated_source(const struct group *g);
