/* What one part of a recording passes on to the next, so that the next can be read alone. */
#pragma once

#include "base/message.h"
#include "events/sideband.h"
#include "format/client.h"

struct carry_taker {
	void *context;
	/* A name or mapping that held when the next part began. These come first. */
	void (*state)(void *context, const struct sideband *record);
	/* What happened after that, but still went to the earlier part. */
	void (*change)(void *context, const struct sideband *record, uint64_t time);
	/* A live block, an open slice, or a later call of an allocator. */
	void (*client)(void *context, const struct client_record *record);
};

/* Reads the finished part in @fd. The next began at @time. */
typedef int carry_fn(int fd, uint64_t time, const struct carry_taker *taker, struct error *err);
