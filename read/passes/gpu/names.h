/* These functions say what a CUDA record is. A number that has no name gives "unknown". */
#pragma once

#include "format/client.h"

const char *um_kind_name(uint64_t kind);
const char *um_cause_name(uint64_t cause);
const char *um_access_name(uint64_t access);
const char *um_remote_cause_name(uint64_t cause);
const char *copy_kind_name(uint64_t kind);
const char *copy_label(uint64_t kind); /* such as "copy htod" */
const char *advice_name(uint64_t advice);
const char *gpu_memory_name(uint64_t kind);
const char *sync_kind_name(uint64_t kind);

/* Returns how much of a CUDA call's name comes before the runtime's suffix, such as _v7000. */
size_t cuda_call_name_len(const char *name);

/* Names the member of struct gpu_counter_values at @index, which starts at 1. */
#define GPU_COUNTERS VALUE_COUNT(struct gpu_counter_values)
const char *gpu_counter_name(size_t index);

/* Names the kind of a record, such as "cpu_fault", "htod", "kernel", "copy" or "prefetch". */
const char *gpu_record_name(const struct client_record *r);

static inline bool client_is_gpu_record(const struct client_record *r)
{
	return r->type >= CLIENT_UM && r->type <= CLIENT_GPU_DEVICE;
}

/* Work is what a stream runs. The values of such a record begin with a struct work_values. */
static inline bool client_is_gpu_work(const struct client_record *r)
{
	return r->type == CLIENT_KERNEL || r->type == CLIENT_COPY || r->type == CLIENT_MEMSET;
}

static inline bool um_is_fault(const struct um_values *um)
{
	return um->kind == UM_CPU_FAULT || um->kind == UM_GPU_FAULT;
}

static inline bool um_is_migration(const struct um_values *um)
{
	return um->kind == UM_HTOD || um->kind == UM_DTOH || um->kind == UM_DTOD;
}

/* Returns true if a fault caused this migration, or if its cause is unknown. */
static inline bool um_is_for_fault(const struct um_values *um)
{
	return um->flags == CAUSE_UNKNOWN || um->flags == CAUSE_DEMAND ||
	       um->flags == CAUSE_DRIVER_PREFETCH;
}

/* Returns the processor that a fault is on, or that a migration goes to. */
static inline uint32_t um_processor(const struct um_values *um)
{
	if (um->kind == UM_CPU_FAULT || um->kind == UM_DTOH)
		return DEVICE_CPU;
	return um->kind == UM_GPU_FAULT ? um->from : um->to;
}

/* Returns the processor that a migration or a remote map comes from. */
static inline uint32_t um_source(const struct um_values *um)
{
	return um->kind == UM_HTOD ? DEVICE_CPU : um->from;
}
