/* The checks of --stacks, on faults and in a hardware counter's interrupt. */
#include <inttypes.h>

#include "selftest/checks/checks.h"
#include "selftest/checks/evidence.h"
#include "selftest/programs/programs.h"

/* At 4,000 a second there would be 1,200, but the kernel may have lowered its highest rate. */
#define LEAST_CYCLE_SAMPLES 30

/*
 * Counts @samples, each of which must have the stack @names. A busy recorder may give up a stack
 * if it says so. Returns how many it gave up.
 */
static uint64_t expect_stacks(struct check *c, const struct value *samples, const char *names,
			      uint64_t *count)
{
	uint64_t given_up = 0;

	*count = 0;
	value_for_each (sample, samples) {
		if (!value_is(sample, "type", "sample"))
			continue;
		++*count;
		if (value_find(value_get(sample, "stack"), "sym", "[no stack]"))
			given_up++;
		else
			expect_stack(c, value_get(sample, "stack"), names);
	}
	if (given_up > *count / 2)
		check_fail(c, "the recorder gave up %" PRIu64 " of %" PRIu64 " stacks.", given_up,
			   *count);
	return given_up;
}

void check_stacks(struct check *c)
{
	const struct value *truth = record_with_capture(c, "--stacks", "nest");
	const struct value *samples = samples_within(c, truth, "known_write");
	uint64_t count, given_up = expect_stacks(c, samples, "known_write " STACK_CALLERS, &count);

	check_stats(c, c->name);
	check_equal(c, count, STACK_PAGES, "faults in known_write");
	check_pass(c,
		   "%" PRIu64 " of %" PRIu64
		   " stacks are whole and named, through recursion and the C library%s.",
		   count - given_up, count, given_up ? "; the rest are marked as given up" : "");
}

void check_cycles(struct check *c)
{
	const struct value *stats, *event, *samples;
	uint64_t count, given_up;

	check_needs_recording(c, "");
	if (value_number(check_doctor(c, "hardware_events"), "ok") != true)
		check_skip(c, "%s", value_text(check_doctor(c, "hardware_events"), "fix"));
	check_record(c, c->name, "-e cycles --stacks", "spin");
	stats = check_stats(c, c->name);
	event = value_at(value_get(stats, "events"), 0);
	if (!strstr(value_text(event, "name"), "cycles"))
		check_fail(c, "this machine has a PMU, but umrec recorded %s.",
			   value_text(event, "name"));
	samples = check_ask(c, "script --json --sym known_spin %s.data", c->name);
	given_up = expect_stacks(c, samples, "known_spin " STACK_CALLERS, &count);
	if (count < LEAST_CYCLE_SAMPLES || count < value_number(stats, "samples") / 2)
		check_fail(c,
			   "only %" PRIu64 " of %" PRIu64 " samples are in the function that spun.",
			   count, value_number(stats, "samples"));
	check_pass(c,
		   "%s samples of cycles are in the function that spun, %s with whole stacks, by "
		   "the capture '%s'.",
		   format_count(count).text, format_count(count - given_up).text,
		   value_text(stats, "capture"));
}
