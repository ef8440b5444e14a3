/* The slowest faults with their stacks, and a histogram of all latencies. */
#pragma once

#include "report/group/keys.h"

#define MAX_SLOWEST 10

/* Bucket i of the histogram counts the latencies from 2^i ns up to twice that; bucket 0 from 0. */
#define LATENCY_BUCKETS 64

/* All of its names are interned. */
struct slow_fault {
	uint64_t time; /* since the start of its recording */
	uint64_t latency_ns, address;
	uint32_t pid, tid;
	const char *comm, *mapping;
	const char *const *stack; /* leaf first; it ends with NULL */
	struct explanation why;
};

/* All zeros holds no faults. */
struct slowest {
	struct slow_fault faults[MAX_SLOWEST]; /* slowest first */
	size_t len;
	uint64_t histogram[LATENCY_BUCKETS];
};

/* Adds a fault. Call resolver_enter() for it first. */
void slowest_add(struct slowest *s, struct key_reader *k, const struct item *fault);
