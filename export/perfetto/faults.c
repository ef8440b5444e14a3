#include "export/perfetto/faults.h"

#include "export/perfetto/gpu.h"

#define MAX_BINS 20000
#define SLOW_FAULT_NS 100000

struct meter {
	uint64_t bin_start, bin_end;			     /* of the bin that is being filled */
	uint64_t faults, waited_ns;			     /* in it */
	uint64_t populated_bytes;			     /* so far */
	uint64_t rate_track, wait_track, populated_track;    /* the last two may be 0 */
	uint64_t cause_faults[CAUSES], cause_tracks[CAUSES]; /* only for the whole recording */
};

void faults_init(struct faults *f, struct tracks *tracks)
{
	const struct trace *t = tracks->trace;
	const struct event_list *events = &t->r->meta.events;
	bool has_all = false;

	*f = (struct faults){ .tracks = tracks, .bin_ns = NS_PER_MS };
	while ((t->window.last - t->window.first) / f->bin_ns > MAX_BINS)
		f->bin_ns *= 10;
	for (size_t i = 0; i < events->len; i++) {
		f->counted[i] = t->filter->event_wanted[i] &&
				event_is_software(&events->items[i], PERF_COUNT_SW_PAGE_FAULTS);
		has_all |= f->counted[i];
	}
	/* Minor and major faults beside page-faults are the same faults again. */
	for (size_t i = 0; !has_all && i < events->len; i++)
		f->counted[i] = event_is_fault(&events->items[i]);
}

static uint64_t add_counter(struct faults *f, uint64_t owner, const char *name,
			    enum counter_unit unit)
{
	return tracks_counter(f->tracks, tracks_row(f->tracks, owner, name), unit);
}

static void start_meter(struct faults *f, struct meter *m, uint64_t owner)
{
	const struct recording *r = f->tracks->trace->r;

	m->rate_track = add_counter(f, owner, "faults per second", UNIT_NONE);
	if (r->has_completions)
		m->wait_track = add_counter(f, owner, "threads in a fault", UNIT_NONE);
	if (r->meta.populated) {
		m->populated_track = add_counter(f, owner, "populated bytes", UNIT_BYTES);
		draft_put_value(f->tracks->draft, m->populated_track, m->bin_start, 0);
	}
}

static void put_rates(struct faults *f, struct meter *m, uint64_t time)
{
	double width = (double)f->bin_ns;

	draft_put_value(f->tracks->draft, m->rate_track, time,
			(double)m->faults * NS_PER_S / width);
	if (m->wait_track)
		draft_put_value(f->tracks->draft, m->wait_track, time,
				(double)m->waited_ns / width);
	for (int i = 0; i < CAUSES; i++) {
		if (m->cause_tracks[i])
			draft_put_value(f->tracks->draft, m->cause_tracks[i], time,
					(double)m->cause_faults[i] * NS_PER_S / width);
		m->cause_faults[i] = 0;
	}
	m->faults = m->waited_ns = 0;
}

/* A value holds until the next, so a quiet time must begin with a zero. */
static void close_bin(struct faults *f, struct meter *m, uint64_t next_fault)
{
	put_rates(f, m, m->bin_start);
	if (next_fault - m->bin_end >= f->bin_ns)
		put_rates(f, m, m->bin_end);
	if (m->populated_track)
		draft_put_value(f->tracks->draft, m->populated_track, m->bin_end,
				(double)m->populated_bytes);
}

/* A process's bins count from its birth, so that none starts before it. */
static void open_bin(const struct faults *f, struct meter *m, uint64_t origin, uint64_t time)
{
	origin = MAX(origin, f->tracks->trace->window.first);
	m->bin_start = time > origin ? time - (time - origin) % f->bin_ns : origin;
	m->bin_end = m->bin_start + f->bin_ns;
}

static void count_cause(struct faults *f, struct meter *m, enum cause cause, uint64_t period)
{
	if (!m->cause_tracks[cause]) {
		char *name = xasprintf("cause: %s", cause_names[cause]);

		m->cause_tracks[cause] = add_counter(f, NO_PARENT, name, UNIT_NONE);
		free(name);
	}
	m->cause_faults[cause] += period;
}

static void measure(struct faults *f, uint64_t owner, uint64_t birth, const struct item *item)
{
	struct meter *m = map_find_or_add(&f->meters, owner, sizeof(*m));
	uint64_t period = MAX(item->sample.period, 1);

	if (!m->rate_track) {
		open_bin(f, m, birth, item->time);
		start_meter(f, m, owner);
	} else if (item->time >= m->bin_end) {
		close_bin(f, m, item->time);
		open_bin(f, m, birth, item->time);
	}
	m->faults += period;
	if (owner == NO_PARENT && item->why.cause && item->awaits_completion)
		count_cause(f, m, item->why.cause, period);
	m->waited_ns += period * item->completion.latency_ns;
	m->populated_bytes += item->populated.source ? item->populated.bytes : 0;
}

static void put_slice(struct faults *f, const struct item *item)
{
	struct resolver *r = &f->tracks->trace->resolver;
	struct location l = resolver_locate_sample(r, item);
	struct draft *d = f->tracks->draft;

	draft_name(d, "fault", item->completion.major ? "major fault" : "minor fault");
	draft_address(d, "addr", item->sample.addr);
	draft_text(d, "kind", resolver_kind(r, item));
	draft_text(d, "cause", cause_names[item->why.cause]);
	for (int i = 0; item->why.cause && i < AMOUNTS; i++)
		draft_count(d, fault_amount_names[i], unknown_if_zero(item->why.amounts[i]));
	draft_text(d, "sym", place_function(resolver_place(r, &l, DETAIL_FUNCTION)));
	draft_text(d, "object", item->object.origin ? item->object.origin->label : NULL);
	draft_count(d, "populated_bytes", item->populated.source ? item->populated.bytes : UNKNOWN);
	if (item->fault)
		gpu_join_sample(d, item->fault);
	tracks_put_slice(f->tracks, tracks_row(f->tracks, tracks_thread(f->tracks), "slow faults"),
			 item->time, item->time + item->completion.latency_ns);
}

void faults_take(struct faults *f, const struct item *item)
{
	const struct completion *end = &item->completion;

	if (!f->counted[item->event])
		return;
	measure(f, NO_PARENT, 0, item);
	measure(f, tracks_process(f->tracks), process_birth(&f->tracks->trace->resolver.who), item);
	if (end->known && (end->major || end->latency_ns >= SLOW_FAULT_NS || item->fault))
		put_slice(f, item);
}

void faults_finish(struct faults *f)
{
	map_for_each (slot, &f->meters)
		close_bin(f, slot->ptr, UINT64_MAX);
	map_free_values(&f->meters);
}
