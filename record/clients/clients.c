#include "record/clients/clients.h"

#include <errno.h>
#include <fcntl.h>

#include "events/configure.h"
#include "record/clients/gpu_counters.h"
#include "record/clients/sources/allowance.h"

#define CPUS_PER_READER 16
#define MAX_READERS 16
#define SINK_BYTES (4 * MIB)

struct clients {
	struct sockets sockets;
	struct environment environment;
	struct trace_marker trace_marker;
	struct gpu_counters gpu_counters;
	bool wants_gpu_counters;
	bool awaits_first; /* The main thread watches the sockets until the readers start. */
	struct client_reader_options options;
	struct client_reader readers[MAX_READERS];
	size_t count;
};

int clients_open(struct clients **clients, const struct client_options *o, bool has_command,
		 clockid_t clock, struct error *err)
{
	struct clients *c = *clients = xcalloc(1, sizeof(*c));
	const char *hooks = o->alloc ? "--alloc" : o->cuda ? "--cuda" : NULL;

	c->sockets = SOCKETS_CLOSED;
	c->wants_gpu_counters = o->gpu_counters;
	if (o->trace_marker && trace_marker_open(&c->trace_marker, has_command, err))
		return -1;
	if (!has_command && hooks)
		warning("the hooks of %s cannot load into a process that is already running, so "
			"only its samples are recorded. Start it under umrec: umrec record %s -- "
			"COMMAND",
			hooks, hooks);
	if ((has_command || o->gpu_counters) &&
	    sockets_open(&c->sockets, clock == CLOCK_PERF ? CLOCK_MONOTONIC_RAW : clock))
		return fail(err, "cannot open a socket for markers: %s. Check `ulimit -n`.",
			    strerror(errno));
	return has_command ? environment_make(&c->environment, o, &c->sockets.address, err) : 0;
}

int clients_prepare_command(void *clients)
{
	struct clients *c = clients;

	array_for_each (setting, &c->environment.settings)
		putenv(*setting);
	fcntl(c->sockets.command_fd, F_SETFD, 0);
	return trace_marker_redirect(&c->trace_marker);
}

void clients_forked(struct clients *c)
{
	sockets_forked(&c->sockets);
}

static void start_readers(struct clients *c)
{
	struct client_reader_options *o = &c->options;
	size_t wanted = MIN(1 + (o->cpus - 1) / CPUS_PER_READER, MAX_READERS);
	uint64_t budget = allowance_of_recording(wanted);
	int rc = 0;

	c->awaits_first = false;
	o->sink.output = o->request->output;
	o->sink.bytes = SINK_BYTES;
	o->sink.node = -1;
	for (; c->count < wanted; c->count++) {
		struct client_reader *r = &c->readers[c->count];

		r->options = o;
		r->sources.ring_budget = budget / wanted;
		r->sockets = &c->sockets;
		r->trace_marker = !c->count && c->trace_marker.path ? &c->trace_marker : NULL;
		r->acked = o->request->serial;
		r->accounts = (struct accounts){ .clock = o->clock,
						 .earliest = o->earliest,
						 .index = c->count,
						 .sink = sink_open(&o->sink),
						 .hits.queue = o->hits };
		rc = pthread_create(&r->thread, NULL, client_reader_main, r);
		if (rc) {
			sink_close(r->accounts.sink);
			break;
		}
	}
	if (!c->count)
		warning("cannot start a thread for allocations and markers, so none are recorded: "
			"%s. Raise `ulimit -u`.",
			strerror(rc));
}

void clients_begin(struct clients *c, const struct client_reader_options *options)
{
	c->options = *options;
	c->awaits_first = true;
	if (c->trace_marker.path)
		start_readers(c);
	if (c->wants_gpu_counters)
		gpu_counters_start(&c->gpu_counters, &c->sockets.address);
}

void clients_poll_fds(const struct clients *c, struct pollfd fds[SOCKET_COUNT])
{
	for (int id = 0; id < SOCKET_COUNT; id++)
		fds[id] = (struct pollfd){ c->awaits_first ? c->sockets.fds[id] : -1, POLLIN, 0 };
}

void clients_serve(struct clients *c, const struct pollfd fds[SOCKET_COUNT])
{
	if (c->awaits_first && (fds[SOCKET_INHERITED].revents || fds[SOCKET_NAMED].revents))
		start_readers(c);
}

void clients_stop(struct clients *c)
{
	struct pollfd fds[SOCKET_COUNT];

	if (!c)
		return;
	gpu_counters_stop(&c->gpu_counters);
	clients_poll_fds(c, fds);
	poll(fds, SOCKET_COUNT, 0);
	clients_serve(c, fds);
	c->awaits_first = false;
}

bool clients_have_acked(const struct clients *c)
{
	for (size_t i = 0; i < c->count; i++) {
		if (c->readers[i].acked != c->options.request->serial)
			return false;
	}
	return true;
}

uint64_t clients_watermark(const struct clients *c)
{
	uint64_t least = UINT64_MAX;

	for (size_t i = 0; i < c->count; i++) {
		uint64_t own = c->readers[i].watermark;

		least = MIN(least, own);
	}
	return least;
}

bool clients_are_done(const struct clients *c)
{
	for (size_t i = 0; i < c->count; i++) {
		if (!atomic_load(&c->readers[i].done))
			return false;
	}
	return true;
}

struct client_totals clients_totals(const struct clients *c)
{
	struct client_totals sum = { .injects_cuda = c->environment.injects_cuda };

	for (size_t i = 0; i < c->count; i++)
		client_totals_add(&sum, &c->readers[i].accounts.totals);
	return sum;
}

void clients_join(struct clients *c)
{
	if (!c)
		return;
	while (c->count) {
		struct client_reader *r = &c->readers[--c->count];

		pthread_join(r->thread, NULL);
		sink_close(r->accounts.sink);
		accounts_close(&r->accounts);
	}
	sockets_close(&c->sockets);
}

void clients_close(struct clients *c)
{
	if (!c)
		return;
	clients_join(c);
	names_free(&c->environment.settings);
	trace_marker_close(&c->trace_marker);
	free(c);
}
