#include "record/capture/cpu_ledger.h"

#define MAX_PENDING_GAPS 512

void cpu_ledger_init(struct cpu_ledger *t, int cpu, size_t event_count)
{
	*t = (struct cpu_ledger){
		.cpu = cpu,
		.event_count = event_count,
		.entries = xcalloc(event_count, sizeof(*t->entries)),
		.written = xcalloc(event_count, sizeof(*t->written)),
		.earlier = xcalloc(event_count, sizeof(*t->earlier)),
		.throttled_since = xcalloc(event_count, sizeof(*t->throttled_since)),
	};
	for (size_t i = 0; i < event_count; i++)
		t->entries[i].event = i;
}

void cpu_ledger_fini(struct cpu_ledger *t)
{
	map_free(&t->events_by_id);
	free(t->entries);
	free(t->written);
	free(t->earlier);
	free(t->throttled_since);
	schema_free(ledger_chunk_schema, &t->pending);
}

void cpu_ledger_add_gap(struct cpu_ledger *t, struct gap gap)
{
	struct gap_list *gaps = &t->pending.gaps;

	gap.end = MAX(gap.end, gap.start);
	for (size_t i = gaps->len; gaps->len >= MAX_PENDING_GAPS && i--;) {
		if (gaps->items[i].kind != gap.kind)
			continue;
		gaps->items[i].end = gap.end;
		gaps->items[i].lost += gap.lost;
		gaps->items[i].lost_records += gap.lost_records;
		return;
	}
	*array_push(gaps) = gap;
	t->sample_gaps += gap.kind == GAP_SAMPLES;
	t->offline_gaps += gap.kind == GAP_OFFLINE;
}

bool cpu_ledger_is_crowded(const struct cpu_ledger *t)
{
	return t->pending.gaps.len >= MAX_PENDING_GAPS / 2;
}

void cpu_ledger_throttle(struct cpu_ledger *t, uint32_t event, uint64_t time, bool throttled)
{
	ledger_throttle(&t->entries[event], &t->throttled_since[event], time, throttled);
}

/* The times enabled and running always change, and would keep an idle CPU writing. */
static bool differs(const struct ledger_entry *a, const struct ledger_entry *b)
{
	return a->counted != b->counted || a->samples != b->samples || a->lost != b->lost ||
	       a->dropped != b->dropped || a->throttle_records != b->throttle_records;
}

int cpu_ledger_checkpoint(struct cpu_ledger *t, struct sink *sink, uint64_t now, bool final)
{
	struct chunk_header header = {
		.kind = CHUNK_LEDGER,
		.flags = CHUNK_MUST_UNDERSTAND,
		.stream = t->cpu,
		.sequence = t->sequence,
		.min_time = now,
		.max_time = now,
	};
	int rc;

	t->pending.final = final;
	t->pending.entries.len = 0;
	for (size_t i = 0; i < t->event_count; i++) {
		if (final)
			cpu_ledger_throttle(t, i, now, false);
		if (final || differs(&t->entries[i], &t->written[i]))
			*array_push(&t->pending.entries) =
				ledger_entry_since(&t->entries[i], &t->earlier[i]);
	}
	if (!t->pending.entries.len && !t->pending.gaps.len)
		return 0;
	rc = sink_put_object(sink, &header, ledger_chunk_schema, &t->pending);
	if (rc)
		return rc;
	memcpy(t->written, t->entries, t->event_count * sizeof(*t->entries));
	if (final)
		memcpy(t->earlier, t->entries, t->event_count * sizeof(*t->entries));
	t->pending.gaps.len = 0;
	t->sequence++;
	return 0;
}
