/*
 * The driver stamps a CPU fault with the CPU's clock, and a copy with the GPU's. The two drift
 * apart, by about 30 ppm in real traces. A skew follows that drift, from the CPU faults and the
 * copies that brought their pages from one GPU.
 */
#pragma once

#include <stdint.h>

#include "base/alloc.h"

struct page_stamps {
	struct page_stamp {
		uint64_t page, time;
	} * items;
	size_t len, cap;
};

struct skew {
	ARRAY(struct anchor {
		uint64_t time;
		int64_t ns;
	})
	anchors;
	uint64_t largest_ns; /* of the corrections, in either direction */
	double drift_ppm;    /* above 0 if the GPU's clock is the faster; NAN if unknown */
};

/* Sorts the stamps by page, and then by time. */
void page_stamps_sort(struct page_stamps *stamps);

/* @faults are sorted by page, and @copies by time. The clocks agreed at @origin. */
void skew_estimate(struct skew *s, const struct page_stamps *faults,
		   const struct page_stamps *copies, uint64_t origin);

/* Returns the time on the CPU's clock of the GPU's stamp @time. */
uint64_t skew_correct(const struct skew *s, uint64_t time);

void skew_free(struct skew *s);
