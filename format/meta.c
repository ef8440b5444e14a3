#include "format/meta.h"

#include "base/units.h"

/* The kernel lifts throttling at the next tick, and no kernel ticks more slowly than this. */
#define LONGEST_THROTTLE_NS (10 * NS_PER_MS)

/* Faults before the exec are in rusage and never in the recording; there are this many at most. */
#define RUSAGE_NOISE 500

static const struct field event_schema[] = {
	FIELD(1, STRING, struct event, name),	FIELD(2, BYTES, struct event, attr),
	FIELD(3, NUMBER, struct event, role),	FIELD(4, NUMBER, struct event, memory_only),
	FIELD(5, STRING, struct event, format), FIELD(6, NUMBER, struct event, unwinds),
	FIELD(7, STRING, struct event, filter), { 0 },
};

static const struct field cpu_schema[] = {
	FIELD(1, NUMBER, struct meta_cpu, cpu),
	FIELD(2, NUMBER, struct meta_cpu, node),
	FIELD(3, NUMBER, struct meta_cpu, reader),
	FIELD(4, NUMBER, struct meta_cpu, sampled),
	{ 0 },
};

static const struct field build_id_schema[] = {
	FIELD(1, STRING, struct meta_build_id, path),
	FIELD(2, BYTES, struct meta_build_id, id),
	{ 0 },
};

const struct field meta_schema[] = {
	FIELD(1, STRING, struct meta, umrec_version),
	FIELD(2, STRING, struct meta, hostname),
	FIELD(3, STRING, struct meta, kernel),
	FIELD(4, STRING, struct meta, machine),
	FIELD(5, STRING, struct meta, command),
	FIELD(6, STRING, struct meta, invocation),
	FIELD(7, STRING, struct meta, target),
	FIELD(8, STRING, struct meta, clock),
	FIELD(9, NUMBER, struct meta, start.time),
	FIELD(10, NUMBER, struct meta, start.monotonic_raw_ns),
	FIELD(11, NUMBER, struct meta, start.realtime_ns),
	FIELD_ITEMS(12, struct meta, events, event_schema, MAX_EVENTS),
	FIELD_ITEMS(13, struct meta, cpus, cpu_schema, MAX_CPUS),
	FIELD(14, NUMBER, struct meta, sp_register),
	FIELD(15, NUMBER, struct meta, command_pid),
	FIELD(16, NUMBER, struct meta, page_bytes),
	FIELD(17, NUMBER, struct meta, readers),
	FIELD(18, NUMBER, struct meta, ring_bytes),
	FIELD(19, NUMBER, struct meta, sideband_ring_bytes),
	FIELD(20, NUMBER, struct meta, buffer_budget),
	FIELD(21, NUMBER, struct meta, max_sample_rate),
	FIELD(22, NUMBER, struct meta, cpu_wide),
	FIELD(23, NUMBER, struct meta, imported),
	FIELD_ITEMS(24, struct meta, build_ids, build_id_schema, MAX_BUILD_IDS),
	FIELD(25, STRING, struct meta, boot_id),
	FIELD(26, NUMBER, struct meta, populated),
	FIELD(27, NUMBER, struct meta, resident.mm_id),
	FIELD(28, NUMBER, struct meta, resident.is_own),
	FIELD(29, NUMBER, struct meta, resident.member),
	FIELD(30, NUMBER, struct meta, resident.size),
	FIELD(31, NUMBER, struct meta, command_is_target),
	FIELD(32, NUMBER, struct meta, names_objects),
	FIELD(33, NUMBER, struct meta, part),
	FIELD(34, NUMBER, struct meta, has_cuda),
	FIELD(35, NUMBER, struct meta, uses_bpf),
	FIELD(36, STRING, struct meta, capture_reason),
	FIELD(40, NUMBER, struct meta, numa_balancing),
	FIELD(41, NUMBER, struct meta, memory_limit_bytes),
	{ 0 },
};

