/* The checks of unified memory. */
#include "selftest/checks/checks.h"
#include "selftest/checks/evidence.h"
#include "selftest/programs/programs.h"

#define CUPTI_NOT_READY 13
#define NO_COUNTERS "no unified-memory data"

static void expect_no_refusal(struct check *c, const struct gpu_run *run)
{
	const struct value *refusal = gpu_problem(run, NO_COUNTERS);

	if (value_number(run->probe, "pages_on_demand") != true)
		check_skip(c, "this GPU does not page managed memory on demand.");
	skip_if_unserved(c, refusal);
	if (refusal)
		check_fail(c, "%s", value_text(refusal, "text"));
}

void check_cuda_counters(struct check *c)
{
	struct gpu_run run = read_gpu_records(c, "gpu-work", 0);
	const struct value *limit = gpu_problem(&run, "this GPU reports");

	if (value_number(gpu_problem(&run, NO_COUNTERS), "code") == CUPTI_NOT_READY)
		check_skip(c, "CUPTI switches the counters on only for a program with managed "
			      "memory. The check cuda-managed tries that.");
	expect_no_refusal(c, &run);
	/* The record of the driver's parameters says that the counters are on. */
	if (!value_find(run.records, "kind", "driver"))
		check_fail(c,
			   "the counters of unified memory stayed off, and umrec gave no reason.");
	if (!limit)
		limit = gpu_problem(&run, "CUPTI took");
	check_pass(c, "the counters of unified memory switched on%s%s", limit ? ", but " : ".",
		   value_text(limit, "text"));
}

static void expect_about(struct check *c, const struct value *totals, const char *key,
			 uint64_t bytes)
{
	uint64_t found = value_number(totals, key);

	if (found < bytes - bytes / 20 || found > bytes + bytes / 20)
		check_equal(c, found, bytes, "%s, within 5%%", key);
}

static void expect_some(struct check *c, const struct value *totals, const char *key)
{
	if (!value_number(totals, key) || value_number(totals, key) == UNKNOWN)
		check_fail(c, "%s: expected some, but umrec gave none.", key);
}

void check_cuda_managed(struct check *c)
{
	const struct value *totals;
	struct gpu_run run;

	if (!c->allows_managed)
		check_skip(c, "it allocates managed memory, so it runs only under --managed.");
	run = record_on_gpu(c, "", "gpu-managed", 0);
	expect_no_refusal(c, &run);
	if (value_number(run.probe, "is_coherent") == true)
		check_skip(c, "the CPU can read this GPU's memory in place, so the migrations are "
			      "not known in advance.");
	expect_no_gpu_loss(c, &run);
	totals = value_get(check_ask(c, "report --json --um %s.data", run.name), "totals");
	expect_some(c, totals, "cpu_faults");
	expect_some(c, totals, "gpu_faults");
	expect_about(c, totals, "htod_bytes", MANAGED_BYTES);
	expect_about(c, totals, "dtoh_bytes", 2 * MANAGED_BYTES);
	expect_about(c, totals, "came_back_bytes", MANAGED_BYTES);
	expect_about(c, totals, "first_touch_bytes", 2 * MANAGED_BYTES);
	if (value_number(totals, "unjoined_bytes") > 3 * MANAGED_BYTES / 20)
		check_fail(c, "%s of migrations were joined to no fault.",
			   format_memory(value_number(totals, "unjoined_bytes")).text);
	if (!check_refusal(c, ""))
		expect_some(c, totals, "timed_cpu_faults");
	check_pass(c,
		   "%s went to the GPU and %s came back; %s were first touched, %s of them on the "
		   "GPU.",
		   format_memory(value_number(totals, "htod_bytes")).text,
		   format_memory(value_number(totals, "dtoh_bytes")).text,
		   format_memory(value_number(totals, "first_touch_bytes")).text,
		   format_memory(value_number(totals, "came_back_bytes")).text);
}
