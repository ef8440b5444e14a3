#include "export/html/facts.h"

#include <inttypes.h>

#include "export/html/axis.h"
#include "format/shortfall.h"
#include "report/title.h"

#define MAX_NOTES 16 /* of each kind */
#define SHOWN_GAPS 2000

static void put_flag(struct page *p, const char *flag, const char *value)
{
	json_begin_array(&p->json, NULL);
	json_string(&p->json, NULL, flag);
	page_put_text(p, NULL, value);
	json_end_array(&p->json);
}

/* Frees @list. */
static void put_list(struct page *p, const char *flag, struct buffer *list)
{
	if (list->len)
		put_flag(p, flag, buffer_string(list));
	buffer_free(list);
}

/* Frees @text, which may be NULL. */
static void put_note(struct page *p, char *text)
{
	if (text)
		page_put_text(p, NULL, text);
	free(text);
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
	const char *list = NULL;

	array_for_each (name, names) {
		const char *part = list ? strstr(list, *name) : NULL;
		size_t len = strlen(*name);

		if (!part || (part > list && !strchr(", ", part[-1])) || !strchr(", ", part[len]))
			put_flag(p, flag, list = *name);
	}
}

static void put_seconds(struct buffer *text, uint64_t ns)
{
	buffer_printf(text, "%" PRIu64 ".%09" PRIu64, ns / (uint64_t)NS_PER_S,
		      ns % (uint64_t)NS_PER_S);
	while (text->data[text->len - 1] == '0')
		text->len--;
	text->len -= text->data[text->len - 1] == '.';
}

static void put_filter(struct page *p, const struct filter *f, const struct names *wrappers)
{
	struct buffer list = { 0 };

	json_begin_array(&p->json, "filters");
	put_ids(p, "--pid", &f->pids);
	put_ids(p, "--tid", &f->tids);
	put_words(p, "--comm", &f->comms);
	put_words(p, "--program", &f->programs);
	put_words(p, "--event", &f->events);
	put_words(p, "--marker", &f->markers);
	put_words(p, "--object", &f->objects);
	put_words(p, "--sym", &f->syms);
	put_words(p, "--dso", &f->dsos);
	for (int cause = 1; cause < CAUSES; cause++) {
		if (f->causes >> cause & 1)
			put_flag(p, "--cause", cause_names[cause]);
	}
	if (f->cpus) {
		char *cpus = cpumask_format(f->cpus);

		put_flag(p, "--cpu", cpus);
		free(cpus);
	}
	array_for_each (range, &f->addresses) {
		buffer_printf(&list, "0x%" PRIx64 "-0x%" PRIx64, range->first, range->last + 1);
		put_list(p, "--addr", &list);
	}
	if (f->has_time) {
		put_seconds(&list, f->seconds.first);
		buffer_printf(&list, ",");
		if (f->seconds.last != UINT64_MAX)
			put_seconds(&list, f->seconds.last);
		put_list(p, "--time", &list);
	}
	json_end_array(&p->json);
	json_begin_array(&p->json, "wrappers");
	for (size_t i = 0; wrappers && i < wrappers->len; i++)
		put_flag(p, "--wrapper", wrappers->items[i]);
	json_end_array(&p->json);
}

static char *explain_client_loss(const struct recording *r, int source)
{
	struct client_total total = recording_client_total(r, source);
	char *loss = client_total_describe_loss(&total), *text = NULL;

	if (*loss)
		text = xasprintf(
			"The recording lost %s records (%s)%s.", client_source_name(source), loss,
			source == SOURCE_ALLOC ? ", so objects marked ? are uncertain" : "");
	free(loss);
	return text;
}

