/* One pass in time order feeds every part of the page. page.h has what each may take of it. */
#include "export/export.h"

#include "export/html/activity.h"
#include "export/html/assets.h"
#include "export/html/facts.h"
#include "export/html/heat.h"
#include "export/html/rates.h"
#include "export/html/sizes.h"
#include "export/html/tops.h"
#include "export/html/traffic.h"
#include "read/passes/gpu/um.h"
#include "read/timeline.h"
#include "report/findings/survey.h"

struct shown_event {
	const struct ledger_event *ledger;
	struct tops *tops;
};

struct contents {
	const struct export_job *job;
	const struct recording *r;
	const struct filter *filter;
	struct ledger ledger;
	struct axis axis;
	struct key_reader keys;

	/* Samples of different events are never summed, so each has a series of its own. */
	ARRAY(struct shown_event) events;
	uint8_t series[MAX_EVENTS]; /* by event, plus one; 0 if it is not shown */
	uint64_t unshown_samples;

	struct heat *heat;
	struct breakdown *breakdown;
	struct sizes sizes;
	struct rates rates;
	struct traffic traffic;
	struct activity activity;
	struct survey survey;
};

static int compare_events(const void *left, const void *right)
{
	const struct ledger_event *a = ((const struct shown_event *)left)->ledger,
				  *b = ((const struct shown_event *)right)->ledger;

	return a->sum.samples != b->sum.samples ? COMPARE(b->sum.samples, a->sum.samples)
						: COMPARE(a, b);
}

static bool is_counted(const struct contents *s, const struct event *e)
{
	return e->role == ROLE_SAMPLES || (e->role == ROLE_SCHEDULING && s->filter->events.len);
}

/* As in `report`, events with one name are one event. */
static size_t series_named(const struct contents *s, size_t among, const char *name)
{
	size_t i = 0;

	while (i < among && strcmp(s->events.items[i].ledger->event->name, name) != 0)
		i++;
	return i;
}

static void choose_events(struct contents *s)
{
	const struct ledger_event *first = s->ledger.events.items;
	size_t shown = 0;

	array_for_each (e, &s->ledger.events) {
		if (s->filter->event_wanted[e - first] && is_counted(s, e->event))
			array_push(&s->events)->ledger = e;
	}
	array_sort(&s->events, compare_events);
	array_for_each (e, &s->events) {
		const struct ledger_event *ledger = e->ledger;
		size_t series = series_named(s, shown, ledger->event->name);

		if (series == MAX_SHOWN_EVENTS)
			continue;
		if (series == shown)
			s->events.items[shown++] = (struct shown_event){ ledger, tops_new() };
		s->series[ledger - first] = series + 1;
	}
	s->events.len = shown;
}

static void contents_init(struct contents *s, const struct export_job *job)
{
	s->job = job;
	s->r = job->analysis->r;
	s->filter = job->filter;
	s->axis = axis_of(s->r, s->filter);
	s->keys.resolver.analysis = job->analysis;
	ledger_make(&s->ledger, s->r);
	choose_events(s);
	s->heat = heat_new();
	s->breakdown = breakdown_new(&s->axis, &s->keys, s->events.len);
	s->sizes.gauges.axis = &s->axis;
	activity_init(&s->activity, &s->keys.resolver, s->filter, &s->axis);
}

static void contents_fini(struct contents *s)
{
	activity_fini(&s->activity);
	survey_free(&s->survey);
	traffic_free(&s->traffic);
	rates_free(&s->rates);
	breakdown_free(s->breakdown);
	sizes_free(&s->sizes);
	heat_free(s->heat);
	array_for_each (e, &s->events)
		tops_free(e->tops);
	array_free(&s->events);
	ledger_free(&s->ledger);
	key_reader_free(&s->keys);
}

