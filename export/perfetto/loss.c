#include "export/perfetto/loss.h"

#include "read/ledger/ledger.h"
#include "report/title.h"

static struct row *loss_row(struct loss *l)
{
	return tracks_row(l->tracks, NO_PARENT, "Loss");
}

/* Returns false, with nothing drafted, for what --cpu or --time leaves out. */
static bool begin(struct loss *l, const char *name, uint32_t cpu, uint64_t start, uint64_t end)
{
	const struct filter *f = l->tracks->trace->filter;

	if (!filter_takes_cpu(f, cpu) || !filter_takes_time(f, start, end))
		return false;
	draft_name(l->tracks->draft, "loss", name);
	draft_count(l->tracks->draft, "cpu", cpu == STREAM_NO_CPU ? UNKNOWN : cpu);
	return true;
}

static void put_cpu_gaps(struct loss *l)
{
	struct gap_list gaps = { 0 };

	array_for_each (gap, &l->tracks->trace->r->gaps)
		*array_push(&gaps) = *gap;
	array_sort(&gaps, gap_compare_starts);
	array_for_each (gap, &gaps) {
		if (!begin(l,
			   gap->kind == GAP_SAMPLES    ? "lost samples"
			   : gap->kind == GAP_SIDEBAND ? "lost names and mappings"
						       : "CPU offline",
			   gap->cpu, gap->start, gap->end))
			continue;
		draft_count(l->tracks->draft, "lost",
			    gap->kind == GAP_OFFLINE ? UNKNOWN : gap->lost);
		tracks_put_slice(l->tracks, loss_row(l), gap->start, gap->end);
	}
	array_free(&gaps);
}

/* Events were turned off on request, so this is no loss. */
static void put_disabled(struct loss *l)
{
	const struct trace *t = l->tracks->trace;

	array_for_each (span, &t->r->disabled) {
		if (!filter_takes_time(t->filter, span->start, span->end))
			continue;
		draft_name(l->tracks->draft, "recording", "disabled");
		draft_text(l->tracks->draft, "event", recording_disabled_event(t->r, span));
		tracks_put_slice(l->tracks, tracks_row(l->tracks, NO_PARENT, "Recording"),
				 span->start, span->end);
	}
}

static void add_client(struct loss *l, const struct client_account *c)
{
	draft_text(l->tracks->draft, "source", client_source_name(c->source));
	draft_count(l->tracks->draft, "pid", c->pid ? c->pid : UNKNOWN);
}

/* Some of a client's losses have no time, so its totals stand at the end. */
static void put_client(struct loss *l, const struct client_account *c)
{
	uint64_t end = l->tracks->trace->window.last;
	struct client_total total = { 0 };
	char *text;

	array_for_each (gap, &c->gaps) {
		if (!begin(l, "lost records", STREAM_NO_CPU, gap->start, gap->end))
			continue;
		add_client(l, c);
		draft_count(l->tracks->draft, "lost", gap->lost);
		tracks_put_slice(l->tracks, loss_row(l), gap->start, gap->end);
	}
	if (!client_has_loss(c) || !begin(l, "incomplete client", STREAM_NO_CPU, end, end))
		return;
	client_total_add(&total, c);
	text = client_total_describe_loss(&total);
	add_client(l, c);
	draft_text(l->tracks->draft, "loss", text);
	tracks_put_instant(l->tracks, loss_row(l), end);
	free(text);
}

static void put_recording(struct loss *l)
{
	const struct trace *t = l->tracks->trace;
	const struct meta *meta = &t->r->meta;
	struct draft *d = l->tracks->draft;
	struct ledger ledger;

	ledger_make(&ledger, t->r);
	draft_name(d, "recording", title_of(t->r) ? title_of(t->r) : "recording");
	draft_text(d, "host", meta->hostname);
	draft_text(d, "invocation", meta->invocation);
	draft_count(d, "samples", ledger.samples);
	draft_count(d, "lost_samples", ledger.lost_samples);
	tracks_put_slice(l->tracks, tracks_row(l->tracks, NO_PARENT, "Recording"), t->window.first,
			 t->window.last);
	ledger_free(&ledger);
}

static void put_throttle(void *loss, const struct throttle *t)
{
	struct loss *l = loss;

	if (!begin(l, "throttled", t->cpu, t->start, t->end))
		return;
	draft_text(l->tracks->draft, "event",
		   l->tracks->trace->r->meta.events.items[t->event].name);
	tracks_put_slice(l->tracks, loss_row(l), t->start, t->end);
}

void loss_start(struct loss *l)
{
	l->throttles = (struct throttles){ put_throttle, l };
	put_recording(l);
	put_disabled(l);
	put_cpu_gaps(l);
	array_for_each (client, &l->tracks->trace->r->clients)
		put_client(l, client);
}

void loss_take(struct loss *l, const struct item *item)
{
	throttles_see(&l->throttles, item);
	if (item->record->type == PERF_RECORD_LOST_SAMPLES &&
	    begin(l, "dropped samples", item->cpu, item->time, item->time)) {
		draft_count(l->tracks->draft, "lost",
			    record_field(item->record, LOST_SAMPLES_COUNT_AT));
		tracks_put_instant(l->tracks, loss_row(l), item->time);
	}
}

void loss_finish(struct loss *l)
{
	const struct trace *t = l->tracks->trace;

	throttles_finish(&l->throttles, t->r->end_time);
	/* Only now, because decoding can find damage too. */
	if (recording_is_complete(t->r))
		return;
	draft_name(l->tracks->draft, "loss", "incomplete recording");
	draft_flag(l->tracks->draft, "unfinished", !t->r->status.finished);
	draft_count(l->tracks->draft, "damaged_chunks", t->r->damaged_chunks);
	tracks_put_instant(l->tracks, loss_row(l), t->window.last);
}
