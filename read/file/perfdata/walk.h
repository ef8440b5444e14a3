/* Steps through the records of a perf.data stream, unwrapping the compressed ones. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "read/file/limits.h"

/* @record is 8-byte aligned, and followed by zeros up to the next multiple of 8. */
typedef void perf_record_fn(void *context, struct perf_event_header *record);

/*
 * Reads @fd from @offset to @end. These files have no checksums and no way to find the next record
 * after a bad one, so it stops there, as it does at any of @limits. Returns the bytes not read,
 * counting any that the file lacks.
 */
uint64_t perf_data_walk(int fd, uint64_t offset, uint64_t end, struct limits *limits,
			perf_record_fn *take, void *context);
