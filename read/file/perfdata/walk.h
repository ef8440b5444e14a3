/* Steps through the records of a perf.data stream, unwrapping the compressed ones. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#include "read/file/limits.h"

struct perf_taker {
	/* The record is 8-byte aligned, and followed by zeros up to the next multiple of 8. */
	void (*record)(void *context, struct perf_event_header *record);
	void (*tracing_data)(void *context, const uint8_t *data, size_t len);
	void *context;
};

/*
 * Reads @fd from @offset to @end. These files have no checksums and no way to find the next record
 * after a bad one, so it stops there, as it does at any of @limits. Returns the bytes not read,
 * counting any that the file lacks.
 */
uint64_t perf_data_walk(int fd, uint64_t offset, uint64_t end, struct limits *limits,
			const struct perf_taker *taker);
