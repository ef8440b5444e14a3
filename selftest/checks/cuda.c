/* The checks of each kind of work on a GPU. They all read one recording of program_gpu_work(). */
#include "selftest/checks/checks.h"
#include "selftest/checks/evidence.h"
#include "selftest/programs/programs.h"

#define STRING(number) #number
#define SHAPE(number) STRING(number) "x1x1"

static struct gpu_run record_work(struct check *c)
{
	return read_gpu_records(c, "gpu-work", 0);
}

static const struct value *table_of(struct check *c, const struct gpu_run *run, const char *table)
{
	return value_get(check_ask(c, "report --json --gpu %s.data", run->name), table);
}

static uint64_t count_of(const struct value *table, const char *name)
{
	const struct value *row = value_find(table, "name", name);

	return row ? value_number(row, "count") : 0;
}

/* Whether @work has the correlation id of a call to @function. */
static bool came_from(const struct gpu_run *run, const struct value *work, const char *function)
{
	value_for_each (call, run->records) {
		if (value_is(call, "kind", "call") && value_starts(call, "name", function) &&
		    value_number(call, "correlation") == value_number(work, "correlation"))
			return true;
	}
	return false;
}

void check_cuda_kernels(struct check *c)
{
	struct gpu_run run = record_work(c);
	const struct value *kernels = table_of(c, &run, "kernels");
	uint64_t waited = value_number(value_find(kernels, "name", KNOWN_WAIT), "time_ns");

	expect_no_gpu_loss(c, &run);
	if (value_number(run.account, "cut_short"))
		check_fail(c, "the last records were not flushed when the program exited.");
	check_equal(c, count_of(kernels, KNOWN_ADD), GPU_ADDS, "runs of the kernel known_add");
	check_equal(c, count_of(kernels, KNOWN_WAIT), 1, "runs of the kernel known_wait");
	/* It can take longer on a GPU that is shared. */
	if (waited < GPU_LONG_WAIT_NS * 9 / 10)
		check_fail(c, "a kernel that waits for %s is said to have taken %s.",
			   format_duration(GPU_LONG_WAIT_NS).text, format_duration(waited).text);
	value_for_each (kernel, run.records) {
		if (!is_kernel(kernel, KNOWN_ADD))
			continue;
		if (!value_is(kernel, "grid", SHAPE(GPU_BLOCKS)) ||
		    !value_is(kernel, "block", SHAPE(GPU_THREADS)))
			check_fail(c,
				   "a kernel of " SHAPE(GPU_BLOCKS) " blocks of " SHAPE(
					   GPU_THREADS) " is said to have %s of %s.",
				   value_text(kernel, "grid"), value_text(kernel, "block"));
		if (!came_from(&run, kernel, "cuLaunchKernel"))
			check_fail(c, "a kernel's call of cuLaunchKernel is missing.");
	}
	check_pass(c, "%d kernels have their names, shapes and calls; one of %s took %s.",
		   GPU_ADDS + 1, format_duration(GPU_LONG_WAIT_NS).text,
		   format_duration(waited).text);
}

static const struct transfer {
	const char *call, *kind, *direction;
	const char *memory_key, *memory;
} transfers[] = {
	{ "cuMemcpyHtoD", "copy", "htod", "from_memory", "pageable" },
	{ "cuMemcpyDtoD", "copy", "dtod", "to_memory", "device" },
	{ "cuMemcpyDtoH", "copy", "dtoh", "to_memory", "pinned" },
	{ "cuMemsetD8", "memset", "", "memory", "device" },
};

/* The driver may divide one call's bytes among several records. */
static void expect_transfer(struct check *c, const struct gpu_run *run, const struct transfer *t)
{
	uint64_t bytes = 0;

	value_for_each (work, run->records) {
		if (!value_is(work, "kind", t->kind) || !came_from(run, work, t->call))
			continue;
		bytes += value_number(work, "bytes");
		if (!value_is(work, "direction", t->direction) ||
		    !value_is(work, t->memory_key, t->memory))
			check_fail(c, "%s with %s memory is shown as '%s' with %s memory.", t->call,
				   t->memory, value_text(work, "direction"),
				   value_text(work, t->memory_key));
	}
	check_equal(c, bytes, GPU_BYTES, "bytes of %s", t->call);
}

