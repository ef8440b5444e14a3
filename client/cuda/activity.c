#include "client/cuda/activity.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"
#include "client/core/link.h"
#include "client/cuda/calls.h"
#include "client/cuda/table.h"

/* CUPTI takes one for each thread. It holds 10,000 unified-memory records. */
#define BUFFER_BYTES (1UL << 20)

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

static struct id_table ranges = { PTHREAD_MUTEX_INITIALIZER }, lent = { PTHREAD_MUTEX_INITIALIZER };

uint64_t activity_clock(void)
{
	return clock_ns(CLOCK_MONOTONIC_RAW);
}

/* Past the program's mmap() and with no fault, so that the buffers are not in the recording. */
void activity_lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
	long memory = syscall(SYS_mmap, NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0L);

	*buffer = memory == -1 ? NULL : (uint8_t *)memory;
	*size = *buffer ? BUFFER_BYTES : 0;
	*most_records = 0;
	if (*buffer)
		id_table_add(&lent, memory);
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
	struct client_record r = {
		.type = CLIENT_UM,
		.value_count = VALUE_COUNT(r.um),
		.um = { kind, 0, a->address, a->value, a->flags, a->srcId, a->dstId },
	};

	if (set_times(c, &r, &r.um.duration, a->start, lasts ? a->end : a->start))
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
			    .block = { a->blockX, a->blockY, a->blockZ } },
	};

	if (set_times(c, &r, &r.kernel.duration, a->start, a->end))
		link_send_text(&r, a->name);
}

/* Copies between two GPUs have a struct of their own, with the same members. */
#define TAKE_COPY(c, a)                                                                            \
	take_copy(c, (a)->start, (a)->end,                                                         \
		  (struct copy_values){ 0, (a)->deviceId, (a)->contextId, (a)->streamId,           \
					(a)->correlationId, (a)->bytes, (a)->copyKind,             \
					(a)->srcKind, (a)->dstKind })

static void take_copy(const struct clocks *c, uint64_t start, uint64_t end, struct copy_values copy)
{
	struct client_record r = { .type = CLIENT_COPY,
				   .value_count = VALUE_COUNT(copy),
				   .copy = copy };

	if (set_times(c, &r, &r.copy.duration, start, end))
		link_send(&r);
}

/* For managed memory that no call that we saw has made, such as a __managed__ variable. */
static void take_memory(const struct clocks *c, const CUpti_ActivityMemory3 *a)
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

	if (!is_static &&
	    (a->memoryKind != CUPTI_ACTIVITY_MEMORY_KIND_MANAGED || calls_saw(a->correlationId)))
		return;
	if (set_times(c, &r, &r.alloc.duration, a->timestamp, a->timestamp))
		link_send_text(&r, is_static && !frees ? a->name : NULL);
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
	CUptiResult result;

	c.from_realtime = link_now() - c.realtime;
	c.from_raw = link_offset_from_raw();
	while (!(result = cupti.cuptiActivityGetNextRecord(buffer, used, &record)))
		take_record(&c, record);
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
	/* A program that used CUPTI before us may have had buffers out. */
	if (id_table_remove(&lent, (uintptr_t)buffer))
		syscall(SYS_munmap, buffer, BUFFER_BYTES);
}
