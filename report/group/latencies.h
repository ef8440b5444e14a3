/* Percentiles in bounded memory: exact for a few hundred values, then within 2%. */
#pragma once

#include <stdint.h>

/* A struct of all zeros holds no values. */
struct latencies {
	uint64_t count;
	union {
		uint64_t only;	/* a single value takes no allocation */
		uint64_t *data; /* several values, and past a certain count a histogram */
	};
};

void latencies_add(struct latencies *l, uint64_t ns);

/* Adds the values of @from to @to. */
void latencies_merge(struct latencies *to, const struct latencies *from);

/* Returns the least value that @percent of the values do not exceed; UNKNOWN if there are none. */
uint64_t latencies_percentile(const struct latencies *l, unsigned int percent);
void latencies_free(struct latencies *l);
