/* The programs whose work on the first GPU is known. */
#include <signal.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "selftest/programs/gpu/driver.h"
#include "selftest/programs/gpu/kernels.h"
#include "selftest/programs/gpu/nvtx.h"
#include "selftest/programs/programs.h"
#include "selftest/programs/support.h"

#define GPU_WORDS (GPU_BYTES / sizeof(uint32_t))
#define CLOCK_PAUSE_US 50000
/* umrec's library flushes twice a second. */
#define FLUSH_WAIT_US 2000000

struct gpu {
	struct driver driver;
	int device;
	struct CUstream_st *stream;
	struct CUfunc_st *kernels[KERNELS];
	unsigned int result; /* of the last call that was tried */
	struct error err;
};

/* The first returns -1 after an error, and the second exits. */
#define TRY(g, symbol, ...)                                                                        \
	driver_check(&(g)->driver, (g)->result = (g)->driver.symbol(__VA_ARGS__), #symbol,         \
		     &(g)->err)
#define CALL(g, symbol, ...) exit_if(TRY(g, symbol, __VA_ARGS__), g)

void known_launch(struct gpu *g, enum kernel kernel, unsigned int blocks, uint64_t argument);
void known_step(struct gpu *g, uint64_t words);

static void exit_if(int failed, const struct gpu *g)
{
	if (!failed)
		return;
	fprintf(stderr, "The test program could not go on: %s\n", g->err.text);
	exit(1);
}

static int try_to_open(struct gpu *g)
{
	struct CUctx_st *context;
	struct CUmod_st *module;

	if (driver_load(&g->driver, &g->err) || TRY(g, cuInit, 0) ||
	    TRY(g, cuDeviceGet, &g->device, 0) ||
	    TRY(g, cuDevicePrimaryCtxRetain, &context, g->device) ||
	    TRY(g, cuCtxSetCurrent, context) || TRY(g, cuModuleLoadData, &module, kernels_ptx))
		return -1;
	for (int i = 0; i < KERNELS; i++) {
		if (TRY(g, cuModuleGetFunction, &g->kernels[i], module, kernel_symbols[i]))
			return -1;
	}
	/* Such a stream waits for the copies and memsets of the default one, and they for it. */
	return TRY(g, cuStreamCreate, &g->stream, 0);
}

static struct gpu *open_gpu(void)
{
	static struct gpu g;

	exit_if(try_to_open(&g), &g);
	return &g;
}

/* Every kernel has one argument of 64 bits. */
KNOWN void known_launch(struct gpu *g, enum kernel kernel, unsigned int blocks, uint64_t argument)
{
	CALL(g, cuLaunchKernel, g->kernels[kernel], blocks, 1, 1,
	     kernel == KERNEL_WAIT ? 1 : GPU_THREADS, 1, 1, 0, g->stream, (void *[]){ &argument },
	     NULL);
}

KNOWN void known_step(struct gpu *g, uint64_t words)
{
	known_launch(g, KERNEL_ADD, GPU_BLOCKS, words);
	NO_TAIL_CALL();
}

static void wait_for(struct gpu *g)
{
	CALL(g, cuStreamSynchronize, g->stream);
}

static void verify(const volatile uint32_t *words, size_t count, uint32_t added)
{
	for (size_t i = 0; i < count; i++) {
		if (words[i] == i + added)
			continue;
		fprintf(stderr, "The GPU computed %u for word %zu, and not %zu.\n", words[i], i,
			i + added);
		exit(1);
	}
}

void program_gpu_probe(struct json *truth)
{
	int version, pages_on_demand, is_coherent;
	struct gpu g = { 0 };
	char name[256];

	/* PTX that the driver rejects is umrec's own fault. */
	if (try_to_open(&g)) {
		exit_if(g.result == DRIVER_ERROR_INVALID_PTX, &g);
		json_string(truth, "unavailable", g.err.text);
		return;
	}
	known_launch(&g, KERNEL_WAIT, 1, 1000);
	wait_for(&g);
	CALL(&g, cuDriverGetVersion, &version);
	CALL(&g, cuDeviceGetName, name, sizeof(name), g.device);
	CALL(&g, cuDeviceGetAttribute, &pages_on_demand,
	     DRIVER_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, g.device);
	CALL(&g, cuDeviceGetAttribute, &is_coherent,
	     DRIVER_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST, g.device);
	json_string(truth, "name", name);
	json_count(truth, "driver_version", version);
	json_bool(truth, "pages_on_demand", pages_on_demand);
	json_bool(truth, "is_coherent", is_coherent);
}