void check_cuda_copies(struct check *c)
{
	struct gpu_run run = record_work(c);
	uint64_t allocated = 0;

	for (size_t i = 0; i < ARRAY_LEN(transfers); i++)
		expect_transfer(c, &run, &transfers[i]);
	value_for_each (r, run.records) {
		if (value_is(r, "kind", "memory_alloc") &&
		    value_number(r, "addr") == value_number(run.truth, "words"))
			allocated = value_number(r, "bytes");
	}
	check_equal(c, allocated, GPU_BYTES, "bytes of cuMemAlloc");
	check_pass(c, "three copies, a memset and an allocation have their bytes, directions and "
		      "kinds of memory.");
}

void check_cuda_nvtx(struct check *c)
{
	static const struct {
		const char *name;
		uint64_t launches;
	} ranges[] = { { "known first", 1 }, { "known second", GPU_ADDS }, { "known waiting", 0 } };
	const char *other = getenv("NVTX_INJECTION64_PATH");
	struct gpu_run run = record_work(c);
	const struct value *table = table_of(c, &run, "ranges");

	if (other)
		check_skip(c, "NVTX_INJECTION64_PATH gives NVTX to another tool. Unset it.");
	for (size_t i = 0; i < ARRAY_LEN(ranges); i++) {
		if (!value_is(value_find(run.records, "name", ranges[i].name), "type", "marker"))
			check_fail(c, "the range '%s' is missing.", ranges[i].name);
		check_equal(c, count_of(table, ranges[i].name), ranges[i].launches,
			    "kernels launched in the range '%s'", ranges[i].name);
	}
	check_pass(c,
		   "%d kernels belong to the ranges that launched them, and not to the one that "
		   "waited.",
		   GPU_ADDS + 1);
}

void check_cuda_graph(struct check *c)
{
	struct gpu_run run = record_work(c);
	const struct value *row = value_find(table_of(c, &run, "kernels"), "name", KNOWN_NODE);
	uint64_t launched = 0;

	value_for_each (kernel, run.records)
		launched +=
			is_kernel(kernel, KNOWN_NODE) && came_from(&run, kernel, "cuGraphLaunch");
	check_equal(c, value_number(row, "count"), GRAPH_NODES * GRAPH_LAUNCHES,
		    "runs of the graph's kernels");
	check_equal(c, value_number(row, "in_graphs"), GRAPH_NODES * GRAPH_LAUNCHES,
		    "kernels that name their graph");
	check_equal(c, launched, GRAPH_NODES * GRAPH_LAUNCHES,
		    "kernels that have their call of cuGraphLaunch");
	check_pass(c,
		   "%d launches of a graph of %d kernels gave %d kernels, each with its graph and "
		   "call.",
		   GRAPH_LAUNCHES, GRAPH_NODES, GRAPH_NODES * GRAPH_LAUNCHES);
}

void check_cuda_stacks(struct check *c)
{
	struct gpu_run run = record_work(c);
	const struct value *launches = table_of(c, &run, "launches");
	uint64_t count = 0;

	/* Without perf events, code has no names. */
	check_needs_recording(c, "");
	value_for_each (row, launches) {
		if (!value_is(row, "name", KNOWN_ADD))
			continue;
		expect_stack(c, value_get(row, "stack"), "known_launch known_step");
		count += value_number(row, "count");
	}
	check_equal(c, count, GPU_ADDS, "kernels with the stack of their launch");
	check_pass(c, "%d kernels have the stack of their launch, unwound through the driver.",
		   GPU_ADDS);
}

void check_cuda_device(struct check *c)
{
	struct gpu_run run = record_work(c);
	const char *name = value_text(value_at(table_of(c, &run, "devices"), 0), "name");
	int version = (int)value_number(run.probe, "driver_version");

	if (!value_is(run.probe, "name", name))
		check_fail(c, "the GPU '%s' is shown as '%s'.", value_text(run.probe, "name"),
			   name);
	check_pass(c,
		   "the GPU is shown as %s. The driver is of CUDA %d.%d, and libcupti has API "
		   "version %d.",
		   name, version / 1000, version % 1000 / 10,
		   (int)value_number(run.account, "version"));
}
