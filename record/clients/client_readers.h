/* The client readers, as the main thread sees them. They cost nothing until a client knocks. */
#pragma once

#include "record/clients/client_reader.h"

struct client_readers_options {
	struct sockets *sockets;
	const struct record_clock *clock;
	struct sink_options sink;      /* the size is filled in */
	const struct request *request; /* with nothing left to obey: @sink has their output */
	uint64_t earliest;
	size_t cpus;
	bool notes_hits;
	int stop_fd, notify_fd; /* the perf readers' */
};

/* All zeros is one that has not started. */
struct client_readers {
	struct client_reader *readers;
	size_t count;
};

/* If no thread can start, it warns, and clients find nobody there. */
void client_readers_start(struct client_readers *in, const struct client_readers_options *options);

bool client_readers_has_acked(const struct client_readers *in);

/* Records from before this time have their place in the output, but for those of a GPU. */
uint64_t client_readers_watermark(const struct client_readers *in);

/* Once the stop descriptor is readable: whether everything has been written. */
bool client_readers_is_done(const struct client_readers *in);

/* Only once it is done. The caller frees the problems. */
struct client_totals client_readers_totals(const struct client_readers *in);

/* Waits for the readers, which must have been told to stop. */
void client_readers_close(struct client_readers *in);
