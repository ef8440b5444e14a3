/*
 * A thread that drains clients' rings into its own sink. It is not one of the perf readers, so no
 * flood can cost a sample; and it is neither pinned nor real-time, so it runs on an idle CPU, and
 * clients, which can wait for it, get no hold on a real-time thread.
 */
#pragma once

#include <pthread.h>

#include "record/clients/accounts.h"
#include "record/clients/sockets.h"
#include "record/request.h"

struct client;

struct client_reader {
	/* Set by the main thread before the start; from then on the reader's. */
	struct sockets *sockets;
	struct accounts accounts;
	const struct request *request;
	int stop_fd, notify_fd;

	pthread_t thread;
	ARRAY(struct client *) clients;
	struct account *lines, *traced; /* opened at first need */
	struct map processes;		/* by tid, for trace_marker */

	/* As in struct reader. */
	struct hit_set reported_hits;
	_Atomic uint32_t acked;
	_Atomic uint64_t watermark;
	atomic_bool done; /* then the main thread may read every field */
};

/* A thread's start routine. Whichever reader takes a ring from the door keeps it. */
void *client_reader_main(void *reader);
