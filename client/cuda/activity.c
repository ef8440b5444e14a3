#include "client/cuda/activity.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "client/core/link.h"
#include "client/cuda/buffers.h"
#include "client/cuda/calls.h"
#include "client/cuda/counters.h"
#include "client/cuda/table.h"
#include "client/cuda/takeover.h"

#define YEAR_NS (NS_PER_S * 3600 * 24 * 365)

/* Half of an NVTX range. The halves may come in either order, from different buffers. */
struct half_range {
	uint64_t id, time;
	uint32_t tid;
	bool is_end;
	char name[];
};

/* From CUPTI's stamps to the recording's clock. */
struct clocks {
	uint64_t realtime, from_realtime, from_raw;
};

static struct id_table ranges = { PTHREAD_MUTEX_INITIALIZER };

/* A GPU's description has no time. It gets that of the first buffer, which is before any work. */
static _Atomic uint64_t first_buffer_time;

static atomic_bool saw_context;
static _Atomic uint64_t described; /* a bit for each of the first GPUs */

uint64_t activity_clock(void)
{
	return clock_ns(CLOCK_MONOTONIC_RAW);
}

void activity_lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
	*buffer = buffers_lend();
	*size = *buffer ? BUFFER_BYTES : 0;
	*most_records = 0;
	takeover_note_buffer(0);
	if (!first_buffer_time)
		first_buffer_time = link_now();
}

/* Kernels whose names differ only past the cut stay apart, through a hash of the whole name. */
static void send_kernel(struct client_record *r, const char *name)
{
	uint64_t hash = 0xcbf29ce484222325;
	char cut[CLIENT_MAX_TEXT];

	if (name && strlen(name) >= sizeof(cut)) {
		for (const char *c = name; *c; c++)
			hash = (hash ^ (unsigned char)*c) * 0x100000001b3;
		snprintf(cut, sizeof(cut), "%.*s#%016llx", CLIENT_MAX_TEXT - 18, name,
			 (unsigned long long)hash);
		name = cut;
	}
	link_send_text(r, name);
}

/* Nothing promises that unified-memory records use our clock, and CUPTI's default is real time. */
static uint64_t convert(const struct clocks *c, uint64_t stamp)
{
	return stamp +
	       (stamp - c->realtime + YEAR_NS < 2 * YEAR_NS ? c->from_realtime : c->from_raw);
}

/* Sets the time and @duration, or counts the record as having none. */
static bool set_times(const struct clocks *c, struct client_record *r, uint64_t *duration,
		      uint64_t start, uint64_t end)
{
	if (!start || end < start) {
		link_note(NOTE_BAD_TIMES, 1, NULL);
		return false;
	}
	r->time = convert(c, start);
	*duration = end - start;
	return true;
}

static void take_um(const struct clocks *c, const CUpti_ActivityUnifiedMemoryCounter2 *a)
{
	enum um_kind kind = (enum um_kind)a->counterKind;
	bool lasts = kind != UM_CPU_FAULT && kind != UM_THRASHING && kind != UM_REMOTE_MAP;
	uint64_t start = a->start || !lasts ? a->start : a->end;
	struct client_record r = {
		.type = CLIENT_UM,
		.value_count = VALUE_COUNT(r.um),
		.um = { kind, 0, a->address, a->value, a->flags, a->srcId, a->dstId },
	};

	counters_saw_record();
	/* A record whose end is wrong still has its bytes, so it is kept without a duration. */
	if (set_times(c, &r, &r.um.duration, start, lasts && a->start ? MAX(a->end, start) : start))
		link_send(&r);
}

