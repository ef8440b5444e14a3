/*
 * A client reader is a thread that drains sources into a sink of its own. It is separate from the
 * readers of the perf rings, so that no flood can cost a sample. It is neither pinned nor
 * real-time, so it runs on an idle CPU, and no client can keep a real-time thread busy.
 */
#pragma once

#include <pthread.h>

#include "record/clients/sockets.h"
#include "record/clients/sources/trace_marker.h"
#include "record/request.h"

struct client_reader_options {
	const struct record_clock *clock;
	struct sink_options sink; /* Its size and its output are filled in when a reader starts. */
	const struct request *request;
	uint64_t earliest; /* The recording starts at this time. */
	size_t cpus;
	struct hit_queue *hits; /* It is NULL if no names are to be stored. */
	int stop_fd, notify_fd; /* The readers of the perf rings use the same two. */
};

struct client_reader {
	/* The main thread sets these before the start. From then on they are the reader's. */
	const struct client_reader_options *options;
	struct sockets *sockets;
	struct trace_marker *trace_marker; /* At most one reader has it. */
	struct accounts accounts;
	struct sources sources;
	pthread_t thread;

	/* The reader writes these for the main thread, as struct reader does. */
	_Atomic uint32_t acked;
	_Atomic uint64_t watermark;
	atomic_bool done; /* Once this is set, the main thread may read every field. */
};

/* This is the thread's start routine. The reader that receives a ring drains it to the end. */
void *client_reader_main(void *reader);
