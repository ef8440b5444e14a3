#include "export/sqlite/ledger.h"

#include "read/ledger/ledger.h"

/* @owner is the column for @id, or NULL. No filter on threads or events hides a gap. */
static void add_gap(struct ledger_tables *t, const char *kind, struct gap gap, const char *owner,
		    uint64_t id)
{
	const struct catalog *c = t->catalog;

	if ((gap.kind != GAP_DISABLED && !filter_takes_cpu(c->filter, gap.cpu)) ||
	    !filter_takes_time(c->filter, gap.start, gap.end))
		return;
	set_text(t->gap, "kind", kind);
	set_time(t->gap, "start", c, gap.start);
	set_time(t->gap, "end", c, gap.end);
	set_cpu(t->gap, gap.cpu);
	set_count(t->gap, "lost",
		  gap.kind == GAP_SAMPLES || gap.kind == GAP_SIDEBAND ? gap.lost : UNKNOWN);
	if (owner)
		set_count(t->gap, owner, id);
	insert_row(t->gap);
}

static void add_throttle(void *tables, const struct throttle *t)
{
	add_gap(tables, "throttled", (struct gap){ GAP_SAMPLES, t->cpu, t->start, t->end, UNKNOWN },
		"event_id", t->event);
}

void ledger_tables_init(struct ledger_tables *t, struct catalog *catalog)
{
	*t = (struct ledger_tables){ catalog,
				     database_insert(catalog->db, "gaps"),
				     { add_throttle, t } };
}

void ledger_tables_take(struct ledger_tables *t, const struct item *item)
{
	throttles_see(&t->throttles, item);
	if (item->record->type == PERF_RECORD_LOST_SAMPLES) {
		add_gap(t, "dropped",
			(struct gap){ GAP_SAMPLES, item->cpu, item->time, item->time,
				      record_field(item->record, LOST_SAMPLES_COUNT_AT) },
			"event_id", item->event);
	}
}

static void add_clients(struct ledger_tables *t)
{
	struct insert *row = database_insert(t->catalog->db, "clients");

	array_for_each (c, &t->catalog->r->clients) {
		int64_t id;

		set_text(row, "source", client_source_name(c->source));
		set_count(row, "pid", c->pid ? c->pid : UNKNOWN);
		set_count(row, "records", c->records);
		set_count(row, "dropped", c->dropped);
		set_count(row, "source_dropped", c->source_dropped);
		set_count(row, "invalid_timestamps", c->bad_times);
		set_count(row, "invalid", c->invalid);
		set_count(row, "cut_short", c->buffering);
		id = insert_row(row);
		array_for_each (gap, &c->gaps)
			add_gap(t, "client",
				(struct gap){ GAP_SAMPLES, STREAM_NO_CPU, gap->start, gap->end,
					      gap->lost },
				"client_id", id);
	}
}

static const char *role_name(enum event_role role)
{
	static const char *const names[] = {
		[ROLE_SAMPLES] = "samples",   [ROLE_COMPLETION] = "completion",
		[ROLE_SIDEBAND] = "sideband", [ROLE_RESIDENT] = "resident",
		[ROLE_HELPER] = "helper",     [ROLE_SCHEDULING] = "scheduling",
		[ROLE_SWITCHES] = "switches",
	};

	return (size_t)role < ARRAY_LEN(names) ? names[role] : "unknown";
}

static void add_events(struct database *db, const struct ledger *l)
{
	struct insert *row = database_insert(db, "events");

	array_for_each (e, &l->events) {
		set_count(row, "id", e - l->events.items);
		set_text(row, "name", e->event->name);
		set_text(row, "role", role_name(e->event->role));
		set_count(row, "counted", e->sum.counted);
		set_count(row, "samples", e->sum.samples);
		set_count(row, "lost", entry_lost(&e->sum));
		set_count(row, "throttled_ns", e->sum.throttled_ns);
		insert_row(row);
	}
}

static void add_facts(struct database *db, const struct ledger *l)
{
	const struct meta *meta = &l->r->meta;
	const struct {
		const char *key, *text;
		uint64_t number; /* where there is no text */
	} facts[] = {
		{ "command", meta->command, UNKNOWN },
		{ "invocation", meta->invocation, UNKNOWN },
		{ "target", meta->target, UNKNOWN },
		{ "hostname", meta->hostname, UNKNOWN },
		{ "kernel", meta->kernel, UNKNOWN },
		{ "machine", meta->machine, UNKNOWN },
		{ "start_realtime_ns", NULL,
		  meta->start.realtime_ns ? meta->start.realtime_ns : UNKNOWN },
		{ "elapsed_ns", NULL, l->elapsed_ns },
		{ "complete", NULL, recording_is_complete(l->r) },
		{ "damaged_chunks", NULL, l->r->damaged_chunks },
		{ "samples", NULL, l->samples },
		{ "lost_samples", NULL, l->lost_samples },
		{ "paused_ns", NULL, l->lossy_ns },
	};
	struct insert *row = database_insert(db, "recording");

	for (size_t i = 0; i < ARRAY_LEN(facts); i++) {
		set_text(row, "key", facts[i].key);
		set_text(row, "value", facts[i].text);
		set_count(row, "value", facts[i].number);
		insert_row(row);
	}
}

void ledger_tables_finish(struct ledger_tables *t)
{
	const struct recording *r = t->catalog->r;
	struct ledger l;

	throttles_finish(&t->throttles, r->end_time);
	array_for_each (gap, &r->gaps)
		add_gap(t,
			gap->kind == GAP_SAMPLES    ? "samples"
			: gap->kind == GAP_SIDEBAND ? "sideband"
						    : "offline",
			*gap, NULL, 0);
	array_for_each (span, &r->disabled)
		add_gap(t, "disabled", *span, span->event ? "event_id" : NULL, span->event - 1);
	add_clients(t);
	ledger_make(&l, r);
	add_events(t->catalog->db, &l);
	add_facts(t->catalog->db, &l);
	ledger_free(&l);
}
