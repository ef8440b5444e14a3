/* The tracing data of perf.data files: a container that holds the formats of their tracepoints. */
#pragma once

#include "base/buffer.h"
#include "events/event.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"

/*
 * Gives each tracepoint among @events its format from @data, and names it if it has no name. It
 * spends @budget, in bytes, on those formats. Returns how many formats did not fit.
 */
size_t tracing_data_read(const uint8_t *data, size_t len, struct event_list *events,
			 size_t *budget);

/* Appends the tracing data that describes the tracepoints among @events. All must have a format. */
void tracing_data_write(struct buffer *out, const struct event_list *events, uint32_t page_bytes);
