/* The checks of how many faults there were, where, and why. */
#include <inttypes.h>

#include "base/cpumask.h"
#include "selftest/checks/checks.h"
#include "selftest/checks/evidence.h"
#include "selftest/programs/programs.h"

static uint64_t page_index(const struct value *truth, uint64_t address)
{
	return (address - value_number(truth, "start")) / MAX(value_number(truth, "page_bytes"), 1);
}

/* Before Linux 6.0, the kernel does not say what each event lost. */
static void expect_balance(struct check *c, const struct value *events, const char *where)
{
	value_for_each (e, events) {
		if (value_number(e, "lost") != UNKNOWN)
			check_equal(c, value_number(e, "samples") + value_number(e, "lost"),
				    value_number(e, "counted"), "%s kept or lost %s",
				    value_text(e, "name"), where);
	}
}

static void expect_ledger(struct check *c, const struct value *stats)
{
	expect_balance(c, value_get(stats, "events"), "in all");
	value_for_each (cpu, value_get(stats, "per_cpu")) {
		char *where = xasprintf("on CPU %" PRIu64, value_number(cpu, "cpu"));

		expect_balance(c, value_get(cpu, "events"), where);
		free(where);
	}
}

/* Returns the pages that @rows has, each of which must have faulted once, at its own stop. */
static uint64_t count_toured_pages(struct check *c, const struct value *truth,
				   const struct value *rows)
{
	uint64_t pages = 0;

	value_for_each (row, rows) {
		const char *page = value_text(row, "page");
		const struct value *stop =
			value_at(value_get(truth, "stops"),
				 page_index(truth, value_number(row, "page")) / TOUR_PAGES);

		check_equal(c, value_number(row, "cpu"), value_number(stop, "cpu"),
			    "the CPU of the fault on page %s", page);
		check_equal(c, value_number(row, "node"), value_number(stop, "node"),
			    "the node of the fault on page %s", page);
		check_equal(c, value_number(row, "samples"), 1, "faults on page %s", page);
		check_equal(c, value_number(row, "completed"), 1,
			    "faults with a latency on page %s", page);
		pages++;
	}
	return pages;
}

void check_faults(struct check *c)
{
	const struct value *truth = record_with_capture(c, "", "tour");
	const struct value *stats = check_stats(c, c->name);
	const struct value *report = check_ask(
		c, "report --json --sort cpu,node,page --addr %" PRIx64 "-%" PRIx64 " %s.data",
		value_number(truth, "start"), value_number(truth, "end"), c->name);
	struct cpumask nodes = { 0 };
	uint64_t cpus = 0;

	value_for_each (stop, value_get(truth, "stops")) {
		cpumask_add(&nodes, (int)(value_number(stop, "node") % MAX_CPUS));
		cpus++;
	}
	expect_no_loss(c, stats);
	check_equal(c, count_toured_pages(c, truth, value_get(report, "rows")), cpus * TOUR_PAGES,
		    "pages that faulted");
	expect_ledger(c, stats);
	check_pass(c,
		   "all %s faults are on their page, CPU and node, on %" PRIu64 " of %" PRIu64
		   " CPUs%s and %d node%s.",
		   format_count(cpus * TOUR_PAGES).text, cpus, value_number(truth, "online_cpus"),
		   cpus < value_number(truth, "online_cpus") ? " (those that this process may use)"
							     : "",
		   cpumask_count(&nodes), plural(cpumask_count(&nodes)));
}

void check_loss(struct check *c)
{
	const struct value *truth = record_with_capture(c, "-m 2 -e page-faults", "flood");
	const struct value *stats = check_stats(c, c->name);
	const struct value *report =
		check_ask(c, "report --json --sort event --addr %" PRIx64 "-%" PRIx64 " %s.data",
			  value_number(truth, "start"), value_number(truth, "end"), c->name);
	const struct value *row = value_at(value_get(report, "rows"), 0);
	uint64_t kept = row ? value_number(row, "samples") : 0;
	uint64_t lost = value_number(stats, "lost_samples"), in_gaps = 0;

	value_for_each (gap, value_get(stats, "gaps"))
		in_gaps += value_number(gap, "lost");
	if (kept >= FLOOD_FAULTS)
		check_fail(c,
			   "umrec has %s of %s faults, which a stopped recorder cannot have kept.",
			   format_count(kept).text, format_count(FLOOD_FAULTS).text);
	else if (lost < FLOOD_FAULTS - kept)
		check_fail(c, "%s faults are missing, but umrec counts only %s as lost.",
			   format_count(FLOOD_FAULTS - kept).text, format_count(lost).text);
	expect_ledger(c, stats);
	check_equal(c, in_gaps, lost, "lost samples that lie in a gap");
	check_equal(c, value_number(report, "lost_samples"), lost, "lost samples in the report");
	if (row && value_number(row, "lower_bound") != true)
		check_fail(c, "the report does not mark its figure as a lower bound.");
	check_pass(c, "a stopped recorder missed %s of %s faults, and counted all of them as lost.",
		   format_count(FLOOD_FAULTS - kept).text, format_count(FLOOD_FAULTS).text);
}

static const char *const scene_causes[SCENES] = {
	"first touch", "refault", "zero-page write", "page cache", "protection", "copy-on-write",
};

/* Returns why umrec cannot know the cause of this fault, as docs/causes.md says; or NULL. */
static const char *excuse_for(const struct value *sample, enum scene scene)
{
	if (scene != SCENE_PROTECTION && value_number(sample, "page_size") == UNKNOWN)
		return "this kernel's samples have no page sizes";
	if (scene == SCENE_ZERO_PAGE_WRITE &&
	    file_read_number(0, "/proc/sys/kernel/numa_balancing"))
		return "NUMA balancing is on";
	return NULL;
}

void check_causes(struct check *c)
{
	const struct value *truth = record_with_capture(c, "", "causes");
	const struct value *samples = samples_within(c, truth, "known_write,known_read");
	uint64_t counts[SCENES] = { 0 }, excused = 0;
	const char *excuse = NULL;

	expect_no_loss(c, check_stats(c, c->name));
	value_for_each (sample, samples) {
		uint64_t scene = page_index(truth, value_number(sample, "addr")) / CAUSE_PAGES;
		const char *cause = value_text(sample, "cause");

		if (scene >= SCENES)
			continue;
		counts[scene]++;
		if (!strcmp(cause, "unknown") && excuse_for(sample, scene)) {
			excuse = excuse_for(sample, scene);
			excused++;
		} else if (strcmp(cause, scene_causes[scene]) != 0) {
			check_fail(c, "a fault whose cause is '%s' was given '%s'.",
				   scene_causes[scene], cause);
		}
	}
	for (int scene = 0; scene < SCENES; scene++)
		check_equal(c, counts[scene], CAUSE_PAGES, "faults of the cause '%s'",
			    scene_causes[scene]);
	if (excuse)
		check_pass(c,
			   "no fault has a wrong cause; %" PRIu64
			   " of %d are 'unknown', because %s.",
			   excused, SCENES * CAUSE_PAGES, excuse);
	check_pass(c, "all %d faults have their own cause, of %d kinds.", SCENES * CAUSE_PAGES,
		   SCENES);
}
