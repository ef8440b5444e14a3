#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "selftest/programs/gpu/driver.h"
#include "tests/cuda/gpu/gpu.h"

/* The self-test declares the driver's functions and constants for itself. They must be cuda.h's. */
#define STRING(word) #word
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define SAME_FUNCTION(name, symbol, parameters)                                                    \
	_Static_assert(__builtin_types_compatible_p(__typeof__(name), unsigned int parameters),    \
		       #name " has other parameters in cuda.h");                                   \
	demand(!strcmp(STRING(name), #symbol), #name " is another symbol in cuda.h");
/* NOLINTEND(bugprone-macro-parentheses) */
#define SAME_CONSTANT(prefix, name, value) _Static_assert(prefix##_##name == (value), #name);
DRIVER_CONSTANTS(SAME_CONSTANT)

#define LAUNCH_NS 5000
#define WORK_NS 200000
#define MOST 8

struct CUfunc_st {
	char *name;
	bool waits;
};

struct launch {
	CUfunction function;
	unsigned int grid, block;
	uint64_t argument;
};

struct CUgraph_st {
	struct launch nodes[MOST];
	size_t len;
};

static struct {
	bool is_initialised, has_context;
	const char *ptx;
	uint64_t free_at; /* when the work so far will have ended */
	CUgraph capturing;
	void *pinned;
} gpu;

long quirk(const char *name)
{
	const char *words = getenv("GPU_DOUBLE"), *at = words ? strstr(words, name) : NULL;

	return !at ? 0 : at[strlen(name)] == '=' ? strtol(at + strlen(name) + 1, NULL, 10) : 1;
}

void give_up(const char *rule)
{
	fprintf(stderr, "GPU double: %s\n", rule);
	_exit(70);
}

static uint32_t call(CUpti_CallbackId id)
{
	demand(gpu.has_context, "a call came without a current context");
	demand(!gpu.capturing || id == DRIVER(cuLaunchKernel), "that call would end the capture");
	return double_call(id, NULL);
}

/* Returns when some work of @ns begins. */
static uint64_t enqueue(uint64_t ns)
{
	uint64_t now = double_now(false) + LAUNCH_NS, start = now > gpu.free_at ? now : gpu.free_at;

	gpu.free_at = start + ns;
	return start;
}

static void wait_for_work(void)
{
	if (gpu.free_at > double_now(false) + 500000)
		usleep((gpu.free_at - double_now(false)) / 1000 - 400);
	while (double_now(false) < gpu.free_at)
		continue;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
	*pStr = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : NULL;
	return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static void refuse_if_told(const char *function)
{
	if (!quirk(function))
		return;
	snprintf(double_settings.refused, sizeof(double_settings.refused), "%s", function);
	double_settings.refusal = quirk(function);
}

CUresult cuInit(unsigned int Flags)
{
	DRIVER_FUNCTIONS(SAME_FUNCTION)
	if (Flags || quirk("no_device"))
		return Flags ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_NO_DEVICE;
	while (quirk("hangs"))
		pause();
	double_settings.drift_ppm = quirk("drift_ppm");
	double_settings.attaches_late = quirk("attaches_late");
	double_settings.holds_buffers = quirk("holds_buffers");
	double_settings.um_from = quirk("late_counters") ? STAGE_MANAGED : STAGE_CONTEXT;
	double_settings.um_kinds = quirk("um_kinds") ? quirk("um_kinds") : double_settings.um_kinds;
	double_settings.take_nvtx = quirk("no_nvtx") ? NULL : take_nvtx;
	refuse_if_told("cuptiSubscribe");
	refuse_if_told("cuptiEnableCallback");
	refuse_if_told("cuptiActivityConfigureUnifiedMemoryCounter");
	if (quirk("no_injection")) {
		unsetenv("CUDA_INJECTION64_PATH");
		unsetenv("NVTX_INJECTION64_PATH");
	}
	double_init();
	gpu.is_initialised = true;
	return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
	*driverVersion = CUDA_VERSION;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
	*device = ordinal;
	return gpu.is_initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
	snprintf(name, len, "Double %s", quirk("other_name") ? "H100" : "V100");
	return dev ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
	*pi = attrib == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS ? !quirk("no_paging")
								      : (int)quirk("coherent");
	return dev ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
	*pctx = (CUcontext)&gpu;
	double_make_context();
	return dev ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
	gpu.has_context = ctx == (CUcontext)&gpu;
	return gpu.has_context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

/* GPU_DOUBLE_PTX names a file that gets the text, so that a test can assemble it. */
CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
	const char *path = getenv("GPU_DOUBLE_PTX");
	FILE *copy = path ? fopen(path, "we") : NULL;

	call(DRIVER(cuModuleLoadData));
	if (copy) {
		fputs(image, copy);
		fclose(copy);
	}
	gpu.ptx = image;
	*module = (CUmodule)&gpu;
	return quirk("load_error");
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
	char entry[128];

	call(DRIVER(cuModuleGetFunction));
	snprintf(entry, sizeof(entry), ".entry %s(.param .u64 ", name);
	if (hmod != (CUmodule)&gpu || !strstr(gpu.ptx, entry))
		return CUDA_ERROR_NOT_FOUND;
	*hfunc = calloc(1, sizeof(**hfunc));
	**hfunc = (struct CUfunc_st){ strdup(name), strstr(name, "wait") };
	return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags)
{
	call(DRIVER(cuStreamCreate));
	demand(Flags == CU_STREAM_DEFAULT, "the stream would not wait for the copies");
	*phStream = (CUstream)&gpu;
	return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
	call(DRIVER(cuStreamSynchronize));
	wait_for_work();
	return hStream == (CUstream)&gpu ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static void run_kernel(const struct launch *l, uint32_t correlation, uint64_t node)
{
	kernel_record r = { .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
			    .name = l->function->name,
			    .correlationId = correlation,
			    .gridX = (int)l->grid,
			    .blockX = (int)l->block,
			    .graphId = node && !quirk("no_graph_ids"),
			    .graphNodeId = node };

	r.gridY = r.gridZ = r.blockY = r.blockZ = 1;
	r.start = enqueue(l->function->waits ? l->argument : WORK_NS);
	r.end = gpu.free_at;
	if (!l->function->waits) {
		managed_begin_kernel(l->argument, r.start);
		for (size_t i = 0; i < (size_t)l->grid * l->block; i++)
			((uint32_t *)l->argument)[i]++;
		managed_end_kernel(l->argument);
	}
	if (quirk("no_kernel_ends"))
		r.end = 0;
	double_put(&r, sizeof(r));
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
			unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
			unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
			void **kernelParams, void **extra)
{
	struct launch l = { f, gridDimX, blockDimX, *(uint64_t *)kernelParams[0] };
	uint32_t correlation = call(DRIVER(cuLaunchKernel));

	if (gridDimY * gridDimZ * blockDimY * blockDimZ != 1 || blockDimX > 1024 ||
	    sharedMemBytes || hStream != (CUstream)&gpu || extra ||
	    (gpu.capturing && gpu.capturing->len == MOST))
		return CUDA_ERROR_INVALID_VALUE;
	if (gpu.capturing)
		gpu.capturing->nodes[gpu.capturing->len++] = l;
	else
		run_kernel(&l, correlation, 0);
	return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
	call(DRIVER(cuStreamBeginCapture_v2));
	gpu.capturing = calloc(1, sizeof(*gpu.capturing));
	return hStream && mode <= CU_STREAM_CAPTURE_MODE_RELAXED ? CUDA_SUCCESS
								 : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
	*phGraph = gpu.capturing;
	gpu.capturing = NULL;
	call(DRIVER(cuStreamEndCapture));
	return hStream && *phGraph ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

CUresult cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags)
{
	call(DRIVER(cuGraphInstantiateWithFlags));
	*phGraphExec = (CUgraphExec)hGraph;
	return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
	const struct CUgraph_st *graph = (CUgraph)hGraphExec;
	uint32_t correlation = call(DRIVER(cuGraphLaunch));

	for (size_t i = 0; i < graph->len; i++)
		run_kernel(&graph->nodes[i], correlation, i + 1);
	return hStream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
	CUpti_ActivityMemory4 r = { CUPTI_ACTIVITY_KIND_MEMORY2,
				    CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
				    CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
				    call(DRIVER(cuMemAlloc_v2)),
				    (uintptr_t)malloc(bytesize),
				    bytesize,
				    double_now(false) };

	*dptr = r.address;
	double_put(&r, sizeof(r));
	return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **pp, size_t bytesize)
{
	call(DRIVER(cuMemAllocHost_v2));
	*pp = gpu.pinned = malloc(bytesize);
	return CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned int flags)
{
	demand(!quirk("forbids_managed"), "managed memory was allocated");
	*dptr = (uintptr_t)managed_map(bytesize);
	double_call(DRIVER(cuMemAllocManaged),
		    &(cuMemAllocManaged_params){ dptr, bytesize, flags });
	return flags == CU_MEM_ATTACH_GLOBAL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
	double_call(DRIVER(cuMemFree_v2), &(cuMemFree_v2_params){ dptr });
	return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr dstDevice, unsigned char uc, size_t N)
{
	CUpti_ActivityMemset4 r = { CUPTI_ACTIVITY_KIND_MEMSET, uc, N,
				    .correlationId = call(DRIVER(cuMemsetD8_v2)),
				    .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE };

	memset((void *)dstDevice, uc, N);
	r.start = enqueue(WORK_NS);
	r.end = gpu.free_at;
	double_put(&r, sizeof(r));
	return CUDA_SUCCESS;
}

static uint8_t host_kind(const void *memory)
{
	return memory == gpu.pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED
				    : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
}

static CUresult copy(CUpti_CallbackId id, uint8_t kind, void *to, const void *from, size_t bytes)
{
	CUpti_ActivityMemcpy6 r = { CUPTI_ACTIVITY_KIND_MEMCPY, kind,
				    CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
				    CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, .correlationId = call(id) };

	memcpy(to, from, bytes);
	if (kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD)
		r.srcKind = host_kind(from);
	if (kind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH)
		r.dstKind = host_kind(to);
	r.bytes = quirk("short_copies") ? bytes / 2 : bytes;
	r.start = enqueue(WORK_NS);
	r.end = gpu.free_at;
	double_put(&r, sizeof(r));
	wait_for_work();
	return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
	return copy(DRIVER(cuMemcpyHtoD_v2), CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, (void *)dstDevice,
		    srcHost, ByteCount);
}

CUresult cuMemcpyDtoD(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount)
{
	return copy(DRIVER(cuMemcpyDtoD_v2), CUPTI_ACTIVITY_MEMCPY_KIND_DTOD, (void *)dstDevice,
		    (void *)srcDevice, ByteCount);
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
	return copy(DRIVER(cuMemcpyDtoH_v2), CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, dstHost,
		    (void *)srcDevice, ByteCount);
}
