#include "read/ledger/ledger.h"

#include "base/units.h"
#include "format/shortfall.h"

uint64_t entry_lost(const struct ledger_entry *entry)
{
	return sum_known(entry->lost, entry->dropped);
}

static void add_account(struct ledger *l, const struct account *account, struct ledger_cpu *cpu,
			const struct ledger_entry *sideband)
{
	struct ledger_event *e = &l->events.items[account->ledger.event];
	struct ledger_entry entry = account->ledger;

	ledger_entry_set_due(&entry, sideband ? sideband : &(struct ledger_entry){ 0 });
	e->checkpointed = sum_known(e->checkpointed, entry.counted);
	if (e->event->role != ROLE_SIDEBAND && e->event->role != ROLE_SWITCHES) {
		/* The sum of periods holds only for the samples that the recorder saw. */
		entry.period += entry.period ? account->readable - entry.samples : 0;
		entry.samples = account->readable;
	}
	if (!account->final || e->event->role == ROLE_SWITCHES)
		entry.counted = UNKNOWN;
	ledger_entry_add(&e->sum, &entry);
	if (cpu)
		cpu->events[entry.event] = entry;
}

/* Adds the part of @gap that lies beyond @covered, so that overlapping gaps count once. */
static uint64_t extend_union(const struct gap *gap, uint64_t *covered)
{
	uint64_t start = MAX(gap->start, *covered);

	*covered = MAX(gap->end, *covered);
	return *covered - MIN(start, *covered);
}

static void add_gaps(struct ledger *l, const struct map *cpus)
{
	uint64_t *covered_on = xcalloc(l->cpus.len, sizeof(*covered_on));

	array_for_each (gap, &l->r->gaps) {
		l->lost_records += gap->lost_records;
		l->sideband_lost += gap->kind == GAP_SIDEBAND ? gap->lost : 0;
		if (gap->kind == GAP_SAMPLES)
			*array_push(&l->gaps) = *gap;
	}
	array_for_each (span, &l->r->lossy)
		l->lossy_ns += span->end - span->start;
	array_for_each (span, &l->r->any_disabled)
		l->disabled_ns += span->end - span->start;
	array_sort(&l->gaps, gap_compare_starts);
	array_for_each (gap, &l->gaps) {
		struct ledger_cpu *cpu = map_get_ptr(cpus, gap->cpu);

		l->lost_samples += gap->lost;
		/* Without its CPU, nothing tells where a gap in a perf.data file began. */
		if (gap->cpu == STREAM_NO_CPU)
			l->lossy_ns = UNKNOWN;
		if (cpu) {
			cpu->lossy_ns += extend_union(gap, &covered_on[cpu - l->cpus.items]);
			cpu->lost += gap->lost;
		}
	}
	free(covered_on);
}

/*
 * The gaps are all that an old kernel gives. The counters also know of a loss that was still
 * going on when an unfinished recording ended. So the larger figure is the right one.
 */
static uint64_t best_lost(uint64_t in_gaps, const struct ledger_entry *sum)
{
	return (sum->lost == UNKNOWN ? in_gaps : MAX(in_gaps, sum->lost)) + sum->dropped;
}

static void add_totals(struct ledger *l)
{
	struct ledger_entry all = { 0 };

	array_for_each (cpu, &l->cpus) {
		struct ledger_entry sum = { 0 };

		for (size_t i = 0; i < l->events.len; i++) {
			if (l->events.items[i].event->role != ROLE_SIDEBAND)
				ledger_entry_add(&sum, &cpu->events[i]);
		}
		cpu->samples = sum.samples;
		cpu->throttled_ns = sum.throttled_ns;
		cpu->lost = best_lost(cpu->lost, &sum);
		l->mean_lossy_ns += cpu->lossy_ns;
	}
	l->mean_lossy_ns =
		l->lossy_ns == UNKNOWN ? UNKNOWN : l->mean_lossy_ns / MAX(l->cpus.len, 1);
	array_for_each (e, &l->events) {
		l->unaccounted += shortfall_unaccounted(e->event, &e->sum);
		l->is_multiplexed |= shortfall_is_multiplexed(e->event, &e->sum) || e->sum.evicted;
		if (e->event->role != ROLE_SIDEBAND)
			ledger_entry_add(&all, &e->sum);
		else if (e->sum.lost != UNKNOWN)
			l->sideband_lost = MAX(l->sideband_lost, e->sum.lost);
	}
	l->samples = all.samples;
	l->lost_samples = best_lost(l->lost_samples, &all);
	l->throttle_records = all.throttle_records;
	l->throttled_ns = all.throttled_ns;
}

void ledger_make(struct ledger *l, const struct recording *r)
{
	const struct status *status = &r->status;
	uint64_t unwritten = recording_is_complete(r) && !r->meta.imported ? 0 : UNKNOWN;
	struct map cpus = { 0 }, sidebands = { 0 };
	size_t finals = 0;

	*l = (struct ledger){
		.r = r,
		.elapsed_ns = recording_offset(r, r->end_time),
		.rusage_faults = status->command_ended ? status->rusage_minor + status->rusage_major
						       : UNKNOWN,
	};
	array_for_each (e, &r->meta.events)
		array_push(&l->events)->event = e;
	array_for_each (cpu, &r->meta.cpus) {
		struct ledger_entry *events;

		if (!cpu->sampled)
			continue;
		events = xcalloc(l->events.len, sizeof(*events));
		for (size_t i = 0; unwritten && i < l->events.len; i++)
			events[i].counted = unwritten;
		*array_push(&l->cpus) = (struct ledger_cpu){ .cpu = cpu, .events = events };
	}
	array_for_each (cpu, &l->cpus)
		map_put_ptr(&cpus, cpu->cpu->cpu, cpu);
	array_for_each (account, &r->accounts) {
		if (r->meta.events.items[account->ledger.event].role == ROLE_SIDEBAND)
			map_put_ptr(&sidebands, account->cpu, &account->ledger);
	}
	array_for_each (account, &r->accounts) {
		add_account(l, account, map_get_ptr(&cpus, account->cpu),
			    map_get_ptr(&sidebands, account->cpu));
		finals += account->final;
	}
	/* A CPU whose last ledger is missing may have counted anything. */
	array_for_each (e, &l->events) {
		if (r->meta.imported || (unwritten && finals < r->meta.cpus.len * l->events.len))
			e->sum.counted = UNKNOWN;
	}
	add_gaps(l, &cpus);
	add_totals(l);
	map_free(&sidebands);
	map_free(&cpus);
}

void ledger_free(struct ledger *l)
{
	array_for_each (cpu, &l->cpus)
		free(cpu->events);
	array_free(&l->cpus);
	array_free(&l->events);
	array_free(&l->gaps);
}

bool ledger_note_shortfalls(const struct ledger *l, struct names *notes)
{
	array_for_each (e, &l->events) {
		char *text = shortfall_explain(e->event, &e->sum);

		if (text)
			*array_push(notes) = xasprintf("In %s, %s", l->r->name, text);
		free(text);
	}
	return l->unaccounted || l->is_multiplexed;
}

const struct ledger_event *ledger_faults(const struct ledger *l)
{
	array_for_each (e, &l->events) {
		if (event_is_software(e->event, PERF_COUNT_SW_PAGE_FAULTS))
			return e;
	}
	return NULL;
}
