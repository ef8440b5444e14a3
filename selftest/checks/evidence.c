#include "selftest/checks/evidence.h"

#include <inttypes.h>
#include <stdio.h>

const struct value *record_with_capture(struct check *c, const char *flags, const char *program)
{
	const struct value *capture = check_doctor(c, "capture");
	char all[128];

	check_needs_recording(c, "");
	if (!strcmp(c->capture, "bpf") && !value_starts(capture, "finding", "BPF"))
		check_skip(c, "umrec uses %s.", value_text(capture, "finding"));
	snprintf(all, sizeof(all), "--capture %s%s%s", c->capture, *flags ? " " : "", flags);
	return check_record(c, c->name, all, program);
}

const struct value *samples_within(struct check *c, const struct value *truth, const char *syms)
{
	return check_ask(c, "script --json --sym %s --addr %" PRIx64 "-%" PRIx64 " %s.data", syms,
			 value_number(truth, "start"), value_number(truth, "end"), c->name);
}

void expect_no_loss(struct check *c, const struct value *stats)
{
	uint64_t lost = value_number(stats, "lost_samples");

	if (lost)
		check_fail(c,
			   "%s samples were lost at a low rate, with rings of %s. `umrec doctor` "
			   "says how to allow larger rings and real-time readers.",
			   format_count(lost).text,
			   format_memory(value_number(stats, "ring_bytes")).text);
	check_equal(c, value_number(stats, "unaccounted_samples"), 0,
		    "samples that were counted, and neither kept nor lost");
}

void expect_stack(struct check *c, const struct value *stack, const char *names)
{
	struct buffer known = { 0 };

	value_for_each (frame, stack) {
		if (value_starts(frame, "sym", "known_") || value_is(frame, "sym", "[cut]"))
			buffer_printf(&known, "%s%s", known.len ? " " : "",
				      value_text(frame, "sym"));
	}
	if (strcmp(buffer_string(&known), names) != 0)
		check_fail(c, "a stack has the functions '%s' in place of '%s'.",
			   buffer_string(&known), names);
	buffer_free(&known);
}

void skip_if_unserved(struct check *c, const struct value *problem)
{
	uint64_t code = value_number(problem, "code");

	/* No peer access, MPS, a virtual GPU, no privileges; another profiler, MIG, WSL and so on.
	 */
	if (code == 30 || code == 31 || code == 33 || code == 35 || (code >= 39 && code <= 45))
		check_skip(c, "%s", value_text(problem, "text"));
}

const struct value *gpu_problem(const struct gpu_run *run, const char *start)
{
	value_for_each (problem, value_get(run->account, "problems")) {
		if (value_starts(problem, "text", start))
			return problem;
	}
	return NULL;
}

static void need_installed(struct check *c, const char *name, const char *title)
{
	const struct value *row = check_doctor(c, name);

	if (value_number(row, "ok") != true)
		check_skip(c, "%s: %s. Remedy: %s", title, value_text(row, "finding"),
			   value_text(row, "fix"));
}

struct gpu_run record_on_gpu(struct check *c, const char *flags, const char *program, int status)
{
	struct gpu_run run = { check_ask(c, "workload selftest gpu-probe"), .name = program };
	const struct value *refusal;

	if (value_get(run.probe, "unavailable"))
		check_skip(c, "no GPU can be used: %s", value_text(run.probe, "unavailable"));
	need_installed(c, "cuda_build", "CUDA support");
	need_installed(c, "cupti", "libcupti");
	run.truth =
		check_run(c, status, "record -o %s.data --cuda%s%s -- umrec workload selftest %s",
			  program, *flags ? " " : "", flags, program);
	run.stats = check_stats(c, program);
	run.account = value_find(value_get(run.stats, "clients"), "source", "cuda");
	if (!run.account)
		check_fail(c, "the driver did not load umrec's library, or that could not reach "
			      "the recorder.");
	refusal = gpu_problem(&run, "no GPU data");
	skip_if_unserved(c, refusal);
	if (refusal)
		check_fail(c, "%s", value_text(refusal, "text"));
	return run;
}

/* The driver takes a great many faults as it starts, and script would print them all. */
struct gpu_run read_gpu_records(struct check *c, const char *program, int status)
{
	struct gpu_run run = record_on_gpu(c, "--stacks -c 1000", program, status);

	run.records = check_ask(c, "script --json %s.data", program);
	return run;
}

void expect_no_gpu_loss(struct check *c, const struct gpu_run *run)
{
	static const char *const losses[] = { "dropped", "source_dropped", "invalid_timestamps",
					      "invalid" };

	for (size_t i = 0; i < ARRAY_LEN(losses); i++)
		check_equal(c, value_number(run->account, losses[i]), 0,
			    "GPU records counted as %s", losses[i]);
}
