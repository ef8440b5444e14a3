#include "events/memory.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

/* For values that older headers lack. */
#define LEVEL_NUMBER_SHIFT 33
#define ANY_CACHE 11
#define SNOOP_EXTRA_SHIFT 38
#define HOPS_SHIFT 43
#define HOPS_SAME_NODE 1

struct level {
	const char *hit, *miss, *remote;
};

static uint64_t bits(uint64_t data_src, int shift, int count)
{
	return data_src >> shift & ((1U << count) - 1);
}

const char *memory_operation(uint64_t data_src)
{
	if (data_src & PERF_MEM_OP_LOAD)
		return "load";
	return data_src & PERF_MEM_OP_STORE ? "store" : NULL;
}

static const char remote_cache[] = "remote cache";

/* Newer CPUs give a number, and a bit for "on another node". */
static const struct level numbered[16] = {
	[1] = { "L1", "L1 miss", remote_cache },
	[2] = { "L2", "L2 miss", remote_cache },
	[3] = { "L3", "L3 miss", remote_cache },
	[4] = { "L4", "L4 miss", remote_cache },
	[5] = { "L2 miss buffer", NULL, NULL },
	[6] = { "memory-side cache", NULL, remote_cache },
	[8] = { "uncached", NULL, NULL },
	[9] = { "CXL", NULL, "remote CXL" },
	[10] = { "I/O", NULL, "remote I/O" },
	[ANY_CACHE] = { "another core's cache", NULL, remote_cache },
	[12] = { "LFB", NULL, NULL },
	[13] = { "local DRAM", NULL, "remote DRAM" },
	[14] = { "PMEM", NULL, "remote PMEM" },
};

/* Older ones give a bit for each level, from PERF_MEM_LVL_L1 upwards. */
static const struct level flagged[] = {
	{ "L1", "L1 miss" }, { "LFB" },		{ "L2", "L2 miss" }, { "L3", "L3 miss" },
	{ "local DRAM" },    { "remote DRAM" }, { "remote DRAM" },   { remote_cache },
	{ remote_cache },    { "I/O" },		{ "uncached" },
};

const char *memory_level(uint64_t data_src)
{
	uint64_t flags = bits(data_src, PERF_MEM_LVL_SHIFT, 14), places = flags / PERF_MEM_LVL_L1;
	const struct level *level = &numbered[bits(data_src, LEVEL_NUMBER_SHIFT, 4)];
	bool missed = (flags & PERF_MEM_LVL_MISS) && !(flags & PERF_MEM_LVL_HIT);

	if (!level->hit && places)
		level = &flagged[__builtin_ctzll(places)];
	/* AMD and POWER call another core of the same node remote, too. */
	if (bits(data_src, HOPS_SHIFT, 3) == HOPS_SAME_NODE)
		return level->remote == remote_cache || level->hit == remote_cache
			       ? numbered[ANY_CACHE].hit
			       : level->hit;
	if (level->remote && bits(data_src, PERF_MEM_REMOTE_SHIFT, 1))
		return level->remote;
	return missed && level->miss ? level->miss : level->hit;
}

const char *memory_tlb(uint64_t data_src)
{
	uint64_t tlb = bits(data_src, PERF_MEM_TLB_SHIFT, 7);
	uint64_t where = tlb & (PERF_MEM_TLB_L1 | PERF_MEM_TLB_L2);

	if (tlb & PERF_MEM_TLB_MISS)
		return "miss";
	if (!(tlb & PERF_MEM_TLB_HIT))
		return NULL;
	return where == PERF_MEM_TLB_L1 ? "L1 hit" : where == PERF_MEM_TLB_L2 ? "L2 hit" : "hit";
}

const char *memory_snoop(uint64_t data_src)
{
	/* From PERF_MEM_SNOOP_NONE upwards, then the two later additions. The last wins. */
	static const char *const names[] = { "none",	     "hit",	  "miss",
					     "hit modified", "forwarded", "peer" };
	uint64_t flags = bits(data_src, PERF_MEM_SNOOP_SHIFT + 1, 4) |
			 bits(data_src, SNOOP_EXTRA_SHIFT, 2) << 4;

	return flags ? names[63 - __builtin_clzll(flags)] : NULL;
}
