#include "base/units.h"
#include "format/shortfall.h"
#include "report/views/stats.h"

void stats_put_entry(struct json *j, const struct event *e, const struct ledger_entry *entry)
{
	int64_t unaccounted;

	json_string(j, "name", e->name);
	json_count(j, "counted", entry->counted);
	json_count(j, "samples", entry->samples);
	json_count(j, "lost", entry_lost(entry));
	if (ledger_unaccounted(e, entry, &unaccounted))
		json_int(j, "unaccounted", unaccounted);
	else
		json_null(j, "unaccounted");
	json_count(j, "throttled_ns", entry->throttled_ns);
}

void stats_put_totals(struct json *j, const struct ledger_sum *s, const struct ledger *one)
{
	json_bool(j, "complete", !s->incomplete);
	if (one)
		json_bool(j, "finished", one->r->status.finished);
	json_count(j, "damaged_chunks", s->damaged_chunks);
	json_count(j, "elapsed_ns", s->elapsed_ns);
	json_count(j, "cpus", unknown_if_zero(s->cpus));
	json_count(j, "threads", unknown_if_zero(s->threads));
	json_string(j, "writer", s->plain_writes ? "write" : "io_uring");
	json_count(j, "file_bytes", s->file_bytes);
	json_count(j, "raw_bytes", s->raw_bytes);
	json_count(j, "samples", s->samples);
	json_count(j, "lost_samples", s->lost_samples);
	json_count(j, "lost_records", s->lost_records);
	json_double(j, "lost_percent", percent(s->lost_samples, s->samples + s->lost_samples));
	json_count(j, "unaccounted_samples", s->unaccounted);
	json_bool(j, "multiplexed", s->is_multiplexed);
	json_count(j, "throttle_records", s->throttle_records);
	json_count(j, "throttled_ns", s->throttled_ns);
	json_count(j, "paused_ns", s->lossy_ns);
	json_double(j, "data_loss_percent", percent(s->lossy_ns, s->elapsed_ns));
	if (one)
		json_double(j, "mean_data_loss_percent",
			    percent(one->mean_lossy_ns, s->elapsed_ns));
	else
		json_count(j, "disabled_ns", s->disabled_ns);
	json_count(j, "recorder_cpu_ns", s->recorder_cpu_ns);
	json_count(j, "rusage_faults", s->rusage_faults);
	json_string(j, "capture", s->bpf_files == s->files ? "bpf" : "perf");
	if (one)
		json_string(j, "capture_reason", one->r->meta.capture_reason);
	if (!s->unwinds) {
		json_null(j, "stacks");
		return;
	}
	json_begin_object(j, "stacks");
	json_count(j, "whole", s->stacks.whole);
	json_count(j, "cut", s->stacks.cut);
	json_count(j, "missing", s->stacks.missing);
	json_end_object(j);
}

void stats_put_gap(struct json *j, const struct recording *r, const struct gap *gap,
		   uint64_t offset)
{
	json_count(j, "start", offset + recording_offset(r, gap->start));
	json_count(j, "end", offset + recording_offset(r, gap->end));
	if (gap->kind == GAP_DISABLED)
		json_string(j, "event", recording_disabled_event(r, gap));
	else if (gap->kind != GAP_OFFLINE)
		json_count(j, "lost", gap->lost);
}

static void put_events(struct json *j, const struct ledger *l)
{
	json_begin_array(j, "events");
	array_for_each (e, &l->events) {
		const struct perf_event_attr *attr = &e->event->attr;

		if (e->event->role == ROLE_SIDEBAND)
			continue;
		json_begin_object(j, NULL);
		stats_put_entry(j, e->event, &e->sum);
		json_count(j, "throttle_records", e->sum.throttle_records);
		json_count(j, "counted_at_checkpoint", e->checkpointed);
		json_count(j, "sample_period", attr->freq ? UNKNOWN : attr->sample_period);
		json_count(j, "sample_freq", attr->freq ? attr->sample_freq : UNKNOWN);
		if (e->event->filter)
			json_string(j, "filter", e->event->filter);
		json_bool(j, "user_only", attr->exclude_kernel);
		json_bool(j, "folded", e->event->role != ROLE_SAMPLES);
		json_count(j, "enabled_ns", e->sum.enabled_ns);
		json_count(j, "running_ns", e->sum.running_ns);
		json_double(j, "running_percent",
			    shortfall_is_multiplexed(e->event, &e->sum)
				    ? percent(e->sum.running_ns, e->sum.due_ns)
				    : percent(e->sum.enabled_ns, e->sum.enabled_ns));
		json_end_object(j);
	}
	json_end_array(j);
}

