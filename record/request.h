/*
 * What the main thread asks of the threads that drain. It changes one member while all of them have
 * obeyed, and then the serial. Each thread answers with that serial.
 */
#pragma once

#include <stdatomic.h>

#include "events/event.h"
#include "writer/output.h"

struct request {
	_Atomic uint32_t serial;
	atomic_bool stop; /* needs no serial */
	struct output *output;
	struct event_set enabled; /* a change only adds events, or only takes some away */
};