/* The first kernel is still running when its range has ended, and so are those behind it. */
static void launch_in_ranges(struct gpu *g, uint64_t words)
{
	nvtx_push("known first");
	known_launch(g, KERNEL_WAIT, 1, GPU_LONG_WAIT_NS);
	nvtx_pop();
	nvtx_push("known second");
	for (int i = 0; i < GPU_ADDS; i++)
		known_step(g, words);
	nvtx_pop();
	nvtx_push("known waiting");
	wait_for(g);
	nvtx_pop();
}

static void launch_graph(struct gpu *g, uint64_t words)
{
	struct CUgraphExec_st *runnable;
	struct CUgraph_st *graph;

	CALL(g, cuStreamBeginCapture_v2, g->stream, DRIVER_STREAM_CAPTURE_MODE_GLOBAL);
	for (int i = 0; i < GRAPH_NODES; i++)
		known_launch(g, KERNEL_NODE, GPU_BLOCKS, words);
	CALL(g, cuStreamEndCapture, g->stream, &graph);
	CALL(g, cuGraphInstantiateWithFlags, &runnable, graph, 0);
	for (int i = 0; i < GRAPH_LAUNCHES; i++)
		CALL(g, cuGraphLaunch, runnable, g->stream);
	wait_for(g);
}

void program_gpu_work(struct json *truth)
{
	struct gpu *g = open_gpu();
	uint32_t *pageable = xcalloc(1, GPU_BYTES);
	unsigned long long words, copy;
	void *pinned;

	for (size_t i = 0; i < GPU_WORDS; i++)
		pageable[i] = i;
	CALL(g, cuMemAlloc_v2, &words, GPU_BYTES);
	CALL(g, cuMemAlloc_v2, &copy, GPU_BYTES);
	CALL(g, cuMemAllocHost_v2, &pinned, GPU_BYTES);
	CALL(g, cuMemsetD8_v2, copy, 0xff, GPU_BYTES);
	CALL(g, cuMemcpyHtoD_v2, words, pageable, GPU_BYTES);
	launch_in_ranges(g, words);
	launch_graph(g, words);
	CALL(g, cuMemcpyDtoD_v2, copy, words, GPU_BYTES);
	CALL(g, cuMemcpyDtoH_v2, pinned, copy, GPU_BYTES);
	verify(pinned, GPU_WORDS, GPU_ADDS + GRAPH_NODES * GRAPH_LAUNCHES);
	CALL(g, cuMemFree_v2, words);
	CALL(g, cuMemFree_v2, copy);
	json_address(truth, "words", words);
	free(pageable);
}

/* By the CPU's clock, each kernel must lie between "before" and "after". */
void program_gpu_clock(struct json *truth)
{
	struct gpu *g = open_gpu();

	json_begin_array(truth, "rounds");
	for (int i = 0; i < CLOCK_ROUNDS; i++) {
		uint64_t before = clock_ns(CLOCK_MONOTONIC_RAW), after;

		known_launch(g, KERNEL_WAIT, 1, CLOCK_KERNEL_NS);
		wait_for(g);
		after = clock_ns(CLOCK_MONOTONIC_RAW);
		json_begin_object(truth, NULL);
		json_count(truth, "before", before);
		json_count(truth, "after", after);
		json_end_object(truth);
		usleep(CLOCK_PAUSE_US);
	}
	json_end_array(truth);
}

/* The signal comes back from the recorder, and ends this process with no exit handlers. */
void program_gpu_sigterm(struct json *truth)
{
	pid_t recorder = recorder_pid();
	struct gpu *g = open_gpu();

	for (int i = 0; i < SIGTERM_KERNELS; i++)
		known_launch(g, KERNEL_WAIT, 1, 1000);
	wait_for(g);
	usleep(FLUSH_WAIT_US);
	json_end_object(truth);
	fflush(truth->out);
	require(!kill(recorder, SIGTERM), "kill");
	for (;;)
		pause();
}

void program_gpu_managed(struct json *truth)
{
	size_t count = MANAGED_BYTES / sizeof(uint32_t);
	struct gpu *g = open_gpu();
	unsigned long long input, output;

	CALL(g, cuMemAllocManaged, &input, MANAGED_BYTES, DRIVER_MEM_ATTACH_GLOBAL);
	CALL(g, cuMemAllocManaged, &output, MANAGED_BYTES, DRIVER_MEM_ATTACH_GLOBAL);
	for (size_t i = 0; i < count; i++)
		((volatile uint32_t *)input)[i] = i;
	known_launch(g, KERNEL_ADD, count / GPU_THREADS, input);
	known_launch(g, KERNEL_ADD, count / GPU_THREADS, output);
	wait_for(g);
	verify((uint32_t *)input, count, 1);
	known_read((char *)output, MANAGED_BYTES / page_bytes());
	CALL(g, cuMemFree_v2, input);
	CALL(g, cuMemFree_v2, output);
	json_address(truth, "input", input);
	json_address(truth, "output", output);
}
