/* The checks of which block of memory a fault or a load is charged to. */
#include <inttypes.h>

#include "selftest/checks/checks.h"
#include "selftest/checks/evidence.h"
#include "selftest/programs/programs.h"

/* The chase should give several hundred. */
#define LEAST_LOADS 50
/* No DRAM answers faster, and no L1 or L2 this slowly. */
#define LEAST_DRAM_CYCLES 50

/* A site is the function's name, and then its line or its binary. */
static const struct value *find_site(const struct value *report, const char *start)
{
	value_for_each (row, value_get(report, "rows")) {
		if (value_starts(row, "site", start))
			return row;
	}
	return NULL;
}

void check_alloc(struct check *c)
{
	const struct value *truth, *sites, *heap, *temporary;

	check_needs_recording(c, "");
	truth = check_record(c, c->name, "--alloc", "heap");
	expect_no_loss(c, check_stats(c, c->name));
	sites = check_ask(c, "report --json --sort site --sym known_write %s.data", c->name);
	check_equal(c, value_number(find_site(sites, "known_freed "), "samples"), FREED_PAGES,
		    "faults on the block that was freed");
	check_equal(c, value_number(find_site(sites, "known_leaked "), "samples"), LEAKED_PAGES,
		    "faults on the block that took its place");
	heap = check_ask(c, "report --json --heap %s.data", c->name);
	temporary = find_site(heap, "known_temporary ");
	check_equal(c, value_number(find_site(heap, "known_freed "), "leaked_bytes"), 0,
		    "leaked bytes of the block that was freed");
	check_equal(c, value_number(find_site(heap, "known_leaked "), "leaked_bytes"),
		    value_number(truth, "block_bytes"), "leaked bytes of the block that was kept");
	check_equal(c, value_number(temporary, "allocations"), TEMPORARY_BLOCKS, "small blocks");
	check_equal(c, value_number(temporary, "temporary"), TEMPORARY_BLOCKS, "temporary blocks");
	check_pass(c,
		   "%d faults are charged to their own blocks; the leak and %s temporary blocks "
		   "are exact.",
		   FREED_PAGES + LEAKED_PAGES, format_count(TEMPORARY_BLOCKS).text);
}

struct loads {
	uint64_t all, in_array, charged, with_level, from_memory, slow;
};

static bool is_main_memory(const char *level)
{
	return strstr(level, "DRAM") || strstr(level, "CXL") || strstr(level, "PMEM") ||
	       !strcmp(level, "memory-side cache");
}

static struct loads count_loads(const struct value *samples, const struct value *truth)
{
	struct loads n = { 0 };

	value_for_each (sample, samples) {
		uint64_t address = value_number(sample, "addr"),
			 weight = value_number(sample, "weight");

		if (!value_is(sample, "type", "sample") || value_is(sample, "op", "store") ||
		    value_is(sample, "event", "page-faults"))
			continue;
		n.all++;
		if (address < value_number(truth, "start") || address >= value_number(truth, "end"))
			continue;
		n.in_array++;
		n.charged += value_starts(sample, "site", "known_array ");
		n.with_level += !value_is(sample, "event", "l2-miss-loads");
		n.from_memory += is_main_memory(value_text(sample, "level"));
		n.slow += weight != UNKNOWN && weight >= LEAST_DRAM_CYCLES;
	}
	return n;
}

/* If sysfs offers the events and the kernel rejects them, then umrec has asked wrongly. */
static void need_memory_events(struct check *c)
{
	const char *why = check_refusal(c, "--mem");

	if (why && (strstr(why, "kernel refused event") || strstr(why, "cannot sample")) &&
	    !strstr(why, "Before Linux"))
		check_fail(c, "%s", why);
	check_needs_recording(c, "--mem");
}

void check_mem(struct check *c)
{
	const struct value *truth, *stats;
	uint64_t bytes;
	struct loads n;

	need_memory_events(c);
	/* PEBS counts only the loads that it chose to time, so a period would give too few samples.
	 */
	truth = check_record(c, c->name, "--mem -F1000 --alloc", "chase");
	bytes = value_number(truth, "end") - value_number(truth, "start");
	stats = check_stats(c, c->name);
	n = count_loads(check_ask(c, "script --json --sym known_chase %s.data", c->name), truth);
	if (value_number(stats, "multiplexed") == true)
		check_fail(c, "the events took turns on the PMU, so loads are missing. If another "
			      "profiler is running, try again without it.");
	if (n.all < LEAST_LOADS)
		check_fail(c, "only %" PRIu64 " loads were sampled in the pointer chase.", n.all);
	if (n.in_array < n.all * 8 / 10)
		check_fail(c,
			   "only %" PRIu64 " of the chase's %" PRIu64
			   " loads have an address in its array.",
			   n.in_array, n.all);
	check_equal(c, n.charged, n.in_array, "loads that are charged to the array");
	if (!n.with_level)
		check_pass(c,
			   "%s loads are charged to their array. This CPU does not say where data "
			   "came from.",
			   format_count(n.charged).text);
	if (bytes < 4 * value_number(truth, "cache_bytes"))
		check_skip(c, "memory is too short for an array of four times the cache of %s.",
			   format_memory(value_number(truth, "cache_bytes")).text);
	if (n.from_memory < n.in_array / 2)
		check_fail(c, "only %s of the loads from an array of %s are charged to DRAM.",
			   format_percent(n.from_memory, n.in_array).text,
			   format_memory(bytes).text);
	if (n.slow < n.in_array / 2)
		check_fail(
			c,
			"only %s of the loads took %d cycles or more, which is too fast for DRAM.",
			format_percent(n.slow, n.in_array).text, LEAST_DRAM_CYCLES);
	check_pass(c, "%s loads are charged to their array of %s, and %s of them to DRAM.",
		   format_count(n.charged).text, format_memory(bytes).text,
		   format_percent(n.from_memory, n.in_array).text);
}
