/* `umrec stats` of several files. */
#include "base/table.h"
#include "base/units.h"
#include "report/views/stats.h"

#define FILES_SHOWN 16

static void put_cpus(struct json *j, const struct ledger_set *set)
{
	json_begin_array(j, "per_cpu");
	array_for_each (cpu, &set->cpus) {
		json_begin_object(j, NULL);
		json_string(j, "host", cpu->host);
		json_count(j, "cpu", cpu->cpu->cpu);
		json_count(j, "node", cpu->cpu->node);
		json_count(j, "reader", cpu->cpu->reader);
		json_count(j, "samples", cpu->samples);
		json_count(j, "lost", cpu->lost);
		json_count(j, "paused_ns", cpu->lossy_ns);
		json_end_object(j);
	}
	json_end_array(j);
}

static void put_gaps(struct json *j, const struct ledger_set *set)
{
	json_begin_array(j, "gaps");
	array_for_each (l, &set->files) {
		array_for_each (gap, &l->gaps) {
			json_begin_object(j, NULL);
			json_string(j, "host", l->r->meta.hostname);
			json_index(j, "cpu", (int32_t)gap->cpu);
			stats_put_gap(j, l->r, gap, ledger_set_offset(set, l->r));
			json_end_object(j);
		}
	}
	json_end_array(j);
}

void stats_set_print_json(struct json *j, const struct ledger_set *set)
{
	json_count(j, "schema_version", STATS_SCHEMA_VERSION);
	stats_put_totals(j, &set->all, NULL);
	json_begin_array(j, "events");
	array_for_each (e, &set->events) {
		json_begin_object(j, NULL);
		stats_put_entry(j, e->event, &e->sum);
		json_bool(j, "folded", e->event->role != ROLE_SAMPLES);
		json_end_object(j);
	}
	json_end_array(j);
	put_cpus(j, set);
	put_gaps(j, set);
	json_begin_array(j, "clients");
	array_for_each (l, &set->files)
		stats_put_clients(j, l->r, ledger_set_offset(set, l->r));
	json_end_array(j);
	json_string(j, "host", set->hosts.len == 1 ? set->hosts.items[0].host : NULL);
	json_count(j, "start_realtime_ns", unknown_if_zero(set->start_realtime_ns));
	json_begin_array(j, "hosts");
	array_for_each (host, &set->hosts) {
		json_begin_object(j, NULL);
		json_string(j, "host", host->host);
		json_count(j, "files", host->files);
		stats_put_totals(j, host, NULL);
		json_end_object(j);
	}
	json_end_array(j);
	json_begin_array(j, "files");
	array_for_each (l, &set->files) {
		json_begin_object(j, NULL);
		stats_print_json(j, l);
		json_end_object(j);
	}
	json_end_array(j);
}

static bool has_client_loss(const struct recording *r)
{
	array_for_each (client, &r->clients) {
		if (client_has_loss(client))
			return true;
	}
	return false;
}

static const char *trouble_of(const struct ledger *l)
{
	if (!recording_is_complete(l->r))
		return l->r->status.finished ? "DAMAGED" : "UNFINISHED";
	if (l->unaccounted || l->is_multiplexed)
		return l->unaccounted ? "samples unaccounted" : "multiplexed";
	if (has_client_loss(l->r))
		return "clients lost records";
	return l->sideband_lost ? "side-band lost" : l->throttle_records ? "throttled" : "";
}

/* Among many, only those with something wrong. */
static void print_files(FILE *out, const struct ledger_set *set, bool all)
{
	struct table t = { .align = "llrrrrrrl" };
	size_t shown = 0;

	table_cells(&t, "file\thost\tfrom s\ttime\tkept\tlost\t\tsize\t");
	array_for_each (l, &set->files) {
		if (!all && set->files.len > FILES_SHOWN && !l->lost_samples && !*trouble_of(l))
			continue;
		shown++;
		table_cell(&t, "%s", l->r->name);
		table_cell(&t, "%s", l->r->meta.hostname ? l->r->meta.hostname : "unknown");
		table_cell(&t, "%.3f", (double)ledger_set_offset(set, l->r) / NS_PER_S);
		table_cell(&t, "%s", format_duration(l->elapsed_ns).text);
		stats_add_kept_and_lost(&t, l->samples, l->lost_samples);
		table_cell(&t, "%s", format_file_size(l->r->file_bytes).text);
		table_cells(&t, trouble_of(l));
	}
	if (shown < set->files.len)
		table_line(&t, "%s files are complete and lost nothing: umrec stats --files",
			   format_count(set->files.len - shown).text);
	putc('\n', out);
	table_print(&t, out);
}

static void print_hosts(FILE *out, const struct ledger_set *set)
{
	struct table t = { .align = "lrrrrrr" };

	table_cells(&t, "host\tfiles\tCPUs\tkept\tlost\t\tpaused");
	array_for_each (host, &set->hosts) {
		table_cell(&t, "%s", host->host ? host->host : "unknown");
		table_cell(&t, "%s", format_count(host->files).text);
		table_cell(&t, "%s", format_count(host->cpus).text);
		stats_add_kept_and_lost(&t, host->samples, host->lost_samples);
		table_cell(&t, "%s", host->lossy_ns ? format_duration(host->lossy_ns).text : "0");
	}
	putc('\n', out);
	table_print(&t, out);
}

void stats_set_print_text(FILE *out, const struct ledger_set *set,
			  const struct stats_options *options)
{
	const struct ledger_sum *all = &set->all;
	struct table t = { .align = "lrrrrl" };

	fprintf(out, "%zu recordings from %zu host%s  %s  %s  ", set->files.len, set->hosts.len,
		plural(set->hosts.len), format_duration(all->elapsed_ns).text,
		format_file_size(all->file_bytes).text);
	if (all->incomplete)
		fprintf(out, "%s INCOMPLETE\n\n", format_count(all->incomplete).text);
	else
		fputs("all complete\n\n", out);
	table_cells(&t, "event\tcounted\tkept\tlost\t\t");
	array_for_each (e, &set->events)
		stats_add_event(&t, e);
	table_print(&t, out);
	if (set->hosts.len > 1)
		print_hosts(out, set);
	print_files(out, set, options->all_files);
	if (all->lost_samples)
		fprintf(out,
			"\nLoss      %s samples (%s); paused %s, %s of the time, on some CPU\n"
			"          for its gaps, name one file\n",
			format_count(all->lost_samples).text,
			format_percent(all->lost_samples, all->samples + all->lost_samples).text,
			format_duration(all->lossy_ns).text,
			format_percent(all->lossy_ns, all->elapsed_ns).text);
	else if (all->unaccounted || all->is_multiplexed)
		fputs("\nLoss      SAMPLES ARE MISSING, although no ring was full\n", out);
	else
		fprintf(out, "\nLoss      no samples %s\n",
			all->incomplete ? "are known to be lost" : "were lost");
	stats_print_shortfalls(out, set->events.items, set->events.len);
	if (all->disabled_ns)
		fprintf(out, "Disabled  %s on request, which is no loss\n",
			format_duration(all->disabled_ns).text);
	stats_print_stacks(out, all);
	if (all->recorder_cpu_ns != UNKNOWN)
		fprintf(out, "Cost      recorders %s of CPU\n",
			format_duration(all->recorder_cpu_ns).text);
}
