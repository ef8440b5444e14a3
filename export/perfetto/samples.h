/* Samples and their stacks. Each event is a sequence, which Perfetto reads as a perf session. */
#pragma once

#include "export/perfetto/sequence.h"
#include "export/perfetto/trace.h"

/* Set @trace and zero the rest. */
struct samples {
	struct trace *trace;
	struct map sessions; /* by event */
	ARRAY(uint64_t) key, frames;
};

/* Writes a sample, whose thread trace->resolver has entered. */
void samples_put(struct samples *s, const struct item *sample);
void samples_free(struct samples *s);
