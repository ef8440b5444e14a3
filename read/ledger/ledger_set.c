#include "read/ledger/ledger_set.h"

#include <unistd.h>

#include "base/units.h"
#include "format/spans.h"
#include "read/file/open.h"

int ledger_set_add(struct ledger_set *set, const char *path, struct error *err)
{
	struct recording *r;

	if (recording_open(&r, path, err))
		return -1;
	recording_warn(r);
	array_for_each (l, &set->files) {
		const struct recording *other = l->r;

		if (other->id != r->id || r->meta.imported ||
		    r->meta.part >= (uint64_t)other->meta.part + other->parts ||
		    other->meta.part >= (uint64_t)r->meta.part + r->parts)
			continue;
		warning("'%s' overlaps '%s', so the sums count some samples twice. Leave one out.",
			r->name, other->name);
		break;
	}
	/* A job can have more ranks than a process has descriptors. */
	close(r->fd);
	r->fd = -1;
	array_free(&r->chunks);
	ledger_make(array_push(&set->files), r);
	return 0;
}

void ledger_set_free(struct ledger_set *set)
{
	array_for_each (l, &set->files) {
		recording_close((struct recording *)l->r);
		ledger_free(l);
	}
	array_free(&set->files);
	array_free(&set->hosts);
	array_free(&set->events);
	array_free(&set->cpus);
}

uint64_t ledger_set_offset(const struct ledger_set *set, const struct recording *r)
{
	return r->meta.start.realtime_ns ? r->meta.start.realtime_ns - set->start_realtime_ns : 0;
}

static bool is_same_host(const char *a, const char *b)
{
	return !strcmp(a ? a : "", b ? b : "");
}

static void place(const struct ledger_set *set, const struct recording *r, const struct gap *gap,
		  struct gap_list *out)
{
	uint64_t offset = ledger_set_offset(set, r);

	spans_add(out, offset + recording_offset(r, gap->start),
		  offset + recording_offset(r, gap->end));
}

static void add_counts(struct ledger_sum *sum, const struct ledger *l)
{
	const struct recording *r = l->r;

	sum->files++;
	sum->incomplete += !recording_is_complete(r);
	sum->damaged_chunks += r->damaged_chunks;
	sum->file_bytes += r->file_bytes;
	sum->raw_bytes += r->raw_bytes;
	sum->samples += l->samples;
	sum->lost_samples += l->lost_samples;
	sum->unaccounted += l->unaccounted;
	sum->is_multiplexed |= l->is_multiplexed;
	sum->lost_records += l->lost_records;
	sum->throttle_records += l->throttle_records;
	sum->throttled_ns += l->throttled_ns;
	sum->rusage_faults = sum_known(sum->rusage_faults, l->rusage_faults);
	sum->recorder_cpu_ns =
		sum_known(sum->recorder_cpu_ns, unknown_if_zero(r->status.recorder_cpu_ns));
	sum->lossy_ns = l->lossy_ns == UNKNOWN ? UNKNOWN : sum->lossy_ns;
	sum->plain_writes |= !r->status.uses_io_uring;
	sum->bpf_files += r->meta.uses_bpf;
	sum->unwinds |= event_list_unwinds(&r->meta.events);
	array_for_each (e, &l->events)
		stack_counts_add(&sum->stacks, &e->sum.stacks);
}

struct ledger_sum ledger_sum_of(const struct ledger *l)
{
	struct ledger_sum sum = { .cpus = l->cpus.len,
				  .threads = l->r->meta.readers,
				  .elapsed_ns = l->elapsed_ns,
				  .lossy_ns = l->lossy_ns,
				  .disabled_ns = l->disabled_ns };

	add_counts(&sum, l);
	return sum;
}

