/* Samples summed by the values of some keys. */
#pragma once

#include "report/group/footprint.h"
#include "report/group/keys.h"
#include "report/group/latencies.h"

struct group {
	uint64_t samples, period;
	uint64_t major, latency_ns; /* of the faults whose completion is known */
	struct latencies latencies;
	uint64_t cycles; /* the sum of the weights of memory samples */
	struct latencies weights;
	uint64_t populated_bytes, populated_by[POPULATED_SOURCES]; /* the second counts faults */
	uint64_t weight;					   /* what it is ranked by */
	const char *name; /* of its process or thread, as of its last sample */
	uint64_t name_time;
	bool lower_bound; /* one of its processes existed during a gap */
	bool uncertain;	  /* some of its samples came after allocation records were lost */
	struct footprint *footprint; /* NULL unless it is grouped by object or site */
	uint64_t values[];
};

/* Set @keys and zero the rest. */
struct grouping {
	struct key_list keys;
	ARRAY(struct group *) groups;
	struct map index;
	struct group *last;
};

/* NULL if there is none. @values has one for each key. */
struct group *grouping_find(const struct grouping *g, const uint64_t *values);
struct group *grouping_find_or_add(struct grouping *g, const uint64_t *values);

/* Adds @from, which has the same keys, and empties it. */
void grouping_merge(struct grouping *to, struct grouping *from);

enum ranking {
	BY_SAMPLES,
	BY_TIME, /* in faults, in memory accesses, or else the sum of periods */
	BY_BYTES,
};

/* Largest first. Equal groups come in an order that does not depend on threads. */
void grouping_rank(struct grouping *g, enum ranking by);
void grouping_free(struct grouping *g);
