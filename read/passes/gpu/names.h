/* CUDA's numbers in words. Each gives "unknown" for a number that it does not know. */
#pragma once

#include "format/client.h"

const char *um_kind_name(uint64_t kind);
const char *um_cause_name(uint64_t cause);
const char *um_access_name(uint64_t access);
const char *um_remote_cause_name(uint64_t cause);
const char *copy_kind_name(uint64_t kind);
const char *advice_name(uint64_t advice);

/* The member of struct gpu_counter_values at @index, from 1. */
#define GPU_COUNTERS VALUE_COUNT(struct gpu_counter_values)
const char *gpu_counter_name(size_t index);

/* What a record is: "cpu_fault", "htod", "kernel", "copy", "prefetch", "advise" or "counters". */
const char *gpu_record_name(const struct client_record *r);

static inline bool client_is_gpu_record(const struct client_record *r)
{
	return r->type >= CLIENT_UM && r->type <= CLIENT_UM_DRIVER;
}
