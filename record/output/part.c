#include "record/output/part.h"

#include "base/units.h"
#include "record/session/main_loop.h"

#define META_INTERVAL_NS (60 * NS_PER_S)

struct part *part_open(const char *path, struct error *err)
{
	struct part *p = xcalloc(1, sizeof(*p));

	if (path ? destination_open(&p->destination, path, err)
		 : destination_open_memory(&p->destination, err)) {
		free(p);
		return NULL;
	}
	p->output = output_open(&p->destination);
	return p;
}

void part_begin(struct session *s, struct part *p, uint32_t number)
{
	p->meta = s->setup.meta;
	p->meta.part = number;
	if (number > 1) {
		p->meta.start = record_clock_pair(&s->setup.clock);
		p->cpu_from = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	}
	meta_writer_open(&p->meta_writer, s->own_sink, p->output, s->setup.layouts,
			 p->meta.events.len);
	part_put_status(s, p, 0);
}

int part_close(struct part *p)
{
	int rc;

	if (!p)
		return 0;
	meta_writer_close(&p->meta_writer);
	output_close(p->output);
	rc = destination_close(&p->destination);
	schema_free(status_schema, &p->status);
	hit_set_free(&p->carried_hits);
	free(p);
	return rc;
}

int part_check(const struct session *s, const struct part *p, struct error *err)
{
	if (s->abandoned)
		return fail(err,
			    "gave up waiting for '%s' to take the rest of the recording. What it "
			    "took is readable.",
			    p->destination.path);
	if (output_error(p->output))
		return destination_explain(&p->destination, output_error(p->output), err);
	return 0;
}

/* io_uring's workers are threads of this process, so their time is in its CPU time. */
static int put_status(struct part *p)
{
	p->status.recorder_cpu_ns =
		(p->cpu_until ? p->cpu_until : clock_ns(CLOCK_PROCESS_CPUTIME_ID)) - p->cpu_from;
	return meta_writer_put_status(&p->meta_writer, &p->status);
}

void part_put_status(struct session *s, struct part *p, uint64_t watermark)
{
	p->status.now = record_clock_pair(&s->setup.clock);
	p->status.watermark = watermark;
	/* The metadata goes first, again with the next status, and then once a minute. */
	if (p->status.now.time >= p->meta_due && !meta_writer_put_meta(&p->meta_writer, &p->meta) &&
	    p->meta_writer.meta_sequence > 1)
		p->meta_due = p->status.now.time + META_INTERVAL_NS;
	put_status(p);
}

bool part_flush_snapshot(struct session *s, struct part *p)
{
	while (meta_writer_flush_snapshot(&p->meta_writer)) {
		if (!wait_for_output(s))
			return false;
	}
	return true;
}

/* A reader learns that its writes are done only when it wakes. */
void part_wait(struct session *s, struct part *p)
{
	for (unsigned int waits = 1;
	     !output_is_idle(p->output) && !output_error(p->output) && wait_for_output(s);
	     waits++) {
		if (!s->stopping && waits % 4 == 0)
			capture_wake(&s->capture);
	}
}

static void put_last_status(struct session *s, struct part *p)
{
	while (put_status(p) && wait_for_output(s))
		;
	part_wait(s, p);
}

static void describe_ending(struct session *s, struct status *status)
{
	uint64_t end = 0;
	struct cpumask late;

	for (size_t i = 0; i < s->capture.reader_count; i++) {
		struct reader_report *report = &s->capture.readers[i].report;

		end = MAX(end, report->ended_at);
		*array_push(&status->readers) = report->status;
		report->status.affinity = NULL;
	}
	status->now = record_clock_pair(&s->setup.clock);
	status->now.monotonic_raw_ns -= status->now.time - end;
	status->now.realtime_ns -= status->now.time - end;
	status->watermark = status->now.time = end;
	status->finished = true;
	status->max_sample_rate = machine_max_sample_rate();
	cpumask_read(&late, "/sys/devices/system/cpu/online");
	cpumask_subtract(&late, &s->setup.topology.online);
	if (cpumask_count(&late))
		status->unwatched_cpus = cpumask_format(&late);
}

void part_finish(struct session *s, struct part *p)
{
	describe_ending(s, &p->status);
	while ((disabled_write(&s->disabled, &p->meta_writer, p->status.now.time) ||
		meta_writer_put_meta(&p->meta_writer, &p->meta)) &&
	       wait_for_output(s))
		;
	put_last_status(s, p);
}

struct naming {
	struct session *s;
	struct part *p;
	unsigned int signals; /* as it began */
};

/* After the last part's end, a signal means "skip this". Before, it ends the recording. */
static bool keep_naming(const struct naming *n)
{
	main_loop_wait(n->s, 0);
	commands_serve(n->s, 0);
	return (n->p != n->s->part || n->s->signals == n->signals) && !n->s->abandoned &&
	       !output_error(n->p->output);
}

static bool put_symbols(void *naming, const struct symbol_block *block)
{
	const struct naming *n = naming;

	while (meta_writer_put_symbols(&n->p->meta_writer, block) && wait_for_output(n->s))
		;
	return keep_naming(n);
}

static void charge(struct session *s, struct hit_set *hits)
{
	code_map_charge(&s->code, hits);
	hit_set_free(hits);
	*hits = (struct hit_set){ 0 };
}

void part_store_names(struct session *s, struct part *p)
{
	struct naming n = { s, p, s->signals };
	struct hit_code code;
	bool more = true;

	if (!session_stores_names(s))
		return;
	for (size_t i = 0; i < s->capture.reader_count; i++)
		charge(s, &s->capture.readers[i].report.hits);
	for (size_t i = 0; clients_hits(s->clients, i); i++)
		charge(s, clients_hits(s->clients, i));
	charge(s, &p->carried_hits);
	for (size_t i = 0; more && code_map_take(&s->code, i, &code); i++) {
		code.with_globals = p->meta.names_objects;
		if (code.offsets.len && p == s->part)
			progress("storing names (Ctrl-C skips this): %s", basename(code.path));
		more = !code.offsets.len ||
		       (keep_naming(&n) &&
			s->options->name_code(s->options->namer, &code, put_symbols, &n));
		array_free(&code.offsets);
	}
	progress_clear();
	if (!more && s->signals != n.signals)
		notice("stopped storing names. The rest are found for as long as the binaries are "
		       "unchanged.");
	put_last_status(s, p);
}
