#include "record/clients/client_readers.h"

#define CPUS_PER_READER 16
#define MAX_READERS 16
#define SINK_BYTES (4 * MIB)
#define MAX_HITS 500000

void client_readers_start(struct client_readers *in, const struct client_readers_options *o)
{
	size_t wanted = MIN(1 + (o->cpus - 1) / CPUS_PER_READER, MAX_READERS);
	struct sink_options sink = o->sink;
	int rc = 0;

	sink.bytes = SINK_BYTES;
	sink.node = -1;
	in->readers = xcalloc(wanted, sizeof(*in->readers));
	for (; in->count < wanted; in->count++) {
		struct client_reader *r = &in->readers[in->count];

		r->sockets = o->sockets;
		r->request = o->request;
		r->acked = o->request->serial;
		r->stop_fd = o->stop_fd;
		r->notify_fd = o->notify_fd;
		r->accounts =
			(struct accounts){ .clock = o->clock,
					   .earliest = o->earliest,
					   .index = in->count,
					   .sink = sink_open(&sink),
					   .hits.limit = o->notes_hits ? MAX_HITS / wanted : 0 };
		rc = pthread_create(&r->thread, NULL, client_reader_main, r);
		if (rc) {
			sink_close(r->accounts.sink);
			break;
		}
	}
	if (!in->count)
		warning("cannot start a thread for allocations and markers, so none are recorded: "
			"%s. Raise `ulimit -u`.",
			strerror(rc));
}

bool client_readers_has_acked(const struct client_readers *in)
{
	for (size_t i = 0; i < in->count; i++) {
		if (in->readers[i].acked != in->readers[i].request->serial)
			return false;
	}
	return true;
}

uint64_t client_readers_watermark(const struct client_readers *in)
{
	uint64_t least = UINT64_MAX;

	for (size_t i = 0; i < in->count; i++) {
		uint64_t own = in->readers[i].watermark;

		least = MIN(least, own);
	}
	return least;
}

bool client_readers_is_done(const struct client_readers *in)
{
	for (size_t i = 0; i < in->count; i++) {
		if (!atomic_load(&in->readers[i].done))
			return false;
	}
	return true;
}

struct client_totals client_readers_totals(const struct client_readers *in)
{
	struct client_totals sum = { 0 };

	for (size_t i = 0; i < in->count; i++)
		client_totals_add(&sum, &in->readers[i].accounts.totals);
	return sum;
}

void client_readers_close(struct client_readers *in)
{
	for (size_t i = 0; i < in->count; i++) {
		pthread_join(in->readers[i].thread, NULL);
		sink_close(in->readers[i].accounts.sink);
		accounts_close(&in->readers[i].accounts);
		hit_set_free(&in->readers[i].reported_hits);
	}
	free(in->readers);
	*in = (struct client_readers){ 0 };
}
