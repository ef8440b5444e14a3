/* These are the puppet's verbs for calls, and for the work that they put in streams. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/cuda/puppet.h"

/* The next work belongs to the last "call". After "graph", all work does until the next call. */
static uint32_t open_call, open_graph;

static uint32_t correlation_for(CUpti_CallbackId driver_call)
{
	uint32_t id = open_call ? open_call : double_call(driver_call, NULL);

	open_call = open_graph ? open_call : 0;
	return id;
}

static CUpti_CallbackId runtime_call_named(const char *wanted)
{
	for (CUpti_CallbackId id = 1; id < CUPTI_RUNTIME_TRACE_CBID_SIZE; id++) {
		const char *known = "";

		cuptiGetCallbackName(CUPTI_CB_DOMAIN_RUNTIME_API, id, &known);
		if (known && !strncmp(known, wanted, strlen(wanted)) &&
		    !strncmp(known + strlen(wanted), "_v", 2))
			return id;
	}
	fprintf(stderr, "unknown call '%s'\n", wanted);
	exit(2);
}

/* START DURATION NAME RESULT */
__attribute__((noinline)) void call(void)
{
	uint64_t start = epoch + number(), end = start + number();
	CUpti_CallbackId id = runtime_call_named(word());

	open_graph = 0;
	open_call = double_runtime_call(id, start, end, number());
}

/* This is "call" from another function, so that stacks differ. */
void train_step(void)
{
	call();
	__asm__ volatile("");
}

/* ID */
void graph(void)
{
	open_graph = number();
}

/* START DURATION DEVICE STREAM NAME */
void kernel(void)
{
	static uint64_t nodes;
	kernel_record r = { .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .contextId = 1 };

	r.start = epoch + number();
	r.end = r.start + number();
	r.deviceId = number();
	r.streamId = number();
	r.name = name();
	r.gridX = 64;
	r.blockX = 256;
	r.gridY = r.gridZ = r.blockY = r.blockZ = 1;
	r.registersPerThread = 32;
	r.dynamicSharedMemory = 1024;
	r.graphId = open_graph;
	r.graphNodeId = open_graph ? (uint64_t)open_graph << 32 | ++nodes : 0;
	r.correlationId = correlation_for(DRIVER(cuLaunchKernel));
	double_put(&r, sizeof(r));
}

/* START DURATION DEVICE STREAM KIND BYTES FROM_MEMORY TO_MEMORY */
void copy(void)
{
	CUpti_ActivityMemcpy6 r = { .kind = CUPTI_ACTIVITY_KIND_MEMCPY, .contextId = 1 };

	r.start = epoch + number();
	r.end = r.start + number();
	r.deviceId = number();
	r.streamId = number();
	r.copyKind = number();
	r.bytes = number();
	r.srcKind = number();
	r.dstKind = number();
	r.graphId = open_graph;
	r.correlationId = correlation_for(DRIVER(cuMemcpyAsync));
	double_put(&r, sizeof(r));
}

/* START DURATION DEVICE STREAM BYTES VALUE MEMORY */
void fill(void)
{
	CUpti_ActivityMemset4 r = { .kind = CUPTI_ACTIVITY_KIND_MEMSET, .contextId = 1 };

	r.start = epoch + number();
	r.end = r.start + number();
	r.deviceId = number();
	r.streamId = number();
	r.bytes = number();
	r.value = number();
	r.memoryKind = number();
	r.correlationId = correlation_for(DRIVER(cuMemsetD8Async));
	double_put(&r, sizeof(r));
}

/* START DURATION KIND STREAM */
void synchronise(void)
{
	CUpti_ActivitySynchronization2 r = { CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, .contextId = 1,
					     .cudaEventId = UINT32_MAX };

	r.start = epoch + number();
	r.end = r.start + number();
	r.type = number();
	r.streamId = number();
	r.correlationId = correlation_for(DRIVER(cuStreamSynchronize));
	double_put(&r, sizeof(r));
}

/* TIME OPERATION MEMORY ADDRESS BYTES */
void memory(void)
{
	CUpti_ActivityMemory4 r = { CUPTI_ACTIVITY_KIND_MEMORY2, .contextId = 1 };

	r.timestamp = epoch + number();
	r.memoryOperationType = number();
	r.memoryKind = number();
	r.address = number();
	r.bytes = number();
	double_put(&r, sizeof(r));
}

/* START DURATION NAME: an NVTX range of this thread */
void range(void)
{
	static uint32_t ids = 1 << 20;
	CUpti_ActivityMarker2 r = { CUPTI_ACTIVITY_KIND_MARKER, CUPTI_ACTIVITY_FLAG_MARKER_START,
				    epoch + number(), ++ids, CUPTI_ACTIVITY_OBJECT_THREAD };
	uint64_t duration = number();

	r.objectId.pt.processId = getpid();
	r.objectId.pt.threadId = gettid();
	r.name = name();
	double_put(&r, sizeof(r));
	r.flags = CUPTI_ACTIVITY_FLAG_MARKER_END;
	r.timestamp += duration;
	r.name = NULL;
	double_put(&r, sizeof(r));
}

static uint64_t elapsed_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* COUNT INTERVAL: launches kernels, each with two records, and prints the mean time of one. */
void launch_many(void)
{
	static const char *const names[] = {
		"_Z5relaxPfi",
		"ampere_sgemm_128x64_nn",
		"_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_3AddIfEEEEviT0_",
	};
	kernel_record r = { .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .streamId = 7 };
	uint64_t count = number(), interval = number(), began = elapsed_ns();

	for (uint64_t i = 0; i < count; i++) {
		while (interval && elapsed_ns() < began + i * interval)
			continue;
		r.start = double_now(false);
		r.correlationId = double_runtime_call(
			CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, r.start, r.start + 50, 0);
		r.start += 60;
		r.end = r.start + 20;
		r.name = names[i % 3];
		double_put(&r, sizeof(r));
	}
	printf("%f\n", (double)(elapsed_ns() - began) / (double)count);
	fflush(stdout);
}