static const struct field entry_schema[] = {
	FIELD(1, NUMBER, struct ledger_entry, event),
	FIELD(2, NUMBER, struct ledger_entry, counted),
	FIELD(3, NUMBER, struct ledger_entry, samples),
	FIELD(4, NUMBER, struct ledger_entry, period),
	FIELD(5, NUMBER, struct ledger_entry, lost),
	FIELD(6, NUMBER, struct ledger_entry, dropped),
	FIELD(7, NUMBER, struct ledger_entry, throttle_records),
	FIELD(8, NUMBER, struct ledger_entry, throttled_ns),
	FIELD(9, NUMBER, struct ledger_entry, enabled_ns),
	FIELD(10, NUMBER, struct ledger_entry, running_ns),
	FIELD(11, NUMBER, struct ledger_entry, evicted),
	FIELD(12, NUMBER, struct ledger_entry, stacks.whole),
	FIELD(13, NUMBER, struct ledger_entry, stacks.cut),
	FIELD(14, NUMBER, struct ledger_entry, stacks.missing),
	{ 0 },
};

const struct field gap_schema[] = {
	FIELD(1, NUMBER, struct gap, kind),
	FIELD(2, NUMBER, struct gap, start),
	FIELD(3, NUMBER, struct gap, end),
	FIELD(4, NUMBER, struct gap, lost),
	FIELD(5, NUMBER, struct gap, lost_records),
	FIELD(6, NUMBER, struct gap, event),
	{ 0 },
};

const struct field ledger_chunk_schema[] = {
	FIELD_ITEMS(1, struct ledger_chunk, entries, entry_schema, MAX_EVENTS),
	FIELD_ITEMS(2, struct ledger_chunk, gaps, gap_schema, 65536),
	FIELD(3, NUMBER, struct ledger_chunk, final),
	{ 0 },
};

static const struct field reader_schema[] = {
	FIELD(1, STRING, struct reader_status, affinity),
	FIELD(2, NUMBER, struct reader_status, node),
	FIELD(3, NUMBER, struct reader_status, buffer_node),
	FIELD(4, NUMBER, struct reader_status, priority),
	FIELD(5, NUMBER, struct reader_status, stalled_ns),
	{ 0 },
};

const struct field status_schema[] = {
	FIELD(1, NUMBER, struct status, now.time),
	FIELD(2, NUMBER, struct status, now.monotonic_raw_ns),
	FIELD(3, NUMBER, struct status, now.realtime_ns),
	FIELD(4, NUMBER, struct status, watermark),
	FIELD(5, NUMBER, struct status, recorder_cpu_ns),
	FIELD(6, NUMBER, struct status, recorder_rss_bytes),
	FIELD(7, NUMBER, struct status, uses_io_uring),
	FIELD(8, NUMBER, struct status, finished),
	FIELD(9, NUMBER, struct status, chunks),
	FIELD(10, NUMBER, struct status, command_ended),
	FIELD(11, NUMBER, struct status, exit_status),
	FIELD(12, NUMBER, struct status, rusage_minor),
	FIELD(13, NUMBER, struct status, rusage_major),
	FIELD(14, NUMBER, struct status, max_sample_rate),
	FIELD(15, STRING, struct status, unwatched_cpus),
	FIELD_ITEMS(16, struct status, readers, reader_schema, MAX_CPUS),
	FIELD(17, NUMBER, struct status, ring_faults),
	{ 0 },
};

struct sample_layout *meta_layouts(const struct meta *meta)
{
	struct sample_layout *layouts = xcalloc(meta->events.len, sizeof(*layouts));

	for (size_t i = 0; i < meta->events.len; i++)
		sample_layout_init(&layouts[i], &meta->events.items[i].attr,
				   (int)(meta->sp_register - 1));
	return layouts;
}

void stack_counts_add(struct stack_counts *sum, const struct stack_counts *part)
{
	sum->whole += part->whole;
	sum->cut += part->cut;
	sum->missing += part->missing;
}

void ledger_entry_add(struct ledger_entry *sum, const struct ledger_entry *part)
{
	sum->counted = sum_known(sum->counted, part->counted);
	sum->samples += part->samples;
	sum->period += part->period;
	sum->lost = sum_known(sum->lost, part->lost);
	sum->dropped += part->dropped;
	sum->throttle_records += part->throttle_records;
	sum->throttled_ns += part->throttled_ns;
	sum->enabled_ns += part->enabled_ns;
	sum->running_ns += part->running_ns;
	stack_counts_add(&sum->stacks, &part->stacks);
	sum->due_ns += part->due_ns;
	sum->evicted |= part->evicted;
}

