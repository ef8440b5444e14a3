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
	bool frozen;		/* records have been coded, so no event can be added */
	uint64_t refused;	/* events that came too late, or were too many */
	size_t path_bytes;	/* of the build ids, and the bytes of the formats */
	size_t refused_formats; /* that there was no room for */
	uint64_t aux_bytes;	/* of hardware traces, which are skipped */
	bool has_nodes;
};

/* Reads the attributes and features that a file's header points to. False if any is unreadable. */
bool catalog_read_header(struct catalog *c, int fd, const struct perf_header *header);

/* Takes a record that the perf tool wrote itself, as opposed to one of the kernel's. */
void catalog_take(struct catalog *c, const struct perf_event_header *record);

/* Takes the formats of the tracepoints from tracing data that came among the records. */
void catalog_take_tracing(struct catalog *c, const uint8_t *data, size_t len);

/* Names the events that the file has not named. Until this call, their names are NULL. */
void catalog_name_events(struct catalog *c);

void catalog_free(struct catalog *c);