static void take_kernel(const struct clocks *c, const CUpti_ActivityKernel8 *a)
{
	struct client_record r = {
		.type = CLIENT_KERNEL,
		.value_count = VALUE_COUNT(r.kernel),
		.kernel = { .device = a->deviceId,
			    .context = a->contextId,
			    .stream = a->streamId,
			    .correlation = a->correlationId,
			    .grid = { a->gridX, a->gridY, a->gridZ },
			    .block = { a->blockX, a->blockY, a->blockZ },
			    .graph = a->graphId,
			    .graph_node = a->graphNodeId,
			    .registers = a->registersPerThread,
			    .static_shared_bytes = a->staticSharedMemory,
			    .dynamic_shared_bytes = a->dynamicSharedMemory },
	};

	if (set_times(c, &r, &r.kernel.duration, a->start, a->end))
		send_kernel(&r, a->name);
}

/* Copies between two GPUs have a struct of their own, with the same members. */
#define TAKE_COPY(c, a)                                                                            \
	take_copy(c, (a)->start, (a)->end,                                                         \
		  (struct copy_values){ 0, (a)->deviceId, (a)->contextId, (a)->streamId,           \
					(a)->correlationId, (a)->bytes, (a)->copyKind,             \
					(a)->srcKind, (a)->dstKind, (a)->graphId,                  \
					(a)->graphNodeId })

static void take_copy(const struct clocks *c, uint64_t start, uint64_t end, struct copy_values copy)
{
	struct client_record r = { .type = CLIENT_COPY,
				   .value_count = VALUE_COUNT(copy),
				   .copy = copy };

	if (set_times(c, &r, &r.copy.duration, start, end))
		link_send(&r);
}

static void take_memset(const struct clocks *c, const CUpti_ActivityMemset4 *a)
{
	struct client_record r = {
		.type = CLIENT_MEMSET,
		.value_count = VALUE_COUNT(r.fill),
		.fill = { 0, a->deviceId, a->contextId, a->streamId, a->correlationId, a->bytes,
			  a->value, a->memoryKind, a->graphId, a->graphNodeId },
	};

	if (set_times(c, &r, &r.fill.duration, a->start, a->end))
		link_send(&r);
}

/* CUDA's own libraries launch kernels through calls that have no public name. */
static const char *call_name(const CUpti_ActivityAPI *a)
{
	const char *name = NULL;

	if (a->kind == CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API)
		return "InternalLaunch";
	if (cupti.cuptiGetCallbackName)
		cupti.cuptiGetCallbackName(a->kind == CUPTI_ACTIVITY_KIND_RUNTIME
						   ? CUPTI_CB_DOMAIN_RUNTIME_API
						   : CUPTI_CB_DOMAIN_DRIVER_API,
					   a->cbid, &name);
	return name;
}

static void take_call(const struct clocks *c, const CUpti_ActivityAPI *a)
{
	struct client_record r = {
		.type = CLIENT_CUDA_CALL,
		.value_count = VALUE_COUNT(r.call),
		.tid = a->threadId,
		.call = { 0, a->correlationId, a->kind == CUPTI_ACTIVITY_KIND_RUNTIME,
			  a->returnValue },
	};

	if (set_times(c, &r, &r.call.duration, a->start, a->end))
		link_send_text(&r, call_name(a));
}

static void take_sync(const struct clocks *c, const CUpti_ActivitySynchronization *a)
{
	struct client_record r = {
		.type = CLIENT_SYNC,
		.value_count = VALUE_COUNT(r.sync),
		.sync = { 0, a->correlationId, a->type, a->contextId, a->streamId, a->cudaEventId },
	};

	if (set_times(c, &r, &r.sync.duration, a->start, a->end))
		link_send(&r);
}

/* CUPTI gives the bandwidth in kB/s. */
static void take_device(const CUpti_ActivityDevice4 *a)
{
	if (a->id < 64 && atomic_fetch_or(&described, 1ULL << a->id) >> a->id & 1)
		return;
	link_send_text(
		&(struct client_record){
			.type = CLIENT_GPU_DEVICE,
			.value_count = VALUE_COUNT(struct gpu_device_values),
			.time = first_buffer_time ? first_buffer_time : link_now(),
			.device = { a->id, a->globalMemorySize, a->globalMemoryBandwidth * 1000,
				    a->numMultiprocessors, a->computeCapabilityMajor,
				    a->computeCapabilityMinor } },
		a->name);
}

