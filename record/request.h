/*
 * The main thread's request to the readers. The main thread changes one member, at a time when
 * every reader has acknowledged the last request, and then raises the serial. A reader
 * acknowledges by storing that serial.
 */
#pragma once

#include <stdatomic.h>

#include "events/event.h"
#include "writer/output.h"

struct request {
	_Atomic uint32_t serial;
	atomic_bool stop; /* takes effect without a new serial */
	struct output *output;
	struct event_set enabled; /* one request either adds events or removes some, never both */
};
