/* The client readers, as the main thread sees them. They cost nothing until a client knocks. */
#pragma once

#include "record/clients/client_reader.h"

struct intake_options {
	struct door *door;
	const struct record_clock *clock;
	struct sink_options sink;    /* the size is filled in */
	const struct orders *orders; /* with nothing left to obey: @sink has their output */
	uint64_t earliest;
	size_t cpus;
	bool notes_hits;
	int stop_fd, notify_fd; /* the perf readers' */
};

/* All zeros is one that has not started. */
struct intake {
	struct client_reader *readers;
	size_t count;
};

/* If no thread can start, it warns, and clients find nobody there. */
void intake_start(struct intake *in, const struct intake_options *options);

bool intake_has_obeyed(const struct intake *in);

/* Records from before this time have their place in the output, but for those of a GPU. */
uint64_t intake_watermark(const struct intake *in);

/* Once the stop descriptor is readable: whether everything has been written. */
bool intake_is_done(const struct intake *in);

/* Only once it is done. The caller frees the problems. */
struct desk_totals intake_totals(const struct intake *in);

/* Waits for the readers, which must have been told to stop. */
void intake_close(struct intake *in);
