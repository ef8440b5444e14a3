/*
 * What lets the flame graph and the tables follow a selection: cubes of sums by time, process,
 * object, marker and cause. To stay within bounds it widens the bins of time, which costs no
 * exactness, then cuts rare stacks, and at last merges rare values.
 */
#pragma once

#include "export/html/axis.h"
#include "export/html/cube.h"

struct breakdown;

/* Borrows @axis and @keys. */
struct breakdown *breakdown_new(const struct axis *axis, struct key_reader *keys, size_t events);
void breakdown_free(struct breakdown *b);

/* The thread of an item must have been entered. @slices are those that hold it. */
struct entered_item {
	const struct item *item;
	const struct slice_names *slices;
};

/* @weight is 1, or the sample's period if that varies. */
void breakdown_add_sample(struct breakdown *b, struct entered_item sample, unsigned int event,
			  uint64_t weight, bool lower_bound);

/* A GPU's record, or the part of one that lies in one object. Its strings outlast the page. */
struct gpu_entry {
	const struct origin *origin; /* it and the last two strings may be NULL */
	const char *kind, *cause, *kernel;
	struct range during; /* --time takes it if it reaches into this */
	uint64_t records, amount;
	uint64_t kernel_ns,
		object_ns; /* what it adds to the time of its kernel and of its object */
};

void breakdown_add_gpu(struct breakdown *b, struct entered_item record, const struct gpu_entry *e);

/* Writes the member "breakdown", in @max_bytes with its names. Nothing may be added afterwards. */
void breakdown_put(struct breakdown *b, struct page *p, size_t max_bytes);