static void take_sample(struct contents *s, struct entered_item sample)
{
	const struct item *item = sample.item;
	const struct identity *who = &s->keys.resolver.who;
	unsigned int event = s->series[item->event] - 1;
	struct heat_touch touch = { who, item->object.origin,
				    series_with_cause(event, item->why.cause),
				    axis_column(&s->axis, item->time), item->sample.addr };
	uint64_t weight =
		period_varies(&s->r->meta.events.items[item->event]) ? item->sample.period : 1;
	bool lower_bound = s->r->damaged_chunks ||
			   filter_may_have_lost(s->filter, s->r, who->program, STREAM_NO_CPU);

	if (!s->series[item->event]) {
		s->unshown_samples++;
		return;
	}
	if (item_has_data_address(item, s->r))
		heat_add(s->heat, &touch, weight);
	rates_add_sample(&s->rates, event, item, touch.column, weight);
	breakdown_add_sample(s->breakdown, sample, event, weight, lower_bound);
	tops_add(s->events.items[event].tops, &s->keys, item, lower_bound);
	activity_note_sample(&s->activity, item);
}

static unsigned int series_of(const struct um_values *um)
{
	if (um_is_fault(um))
		return um->kind == UM_GPU_FAULT ? SERIES_GPU_FAULTS : SERIES_CPU_FAULTS;
	return series_with_cause(um->kind == UM_HTOD   ? SERIES_HTOD
				 : um->kind == UM_DTOH ? SERIES_DTOH
						       : SERIES_DTOD,
				 um->flags < UM_CAUSES ? um->flags : CAUSE_UNKNOWN);
}

static void take_gpu_record(struct contents *s, struct entered_item record)
{
	const struct client_record *r = record.item->client;
	struct heat_touch touch = { &s->keys.resolver.who, record.item->object.origin,
				    series_of(&r->um), axis_column(&s->axis, r->time),
				    r->um.address };

	traffic_add(&s->traffic, s->breakdown, record);
	if (r->type != CLIENT_UM || (!um_is_fault(&r->um) && !um_is_migration(&r->um)))
		return;
	if (um_is_fault(&r->um))
		heat_add(s->heat, &touch, traffic_faults(&r->um));
	else
		heat_add_range(s->heat, &touch, r->um.value);
	rates_add_gpu(&s->rates, touch.series, &s->axis, r);
}

static void read_recording(struct contents *s)
{
	struct timeline *t = timeline_open(&s->keys.resolver, s->filter,
					   WANT_ALL | WANT_CAUSES | WANT_REJECTED | WANT_RESIDENT);

	survey_begin(&s->survey, &s->keys, s->filter);
	timeline_on_slice(t, activity_take_slice, &s->activity);
	for (const struct item *item; (item = timeline_next(t));) {
		struct entered_item entered = { item, timeline_slices(t) };
		const struct client_record *r = item->client;

		sizes_take(&s->sizes, item, &s->keys.resolver.who, s->filter);
		if (item->type == ITEM_RESIDENT)
			continue;
		survey_take(&s->survey, item);
		activity_take(&s->activity, item);
		if (item->rejected)
			continue;
		if (filter_counts(s->filter, item))
			take_sample(s, entered);
		else if (r && (r->type == CLIENT_UM || client_is_gpu_work(r)))
			take_gpu_record(s, entered);
	}
	timeline_close(t);
	survey_end(&s->survey, s->r->end_time);
	rates_add_gaps(&s->rates, s->r, s->filter, &s->axis);
	sizes_add_heap(&s->sizes, s->job->analysis, s->filter);
}

