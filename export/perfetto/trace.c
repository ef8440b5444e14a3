#include "export/perfetto/trace.h"

#include <errno.h>

static void put_clock(struct buffer *out, enum trace_clock id, uint64_t time)
{
	size_t clock = proto_begin(out, SNAPSHOT_CLOCKS);

	proto_number(out, SNAPSHOT_CLOCK_ID, id);
	proto_number(out, SNAPSHOT_CLOCK_TIMESTAMP, time);
	proto_end(out, clock);
}

/* Only BOOTTIME is read alike by all versions, so it stands for the time since the start. */
static void put_clocks(struct trace *t)
{
	size_t packet = trace_begin_packet(t, MAIN_SEQUENCE, 0);
	size_t snapshot = proto_begin(&t->out, PACKET_CLOCK_SNAPSHOT);

	put_clock(&t->out, TRACE_CLOCK_BOOTTIME, 0);
	put_clock(&t->out, TRACE_CLOCK_REALTIME, t->r->meta.start.realtime_ns);
	proto_end(&t->out, snapshot);
	trace_end_packet(t, packet);
}

/* The kernel's version tells Perfetto what the states in a context switch mean. */
static void put_system(struct trace *t)
{
	size_t packet = trace_begin_packet(t, MAIN_SEQUENCE, 0);
	size_t system = proto_begin(&t->out, PACKET_SYSTEM_INFO);
	size_t names = proto_begin(&t->out, SYSTEM_UTSNAME);

	proto_text(&t->out, UTSNAME_SYSNAME, "Linux");
	proto_text(&t->out, UTSNAME_RELEASE, t->r->meta.kernel);
	proto_text(&t->out, UTSNAME_MACHINE, t->r->meta.machine);
	proto_end(&t->out, names);
	proto_end(&t->out, system);
	trace_end_packet(t, packet);
}

void trace_init(struct trace *t, const struct export_job *job)
{
	const struct recording *r = job->analysis->r;
	uint64_t first = MAX(job->filter->times.first, r->meta.start.time);

	*t = (struct trace){
		.r = r,
		.filter = job->filter,
		.window = { first, MAX(first, MIN(job->filter->times.last, r->end_time)) },
		.resolver.analysis = job->analysis,
		.file = job->out,
	};
	put_system(t);
	if (r->meta.start.realtime_ns)
		put_clocks(t);
}

void trace_flush(struct trace *t)
{
	if (!t->write_errno &&
	    (fwrite(t->out.data, 1, t->out.len, t->file) != t->out.len || fflush(t->file)))
		t->write_errno = errno;
	t->out.len = 0;
}

void trace_fini(struct trace *t)
{
	resolver_free(&t->resolver);
	buffer_free(&t->out);
}
