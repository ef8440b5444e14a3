#include "export/html/facts.h"

#include "report/title.h"

#include <inttypes.h>

#include "format/shortfall.h"

#define MAX_SHORTFALLS 16

/* Frees @text. */
static void put_text(struct page *p, char *text)
{
	page_put_name(p, NULL, text);
	free(text);
}

static void put_list(struct page *p, const char *flag, struct buffer *list)
{
	if (list->len)
		put_text(p, xasprintf("%s %s", flag, buffer_string(list)));
	buffer_free(list);
}

static void put_ids(struct page *p, const char *flag, const struct map *ids)
{
	ARRAY(uint64_t) sorted = { 0 };
	struct buffer list = { 0 };

	map_for_each (slot, ids)
		*array_push(&sorted) = slot->key;
	array_sort(&sorted, compare_words);
	array_for_each (id, &sorted)
		buffer_printf(&list, "%s%" PRIu64, list.len ? "," : "", *id);
	array_free(&sorted);
	put_list(p, flag, &list);
}

/* A filter holds each list as it was typed, followed by its parts. */
static void put_words(struct page *p, const char *flag, const struct names *names)
{
	struct buffer list = { 0 };

	for (size_t i = 0; i < names->len; i++) {
		if (!strchr(names->items[i], ',') &&
		    (!i || strcmp(names->items[i], names->items[i - 1]) != 0))
			buffer_printf(&list, "%s%s", list.len ? "," : "", names->items[i]);
	}
	put_list(p, flag, &list);
}

static void put_filter(struct page *p, const struct filter *f)
{
	struct buffer list = { 0 };

	json_begin_array(&p->json, "filters");
	put_ids(p, "--pid", &f->pids);
	put_ids(p, "--tid", &f->tids);
	put_words(p, "--comm", &f->comms);
	put_words(p, "--event", &f->events);
	put_words(p, "--marker", &f->markers);
	put_words(p, "--sym", &f->syms);
	put_words(p, "--dso", &f->dsos);
	if (f->cpus) {
		char *cpus = cpumask_format(f->cpus);

		put_text(p, xasprintf("--cpu %s", cpus));
		free(cpus);
	}
	array_for_each (range, &f->addresses)
		buffer_printf(&list, "%s0x%" PRIx64 "-0x%" PRIx64, list.len ? " " : "",
			      range->first, range->last + 1);
	put_list(p, "--addr", &list);
	if (f->has_time) {
		struct buffer span = { 0 };

		buffer_printf(&span, "%.9g,", (double)f->seconds.first / NS_PER_S);
		if (f->seconds.last != UINT64_MAX)
			buffer_printf(&span, "%.9g", (double)f->seconds.last / NS_PER_S);
		put_list(p, "--time", &span);
	}
	json_end_array(&p->json);
}

static void put_client_losses(struct page *p, const struct recording *r)
{
	json_begin_array(&p->json, "client_losses");
	for (int source = 1; source < SOURCE_COUNT; source++) {
		struct client_total total = recording_client_total(r, source);
		char *loss = client_total_describe_loss(&total);

		if (*loss)
			put_text(p, xasprintf("The recording lost %s records (%s)%s.",
					      client_source_name(source), loss,
					      source == SOURCE_ALLOC
						      ? ", so objects marked ? are uncertain"
						      : ""));
		free(loss);
	}
	json_end_array(&p->json);
}

static void put_shortfalls(struct page *p, const struct ledger *l)
{
	size_t shown = 0;

	json_begin_array(&p->json, "shortfalls");
	array_for_each (e, &l->events) {
		char *text = shown < MAX_SHORTFALLS ? shortfall_explain(e->event, &e->sum) : NULL;

		shown += text != NULL;
		if (text)
			put_text(p, text);
	}
	json_end_array(&p->json);
}

static void put_ledger(struct page *p, const struct ledger *l)
{
	const struct ledger_event *faults = ledger_faults(l);
	char *unseen = faults && l->r->meta.command_is_target
			       ? ledger_explain_rusage(faults->event, faults->sum.counted,
						       status_command_faults(&l->r->status))
			       : NULL;
	struct json *j = &p->json;

	json_bool(j, "complete", recording_is_complete(l->r));
	json_bool(j, "finished", l->r->status.finished);
	json_count(j, "damaged_chunks", l->r->damaged_chunks);
	json_count(j, "samples", l->samples);
	json_count(j, "lost_samples", l->lost_samples);
	json_count(j, "gaps", l->gaps.len);
	json_count(j, "paused_ns", l->lossy_ns);
	json_count(j, "disabled_ns", l->disabled_ns);
	json_count(j, "sideband_lost", l->sideband_lost);
	json_count(j, "throttled_ns", l->throttled_ns);
	json_string(j, "unseen", unseen);
	json_count(j, "unaccounted", l->unaccounted);
	json_bool(j, "multiplexed", l->is_multiplexed);
	put_shortfalls(p, l);
	put_client_losses(p, l->r);
	free(unseen);
}

void facts_put(struct page *p, const struct ledger *l, const struct filter *filter)
{
	const struct recording *r = l->r;
	const struct meta *meta = &r->meta;
	const struct status *status = &r->status;
	struct json *j = &p->json;

	json_begin_object(j, "facts");
	page_put_name(p, "file", basename(r->name));
	page_put_name(p, "command", title_of(r) == meta->command ? meta->command : NULL);
	page_put_name(p, "target", meta->target);
	page_put_name(p, "invocation", meta->invocation);
	page_put_name(p, "host", meta->hostname);
	page_put_name(p, "kernel", meta->kernel);
	page_put_name(p, "machine", meta->machine);
	json_string(j, "version", UMREC_VERSION);
	json_bool(j, "imported", meta->imported);
	json_bool(j, "has_allocations", recording_has(r, CLIENT_ALLOC));
	json_count(j, "started_ms", meta->start.realtime_ns / NS_PER_MS);
	json_count(j, "elapsed_ns", l->elapsed_ns);
	json_count(j, "cpus", l->cpus.len);
	json_count(j, "exit_status", status->command_ended ? status->exit_status : UNKNOWN);
	json_count(j, "file_bytes", meta->imported ? UNKNOWN : r->file_bytes);
	json_count(j, "recorder_cpu_ns",
		   status->recorder_cpu_ns ? status->recorder_cpu_ns : UNKNOWN);
	json_count(j, "recorder_rss_bytes", status->recorder_rss_bytes);
	put_ledger(p, l);
	put_filter(p, filter);
	json_end_object(j);
}