/* A gap has the samples of all events. The ledger knows each event's part of them, on each CPU. */
static void put_loss(struct contents *s, struct page *p, const struct ledger_event *e)
{
	struct buffer packed = { 0 };

	json_count(&p->json, "kept", e->sum.samples);
	json_count(&p->json, "lost",
		   e->sum.samples == s->ledger.samples && !s->r->has_completions
			   ? s->ledger.lost_samples
			   : entry_lost(&e->sum));
	array_for_each (cpu, &s->ledger.cpus) {
		uint64_t lost = entry_lost(&cpu->events[e - s->ledger.events.items]);

		if (!cpu->lost || lost == UNKNOWN)
			continue;
		page_pack(&packed, axis_cpu_row(cpu->cpu->cpu));
		page_pack(&packed, lost);
		page_pack(&packed, cpu->lost);
	}
	page_put_bytes(p, "lost_by_cpu", &packed);
	buffer_free(&packed);
}

static void put_causes(struct page *p)
{
	json_begin_array(&p->json, "causes");
	for (int cause = 0; cause < CAUSES; cause++)
		json_string(&p->json, NULL, cause_names[cause]);
	json_end_array(&p->json);
	json_begin_array(&p->json, "migration_causes");
	for (int cause = 0; cause < UM_CAUSES; cause++)
		json_string(&p->json, NULL, um_cause_name(cause));
	json_end_array(&p->json);
}

static void put_events(struct contents *s, struct page *p)
{
	json_count(&p->json, "unshown_samples", s->unshown_samples);
	json_begin_array(&p->json, "events");
	array_for_each (shown, &s->events) {
		const struct event *e = shown->ledger->event;

		json_begin_object(&p->json, NULL);
		page_put_name(p, "name", e->name);
		json_bool(&p->json, "every_fault", event_is_fault(e) && event_is_exact(e));
		json_bool(&p->json, "has_stacks",
			  e->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER));
		if (period_varies(e))
			json_string(&p->json, "period_noun", event_is_fault(e) ? "fault" : "event");
		if (period_is_time(e))
			json_bool(&p->json, "is_clock", true);
		put_loss(s, p, shown->ledger);
		tops_put(shown->tops, p, s->events.len);
		json_end_object(&p->json);
	}
	json_end_array(&p->json);
}

/* @out has all of the page so far. */
static void put_data(struct contents *s, FILE *out)
{
	struct page p = { .json = { .out = out, .in_html = true } };
	struct findings findings = findings_make(&s->survey.evidence);
	size_t taken;

	json_begin_object(&p.json, NULL);
	json_count(&p.json, "start_ns", recording_offset(s->r, s->axis.start));
	json_count(&p.json, "span_ns", s->axis.span_ns);
	json_count(&p.json, "column_ns", s->axis.column_ns);
	facts_put(&p, &s->ledger, s->job);
	put_causes(&p);
	findings_put(&p.json, &findings);
	findings_free(&findings);
	put_events(s, &p);
	heat_put(s->heat, &p);
	rates_put(&s->rates, &p, &s->ledger, s->filter);
	marks_put(s->activity.marks, &p);
	gauges_put(&s->activity.gauges, &p, "gauges");
	gauges_put(&s->sizes.gauges, &p, "sizes");
	taken = ftell(out) + p.name_bytes + assets_closing_bytes();
	breakdown_put(s->breakdown, &p, PAGE_MAX_BYTES - MIN(taken, PAGE_MAX_BYTES));
	page_put_names(&p);
	json_end_object(&p.json);
	page_free(&p);
}

/* The page is made in memory, because a pipe does not tell how much has been written to it. */
int export_html(const struct export_job *job, struct error *err)
{
	struct contents s = { 0 };
	char *text = NULL;
	size_t len = 0;
	FILE *page = open_memstream(&text, &len);

	if (!page)
		return fail(err, "there is no memory left for the page.");
	contents_init(&s, job);
	read_recording(&s);
	analysis_warn(job->analysis);
	assets_put_opening(page);
	put_data(&s, page);
	assets_put_closing(page);
	contents_fini(&s);
	if (ferror(page) | fclose(page)) {
		free(text);
		return fail(err, "there is no memory left for the page.");
	}
	fwrite(text, 1, len, job->out);
	free(text);
	return 0;
}