static void put_notes(struct page *p, const struct ledger *l, const struct names *warnings)
{
	const struct ledger_event *faults = ledger_faults(l);
	size_t shown = 0;

	json_begin_array(&p->json, "notes");
	array_for_each (e, &l->events) {
		char *text = shown < MAX_NOTES ? shortfall_explain(e->event, &e->sum) : NULL;

		shown += text != NULL;
		put_note(p, text);
	}
	for (int source = 1; source < SOURCE_COUNT; source++)
		put_note(p, explain_client_loss(l->r, source));
	if (faults && l->r->meta.command_is_target)
		put_note(p, ledger_explain_rusage(&l->r->meta.events, faults->event,
						  faults->sum.counted,
						  status_command_faults(&l->r->status)));
	for (size_t i = 0; warnings && i < MIN(warnings->len, MAX_NOTES); i++)
		page_put_text(p, NULL, warnings->items[i]);
	json_end_array(&p->json);
}

static int compare_losses(const void *left, const void *right)
{
	const struct gap *a = left, *b = right;

	return a->lost != b->lost ? COMPARE(b->lost, a->lost) : gap_compare_starts(a, b);
}

static void put_gaps(struct page *p, const struct ledger *l, const struct filter *filter)
{
	struct gap_list gaps = { 0 };
	struct buffer packed = { 0 };

	array_for_each (gap, &l->gaps) {
		if (filter_takes_cpu(filter, gap->cpu) &&
		    filter_takes_time(filter, gap->start, gap->end))
			*array_push(&gaps) = *gap;
	}
	array_sort(&gaps, compare_losses);
	for (size_t i = 0; i < MIN(gaps.len, SHOWN_GAPS); i++) {
		const struct gap *gap = &gaps.items[i];

		page_pack(&packed, axis_cpu_row(gap->cpu));
		page_pack(&packed, recording_offset(l->r, gap->start));
		page_pack(&packed, gap->end - MIN(gap->start, gap->end));
		page_pack(&packed, gap->lost);
	}
	page_put_bytes(p, "largest_gaps", &packed);
	json_count(&p->json, "unlisted_gaps", gaps.len - MIN(gaps.len, SHOWN_GAPS));
	buffer_free(&packed);
	array_free(&gaps);
}

static void put_ledger(struct page *p, const struct ledger *l)
{
	struct json *j = &p->json;
	bool clients_lost = false;

	for (int source = 1; source < SOURCE_COUNT; source++) {
		struct client_total total = recording_client_total(l->r, source);

		clients_lost |= client_total_has_loss(&total);
	}
	json_bool(j, "clients_lost", clients_lost);
	json_bool(j, "complete", recording_is_complete(l->r));
	json_bool(j, "finished", l->r->status.finished);
	json_count(j, "damaged_chunks", l->r->damaged_chunks);
	json_count(j, "samples", l->samples);
	json_count(j, "lost_samples", l->lost_samples);
	json_count(j, "gaps", l->gaps.len);
	json_count(j, "lossy_ns", l->lossy_ns);
	json_count(j, "disabled_ns", l->disabled_ns);
	json_count(j, "sideband_lost", l->sideband_lost);
	json_count(j, "throttled_ns", l->throttled_ns);
	json_count(j, "unaccounted", l->unaccounted);
	json_bool(j, "multiplexed", l->is_multiplexed);
}

void facts_put(struct page *p, const struct ledger *l, const struct export_job *job)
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
	json_bool(j, "has_resident", meta->populated);
	json_count(j, "files", r->later_files.len + 1);
	json_count(j, "part", meta->part);
	json_count(j, "started_ms", meta->start.realtime_ns / NS_PER_MS);
	json_count(j, "elapsed_ns", l->elapsed_ns);
	json_count(j, "cpus", l->cpus.len);
	json_count(j, "exit_status", status->command_ended ? status->exit_status : UNKNOWN);
	json_count(j, "file_bytes", meta->imported ? UNKNOWN : r->file_bytes);
	json_count(j, "recorder_cpu_ns",
		   status->recorder_cpu_ns ? status->recorder_cpu_ns : UNKNOWN);
	json_count(j, "recorder_rss_bytes", status->recorder_rss_bytes);
	put_ledger(p, l);
	put_notes(p, l, job->warnings);
	put_gaps(p, l, job->filter);
	put_filter(p, job->filter, job->analysis->wrappers);
	json_end_object(j);
}
