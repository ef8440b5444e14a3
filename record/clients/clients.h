/*
 * The recorder's side of the clients, as the main thread uses it. A client is anything that sends
 * records of its own: the allocation hooks, markers, CUPTI or NVML. No thread runs for the clients
 * until the first of them sends a message.
 */
#pragma once

#include <poll.h>

#include "record/clients/client_reader.h"
#include "record/target/environment.h"

/* clients_stop(), clients_join() and clients_close() accept NULL. */
struct clients;

/* Call this before the command is forked. Stop, join and close @clients even after a failure. */
int clients_open(struct clients **clients, const struct client_options *options, bool has_command,
		 clockid_t clock, struct error *err);

/* The forked command calls this just before its exec. It returns 0 or an errno. */
int clients_prepare_command(void *clients);

/* The recorder calls this once it has forked the command, or knows that there is none. */
void clients_forked(struct clients *c);

/* Lets clients in from now on. Call it when the capture is running, before the command starts. */
void clients_begin(struct clients *c, const struct client_reader_options *options);

/* The main loop polls these @fds, and calls clients_serve() with them when poll() returns. */
void clients_poll_fds(const struct clients *c, struct pollfd fds[SOCKET_COUNT]);
void clients_serve(struct clients *c, const struct pollfd fds[SOCKET_COUNT]);

/* Returns whether every client reader has acknowledged the present request. */
bool clients_have_acked(const struct clients *c);

/* Records from before the time returned have their place in the output, except those of a GPU. */
uint64_t clients_watermark(const struct clients *c);

/* Call this just before the readers are asked to stop. Later clients find nobody listening. */
void clients_stop(struct clients *c);

/* Returns whether the readers, having been asked to stop, have written everything. */
bool clients_are_done(const struct clients *c);

/* Call this only when the clients are done. The caller frees the list of problems. */
struct client_totals clients_totals(const struct clients *c);

/* Waits for the readers, which must have been asked to stop, and closes the sockets. */
void clients_join(struct clients *c);

/* Also removes the tracefs instance, so call it after the command has ended. */
void clients_close(struct clients *c);