static uint64_t gain(uint64_t now, uint64_t then)
{
	return now == UNKNOWN || then == UNKNOWN ? UNKNOWN : now - MIN(now, then);
}

struct ledger_entry ledger_entry_since(const struct ledger_entry *now,
				       const struct ledger_entry *then)
{
	return (struct ledger_entry){
		.event = now->event,
		.counted = gain(now->counted, then->counted),
		.samples = gain(now->samples, then->samples),
		.stacks = { now->stacks.whole - then->stacks.whole,
			    now->stacks.cut - then->stacks.cut,
			    now->stacks.missing - then->stacks.missing },
		.period = gain(now->period, then->period),
		.lost = gain(now->lost, then->lost),
		.dropped = gain(now->dropped, then->dropped),
		.throttle_records = gain(now->throttle_records, then->throttle_records),
		.throttled_ns = gain(now->throttled_ns, then->throttled_ns),
		.enabled_ns = gain(now->enabled_ns, then->enabled_ns),
		.running_ns = gain(now->running_ns, then->running_ns),
		.evicted = now->evicted,
	};
}

bool ledger_unaccounted(const struct event *event, const struct ledger_entry *entry,
			int64_t *unaccounted)
{
	/* A few tracepoints count by more than one, and a lost sample's period is not known. */
	bool weighted = entry->period > entry->samples;

	if (!event_is_exact(event) || entry->counted == UNKNOWN || entry->lost == UNKNOWN ||
	    (weighted && entry->lost))
		return false;
	*unaccounted = entry->counted - (weighted ? entry->period : entry->samples) - entry->lost -
		       entry->dropped;
	return true;
}

void ledger_throttle(struct ledger_entry *entry, uint64_t *since, uint64_t time, bool throttled)
{
	/* The records do not always come in pairs: a task may leave the CPU while throttled. */
	if (*since && time > *since)
		entry->throttled_ns += MIN(time - *since, LONGEST_THROTTLE_NS);
	*since = throttled ? time : 0;
	entry->throttle_records += throttled;
}

uint64_t status_command_faults(const struct status *status)
{
	uint64_t all = status->rusage_minor + status->rusage_major;

	return status->command_ended ? all - MIN(all, status->ring_faults) : UNKNOWN;
}

static bool any_counts_kernel_faults(const struct event_list *events)
{
	array_for_each (e, events) {
		if (event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS) && !e->attr.exclude_kernel)
			return true;
	}
	return false;
}

char *ledger_explain_rusage(const struct event_list *events, const struct event *event,
			    uint64_t counted, uint64_t charged)
{
	if (counted == UNKNOWN || charged == UNKNOWN || event->attr.exclude_user ||
	    (event->attr.exclude_kernel && any_counts_kernel_faults(events)))
		return NULL;
	if (!counted && charged)
		return xstrdup("No fault was recorded. The kernel hides a setuid or unreadable "
			       "program from its recorder; use sudo.");
	if (charged <= counted + RUSAGE_NOISE || charged - counted <= charged / 5)
		return NULL;
	return xasprintf(
		"The kernel charged the command %s faults (rusage); %s (%s) are not in this "
		"recording. %s",
		format_count(charged).text, format_count(charged - counted).text,
		format_percent(charged - counted, charged).text,
		event->attr.exclude_kernel
			? "Faults inside system calls are hidden in user mode, and MAP_POPULATE "
			  "raises no event. To see the first kind, record with sudo or CAP_PERFMON."
			: "Pages that the kernel maps ahead of use (MAP_POPULATE, mlock, direct "
			  "I/O) raise no event.");
}

int gap_compare(const void *left, const void *right)
{
	const struct gap *a = left, *b = right;

	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	return a->cpu != b->cpu ? COMPARE(a->cpu, b->cpu) : COMPARE(a->end, b->end);
}

int gap_compare_starts(const void *left, const void *right)
{
	const struct gap *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->cpu, b->cpu);
}

int gap_compare_ends(const void *left, const void *right)
{
	return COMPARE(((const struct gap *)left)->end, ((const struct gap *)right)->end);
}
