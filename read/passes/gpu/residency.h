/* A residency tracks which processor holds each page of one process's managed memory. */
#pragma once

#include "base/map.h"
#include "read/passes/gpu/names.h"
#include "read/passes/gpu/prefetch.h"
#include "read/passes/objects/extents.h"

#define RECENT_FAULTS 16

struct um_block {
	ARRAY(struct holder {
		uint32_t processor;
		struct page_set pages;
	})
	holders;
	struct page_set read_mostly, preferring, thrashing;
	uint32_t preferred;
	uint64_t thrashing_until;
	uint32_t faulting;		/* the processor that faulted last */
	uint64_t faults_in_row;		/* by that processor */
	uint64_t allocations;		/* that start in it */
	uint64_t recent[RECENT_FAULTS]; /* the ids of its latest faults, the newest first */

	/* These are for first_touch.h, and are reset with the block. */
	struct page_set copied;	   /* at least once */
	struct page_set explained; /* it is known what populated them */
	struct page_set prefetched;
	uint32_t prefetched_to;
	ARRAY(size_t) claims;
	ARRAY(uint64_t) suspects; /* the ids of GPU faults */
};

/* To start a residency, set @driver and zero the other members. */
struct residency {
	struct um_driver_values driver;
	struct extents *allocations;	  /* whose serials count from 1 */
	uint64_t made, made_before_batch; /* the last serial, now and at a GPU's last batch */
	struct map blocks;		  /* by address */
	uint64_t ranges, steps; /* how many ranges were walked, and how many blocks in them */
};

void residency_free(struct residency *r);

struct um_block *residency_block(struct residency *r, uint64_t address);

/* Takes an allocation, a release, advice, a prefetch, thrashing, or the driver's parameters. */
void residency_take(struct residency *r, const struct client_record *record);

void residency_move(struct residency *r, uint64_t address, uint64_t bytes, uint32_t processor);

/* A prediction holds the pages that a fault brings to its processor, by the driver's rule. */
struct prediction {
	struct page_set migrated, fresh;
};

/* Predicts what @fault brings, and gives those pages to the fault's processor. */
struct prediction residency_fault(struct residency *r, uint64_t time,
				  const struct um_values *fault);
