/* What a perf.data file says about itself, gathered from its header or from records in a pipe. */
#pragma once

#include "base/map.h"
#include "format/meta.h"
#include "read/file/limits.h"
#include "read/file/perfdata/layout.h"

/* Set @limits and zero the rest. */
struct catalog {
	struct limits *limits;
	struct meta meta;
	struct map events_by_id, cpus_by_id, cpus_by_ring; /* each holds a number plus one */
	bool frozen;	   /* records have been coded, so no event can be added */
	uint64_t refused;  /* events that came too late, or were too many */
	size_t path_bytes; /* of the build ids */
	bool has_nodes;
};

/* Reads the attributes and features that a file's header points to. False if any is unreadable. */
bool catalog_read_header(struct catalog *c, int fd, const struct perf_header *header);

/* Takes a record that the perf tool wrote itself, as opposed to one of the kernel's. */
void catalog_take(struct catalog *c, const struct perf_event_header *record);

void catalog_free(struct catalog *c);