void activity_saw_context(void)
{
	saw_context = true;
}

/* CUPTI describes the GPUs unasked only if it was there before the driver began to start. */
bool activity_ask_for_devices(void)
{
	static bool has_asked;

	if (has_asked || described || !saw_context || !cupti.cuptiActivityEnableAndDump)
		return false;
	has_asked = true;
	return !cupti.cuptiActivityEnableAndDump(CUPTI_ACTIVITY_KIND_DEVICE);
}

/* This serves managed memory that no hooked call has made, such as a __managed__ variable. */
static void take_managed(const struct clocks *c, const CUpti_ActivityMemory3 *a)
{
	bool frees = a->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
	bool is_static = a->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC;
	uint64_t caller = a->PC;
	struct client_record r = {
		.type = frees ? CLIENT_FREE : CLIENT_ALLOC,
		.value_count = VALUE_COUNT(r.alloc),
		.frame_count = !frees && caller,
		.frames = &caller,
		.alloc = { .call = CALL_MANAGED, .address = a->address, .size = a->bytes },
	};

	if (!is_static && calls_saw(a->correlationId))
		return;
	if (set_times(c, &r, &r.alloc.duration, a->timestamp, a->timestamp))
		link_send_text(&r, is_static && !frees ? a->name : NULL);
}

static void take_memory(const struct clocks *c, const CUpti_ActivityMemory3 *a)
{
	struct client_record r = {
		.type = CLIENT_GPU_MEMORY,
		.value_count = VALUE_COUNT(r.memory),
		.memory = { a->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE,
			    a->memoryKind, a->deviceId, a->address, a->bytes, a->correlationId,
			    a->contextId },
	};
	uint64_t no_duration;

	if (a->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED ||
	    a->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC)
		take_managed(c, a);
	else if (set_times(c, &r, &no_duration, a->timestamp, a->timestamp))
		link_send(&r);
}

/* A range that ends on another thread is no part of either's time, so it gets a track. */
static void send_marker(const struct half_range *start, enum marker_kind kind, uint64_t end,
			uint32_t end_tid)
{
	static const char category_and_track[] = "nvtx\0NVTX";
	char text[CLIENT_MAX_TEXT];
	size_t len = strnlen(start->name, sizeof(text) - sizeof(category_and_track) - 1);

	*(char *)mempcpy(text, start->name, len) = '\0';
	memcpy(text + len + 1, category_and_track, sizeof(category_and_track));
	link_send(&(struct client_record){
		.type = CLIENT_MARKER,
		.value_count = VALUE_COUNT(struct marker_values) - MARKER_MAX_ARGS,
		.tid = start->tid,
		.time = start->time,
		.text = text,
		.text_bytes = len + 1 + sizeof(category_and_track),
		.marker = { kind, end_tid == start->tid ? SCOPE_THREAD : SCOPE_TRACK,
			    end - start->time },
	});
}

static void join_halves(struct half_range *half)
{
	struct half_range *other = id_table_meet(&ranges, half), *start, *end;

	if (!other)
		return;
	start = half->is_end ? other : half;
	end = half->is_end ? half : other;
	if (other == half)
		link_note(NOTE_DROPPED, 1, NULL);
	else if (!start->time || end->time < start->time)
		link_note(NOTE_BAD_TIMES, 1, NULL);
	else
		send_marker(start, MARKER_SLICE, end->time, end->tid);
	if (other != half)
		free(other);
	free(half);
}