static void put_cpus(struct json *j, const struct ledger *l)
{
	json_begin_array(j, "per_cpu");
	array_for_each (cpu, &l->cpus) {
		json_begin_object(j, NULL);
		json_count(j, "cpu", cpu->cpu->cpu);
		json_count(j, "node", cpu->cpu->node);
		json_count(j, "reader", l->r->meta.readers ? cpu->cpu->reader : UNKNOWN);
		json_count(j, "samples", cpu->samples);
		json_count(j, "lost", cpu->lost);
		json_count(j, "paused_ns", cpu->lossy_ns);
		json_begin_array(j, "events");
		for (size_t i = 0; i < l->events.len; i++) {
			if (l->events.items[i].event->role == ROLE_SIDEBAND)
				continue;
			json_begin_object(j, NULL);
			stats_put_entry(j, l->events.items[i].event, &cpu->events[i]);
			json_end_object(j);
		}
		json_end_array(j);
		json_end_object(j);
	}
	json_end_array(j);
}

static void put_gaps(struct json *j, const char *key, const struct recording *r,
		     const struct gap_list *gaps, enum gap_kind kind)
{
	json_begin_array(j, key);
	array_for_each (gap, gaps) {
		if (gap->kind != kind)
			continue;
		json_begin_object(j, NULL);
		if (kind != GAP_DISABLED)
			json_index(j, "cpu", (int32_t)gap->cpu);
		stats_put_gap(j, r, gap, 0);
		json_end_object(j);
	}
	json_end_array(j);
}

static void put_readers(struct json *j, const struct status *status)
{
	json_begin_array(j, "readers");
	array_for_each (reader, &status->readers) {
		json_begin_object(j, NULL);
		json_count(j, "reader", reader - status->readers.items);
		json_string(j, "affinity", reader->affinity);
		json_index(j, "node", (int64_t)reader->node - 1);
		json_index(j, "buffer_node", (int64_t)reader->buffer_node - 1);
		json_count(j, "priority", reader->priority);
		json_count(j, "stalled_ns", reader->stalled_ns);
		json_end_object(j);
	}
	json_end_array(j);
}

static void put_context(struct json *j, const struct recording *r)
{
	json_string(j, "file", r->name);
	json_count(j, "part", unknown_if_zero(r->meta.part));
	json_bool(j, "growing", r->is_growing && !r->status.finished);
	json_string(j, "host", r->meta.hostname);
	json_string(j, "kernel", r->meta.kernel);
	json_string(j, "command", r->meta.command);
	json_string(j, "target", r->meta.target);
	json_count(j, "exit_status", r->status.command_ended ? r->status.exit_status : UNKNOWN);
	json_string(j, "clock", r->meta.clock);
	json_count(j, "start_time", r->meta.start.time);
	json_count(j, "start_realtime_ns", unknown_if_zero(r->meta.start.realtime_ns));
	json_count(j, "ring_bytes", unknown_if_zero(r->meta.ring_bytes));
	json_count(j, "buffer_budget", unknown_if_zero(r->meta.buffer_budget));
	json_count(j, "recorder_rss_bytes", unknown_if_zero(r->status.recorder_rss_bytes));
	json_string(j, "unwatched_cpus", r->status.unwatched_cpus);
}

void stats_print_json(struct json *j, const struct ledger *l)
{
	const struct recording *r = l->r;
	struct ledger_sum sum = ledger_sum_of(l);

	json_count(j, "schema_version", STATS_SCHEMA_VERSION);
	stats_put_totals(j, &sum, l);
	put_events(j, l);
	put_cpus(j, l);
	put_gaps(j, "gaps", r, &l->gaps, GAP_SAMPLES);
	json_begin_array(j, "clients");
	stats_put_clients(j, r, 0);
	json_end_array(j);
	json_begin_object(j, "sideband");
	json_count(j, "records", r->sideband_records);
	json_count(j, "lost", l->sideband_lost);
	put_gaps(j, "gaps", r, &r->gaps, GAP_SIDEBAND);
	json_end_object(j);
	put_gaps(j, "offline", r, &r->gaps, GAP_OFFLINE);
	json_count(j, "disabled_ns", l->disabled_ns);
	put_gaps(j, "disabled", r, &r->disabled, GAP_DISABLED);
	put_readers(j, &r->status);
	put_context(j, r);
}
