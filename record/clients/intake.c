#include "record/clients/intake.h"

#define CPUS_PER_READER 16
#define MAX_READERS 16
#define SINK_BYTES (4 * MIB)
#define MAX_HITS 500000

void intake_start(struct intake *in, const struct intake_options *o)
{
	size_t wanted = MIN(1 + (o->cpus - 1) / CPUS_PER_READER, MAX_READERS);
	struct sink_options sink = o->sink;
	int rc = 0;

	sink.bytes = SINK_BYTES;
	sink.node = -1;
	in->readers = xcalloc(wanted, sizeof(*in->readers));
	for (; in->count < wanted; in->count++) {
		struct client_reader *r = &in->readers[in->count];

		r->door = o->door;
		r->orders = o->orders;
		r->obeyed = o->orders->serial;
		r->stop_fd = o->stop_fd;
		r->notify_fd = o->notify_fd;
		r->desk = (struct desk){ .clock = o->clock,
					 .earliest = o->earliest,
					 .index = in->count,
					 .sink = sink_open(&sink),
					 .hits.limit = o->notes_hits ? MAX_HITS / wanted : 0 };
		rc = pthread_create(&r->thread, NULL, client_reader_main, r);
		if (rc) {
			sink_close(r->desk.sink);
			break;
		}
	}
	if (!in->count)
		warning("cannot start a thread for allocations and markers, so none are recorded: "
			"%s. Raise `ulimit -u`.",
			strerror(rc));
}

bool intake_has_obeyed(const struct intake *in)
{
	for (size_t i = 0; i < in->count; i++) {
		if (in->readers[i].obeyed != in->readers[i].orders->serial)
			return false;
	}
	return true;
}

uint64_t intake_watermark(const struct intake *in)
{
	uint64_t least = UINT64_MAX;

	for (size_t i = 0; i < in->count; i++) {
		uint64_t own = in->readers[i].watermark;

		least = MIN(least, own);
	}
	return least;
}

bool intake_is_done(const struct intake *in)
{
	for (size_t i = 0; i < in->count; i++) {
		if (!atomic_load(&in->readers[i].done))
			return false;
	}
	return true;
}

struct desk_totals intake_totals(const struct intake *in)
{
	struct desk_totals sum = { 0 };

	for (size_t i = 0; i < in->count; i++)
		desk_totals_add(&sum, &in->readers[i].desk.totals);
	return sum;
}

void intake_close(struct intake *in)
{
	for (size_t i = 0; i < in->count; i++) {
		pthread_join(in->readers[i].thread, NULL);
		sink_close(in->readers[i].desk.sink);
		desk_close(&in->readers[i].desk);
		hit_set_free(&in->readers[i].reported_hits);
	}
	free(in->readers);
	*in = (struct intake){ 0 };
}