static void take_marker(const struct clocks *c, const CUpti_ActivityMarker2 *a)
{
	const char *name = a->name ? a->name : "";
	size_t bytes = strlen(name) + 1;
	struct half_range *half = malloc(sizeof(*half) + bytes);

	if (!half) {
		link_note(NOTE_DROPPED, 1, NULL);
		return;
	}
	*half = (struct half_range){ a->id, a->timestamp ? convert(c, a->timestamp) : 0,
				     a->objectId.pt.threadId,
				     a->flags & CUPTI_ACTIVITY_FLAG_MARKER_END };
	memcpy(half->name, name, bytes);
	if (a->flags & (CUPTI_ACTIVITY_FLAG_MARKER_START | CUPTI_ACTIVITY_FLAG_MARKER_END)) {
		join_halves(half);
		return;
	}
	send_marker(half, MARKER_INSTANT, half->time, half->tid);
	free(half);
}

void activity_finish(void)
{
	for (struct half_range *half; (half = id_table_pop(&ranges)); free(half)) {
		if (!half->is_end)
			send_marker(half, MARKER_SLICE, link_now(), half->tid);
	}
}

static bool is_call(const CUpti_Activity *a)
{
	return a->kind == CUPTI_ACTIVITY_KIND_RUNTIME || a->kind == CUPTI_ACTIVITY_KIND_DRIVER ||
	       a->kind == CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API;
}

/* Each struct is the oldest with the members that are read. Later ones only add to them. */
static void take_record(const struct clocks *c, const CUpti_Activity *a)
{
	if (a->kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER)
		take_um(c, (const void *)a);
	else if (a->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		take_kernel(c, (const void *)a);
	else if (a->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
		TAKE_COPY(c, (const CUpti_ActivityMemcpy5 *)a);
	else if (a->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
		TAKE_COPY(c, (const CUpti_ActivityMemcpyPtoP4 *)a);
	else if (a->kind == CUPTI_ACTIVITY_KIND_MEMORY2)
		take_memory(c, (const void *)a);
	else if (a->kind == CUPTI_ACTIVITY_KIND_MARKER)
		take_marker(c, (const void *)a);
	else if (is_call(a))
		take_call(c, (const void *)a);
	else if (a->kind == CUPTI_ACTIVITY_KIND_MEMSET)
		take_memset(c, (const void *)a);
	else if (a->kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION)
		take_sync(c, (const void *)a);
	else if (a->kind == CUPTI_ACTIVITY_KIND_DEVICE)
		take_device((const void *)a);
}

/* Returns the correlation id of a record that a launch makes, or 0. */
static uint32_t launch_of(const CUpti_Activity *a)
{
	if (a->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		return ((const CUpti_ActivityKernel8 *)a)->correlationId;
	return is_call(a) ? ((const CUpti_ActivityAPI *)a)->correlationId : 0;
}

void activity_count_drops(CUcontext context, uint32_t stream)
{
	static _Atomic uint64_t last_asked;
	uint64_t now = link_now(), before = atomic_exchange(&last_asked, now);
	size_t dropped = 0;

	if (!cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) && dropped)
		link_send(&(struct client_record){
			.type = CLIENT_NOTE,
			.value_count = VALUE_COUNT(struct note_values),
			.time = now,
			.note = { NOTE_DROPPED, dropped, now > before ? now - before : 0 } });
}

static void take_records(uint8_t *buffer, size_t used)
{
	struct clocks c = { .realtime = clock_ns(CLOCK_REALTIME) };
	CUpti_Activity *record = NULL;
	uint32_t last_launch = 0;
	CUptiResult result;

	c.from_realtime = link_now() - c.realtime;
	c.from_raw = link_offset_from_raw();
	while (!(result = cupti.cuptiActivityGetNextRecord(buffer, used, &record))) {
		take_record(&c, record);
		last_launch = MAX(last_launch, launch_of(record));
	}
	takeover_note_buffer(last_launch);
	if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) {
		link_note(NOTE_DROPPED, 1, NULL);
		cupti_complain("the rest of a buffer is missing", result);
	}
}

void activity_take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
			  size_t used)
{
	(void)size;
	if (link_is_up()) {
		if (used)
			take_records(buffer, used);
		activity_count_drops(context, stream);
	}
	buffers_take_back(buffer);
}