/* Sums the files of sum->host, or with @all every file. */
static void add_up(const struct ledger_set *set, struct ledger_sum *sum, bool all)
{
	struct gap_list elapsed = { 0 }, lossy = { 0 }, disabled = { 0 };
	struct map recorders = { 0 };

	array_for_each (l, &set->files) {
		const struct recording *r = l->r;

		if (!all && !is_same_host(sum->host, r->meta.hostname))
			continue;
		add_counts(sum, l);
		/* The parts of one recording had the same readers. */
		sum->threads += map_get(&recorders, r->id) ? 0 : r->meta.readers;
		map_put(&recorders, r->id, 1);
		place(set, r, &(struct gap){ .end = r->end_time }, &elapsed);
		array_for_each (gap, &r->lossy)
			place(set, r, gap, &lossy);
		array_for_each (gap, &r->any_disabled)
			place(set, r, gap, &disabled);
	}
	array_for_each (cpu, &set->cpus)
		sum->cpus += all || is_same_host(sum->host, cpu->host);
	sum->elapsed_ns = spans_length(&elapsed);
	sum->lossy_ns = sum_known(sum->lossy_ns, spans_length(&lossy));
	sum->disabled_ns = spans_length(&disabled);
	array_free(&elapsed);
	array_free(&lossy);
	array_free(&disabled);
	map_free(&recorders);
}

static void merge_event(struct ledger_set *set, const struct ledger_event *e)
{
	array_for_each (known, &set->events) {
		if (known->event->role == e->event->role &&
		    !strcmp(known->event->name, e->event->name)) {
			ledger_entry_add(&known->sum, &e->sum);
			return;
		}
	}
	*array_push(&set->events) = (struct ledger_event){ e->event, e->sum };
}

static size_t host_index(struct ledger_set *set, const char *host)
{
	array_for_each (known, &set->hosts) {
		if (is_same_host(known->host, host))
			return known - set->hosts.items;
	}
	array_push(&set->hosts)->host = host;
	return set->hosts.len - 1;
}

/* @gaps has a gap list for each merged CPU, and @cpus finds its index plus one. */
static void merge_cpus(struct ledger_set *set, const struct ledger *l, struct map *cpus,
		       struct map *gaps)
{
	uint64_t host = (uint64_t)host_index(set, l->r->meta.hostname) << 32;

	array_for_each (cpu, &l->cpus) {
		struct merged_cpu *merged;

		if (!map_get(cpus, host | cpu->cpu->cpu)) {
			*array_push(&set->cpus) =
				(struct merged_cpu){ l->r->meta.hostname, cpu->cpu };
			map_put(cpus, host | cpu->cpu->cpu, set->cpus.len);
		}
		merged = &set->cpus.items[map_get(cpus, host | cpu->cpu->cpu) - 1];
		merged->samples += cpu->samples;
		merged->lost += cpu->lost;
	}
	array_for_each (gap, &l->gaps)
		place(set, l->r, gap,
		      map_find_or_add(gaps, map_get(cpus, host | gap->cpu),
				      sizeof(struct gap_list)));
}

void ledger_set_sum(struct ledger_set *set)
{
	struct map cpus = { 0 }, gaps = { 0 };

	array_for_each (l, &set->files) {
		uint64_t start = l->r->meta.start.realtime_ns;

		if (start && (start < set->start_realtime_ns || !set->start_realtime_ns))
			set->start_realtime_ns = start;
	}
	array_for_each (l, &set->files) {
		array_for_each (e, &l->events) {
			if (e->event->role != ROLE_SIDEBAND)
				merge_event(set, e);
		}
		merge_cpus(set, l, &cpus, &gaps);
	}
	map_for_each (slot, &gaps) {
		struct gap_list *own = slot->ptr;

		if (slot->key)
			set->cpus.items[slot->key - 1].lossy_ns = spans_length(own);
		array_free(own);
	}
	add_up(set, &set->all, true);
	array_for_each (host, &set->hosts)
		add_up(set, host, false);
	map_free_values(&gaps);
	map_free(&cpus);
}
