/* One pass in time order feeds every part of the page. page.h has what each may take of it. */
#include "export/export.h"

#include "export/html/activity.h"
#include "export/html/assets.h"
#include "export/html/facts.h"
#include "export/html/flame.h"
#include "export/html/heat.h"
#include "export/html/rates.h"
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
	struct flame *flame;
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
	s->r = job->analysis->r;
	s->filter = job->filter;
	s->axis = axis_of(s->r, s->filter);
	s->keys.resolver.analysis = job->analysis;
	ledger_make(&s->ledger, s->r);
	choose_events(s);
	s->heat = heat_new();
	s->flame = flame_new(s->events.len);
	activity_init(&s->activity, &s->keys.resolver, s->filter, &s->axis);
}

static void contents_fini(struct contents *s)
{
	activity_fini(&s->activity);
	survey_free(&s->survey);
	traffic_free(&s->traffic);
	rates_free(&s->rates);
	flame_free(s->flame);
	heat_free(s->heat);
	array_for_each (e, &s->events)
		tops_free(e->tops);
	array_free(&s->events);
	ledger_free(&s->ledger);
	key_reader_free(&s->keys);
}

static void take_sample(struct contents *s, const struct item *item)
{
	struct resolver *resolver = &s->keys.resolver;
	struct heat_touch touch = { &resolver->who, item->object.origin, s->series[item->event] - 1,
				    axis_column(&s->axis, item->time), item->sample.addr };
	uint64_t weight =
		period_varies(&s->r->meta.events.items[item->event]) ? item->sample.period : 1;

	if (!s->series[item->event]) {
		s->unshown_samples++;
		return;
	}
	if (item_has_data_address(item, s->r))
		heat_add(s->heat, &touch, weight);
	rates_add_sample(&s->rates, touch.series, item->cpu, touch.column, weight);
	flame_add(s->flame, resolver, touch.series, item, weight);
	tops_add(s->events.items[touch.series].tops, &s->keys, item,
		 s->r->damaged_chunks ||
			 filter_may_have_lost(s->filter, s->r, resolver->who.program,
					      STREAM_NO_CPU));
	activity_note_sample(&s->activity, item);
}

static enum series series_of(const struct um_values *um)
{
	if (um_is_fault(um))
		return um->kind == UM_GPU_FAULT ? SERIES_GPU_FAULTS : SERIES_CPU_FAULTS;
	return um->kind == UM_HTOD ? SERIES_HTOD : um->kind == UM_DTOH ? SERIES_DTOH : SERIES_DTOD;
}

static void take_gpu_record(struct contents *s, const struct item *item)
{
	const struct client_record *r = item->client;
	struct heat_touch touch = { &s->keys.resolver.who, item->object.origin, series_of(&r->um),
				    axis_column(&s->axis, r->time), r->um.address };

	traffic_add(&s->traffic, item);
	if (r->type != CLIENT_UM || (!um_is_fault(&r->um) && !um_is_migration(&r->um)))
		return;
	if (um_is_fault(&r->um))
		heat_add(s->heat, &touch, 1);
	else
		heat_add_range(s->heat, &touch, r->um.value);
	rates_add_gpu(&s->rates, touch.series, &s->axis, r);
}

static void read_recording(struct contents *s)
{
	struct timeline *t =
		timeline_open(&s->keys.resolver, s->filter, WANT_ALL | WANT_CAUSES | WANT_REJECTED);

	survey_begin(&s->survey, &s->keys, s->filter);
	timeline_on_slice(t, activity_take_slice, &s->activity);
	for (const struct item *item; (item = timeline_next(t));) {
		const struct client_record *r = item->client;

		survey_take(&s->survey, item);
		if (r)
			activity_take(&s->activity, item);
		if (item->rejected)
			continue;
		if (filter_counts(s->filter, item))
			take_sample(s, item);
		else if (r && (r->type == CLIENT_UM || r->type == CLIENT_KERNEL))
			take_gpu_record(s, item);
	}
	timeline_close(t);
	survey_end(&s->survey, s->r->end_time);
	rates_add_gaps(&s->rates, s->r, s->filter, &s->axis);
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
		tops_put(shown->tops, p, s->events.len);
		json_end_object(&p->json);
	}
	json_end_array(&p->json);
}

static void put_data(struct contents *s, FILE *out)
{
	struct page p = { .json = { .out = out, .in_html = true } };
	struct findings findings = findings_make(&s->survey.evidence);

	json_begin_object(&p.json, NULL);
	json_count(&p.json, "start_ns", recording_offset(s->r, s->axis.start));
	json_count(&p.json, "span_ns", s->axis.span_ns);
	json_count(&p.json, "column_ns", s->axis.column_ns);
	facts_put(&p, &s->ledger, s->filter);
	findings_put(&p.json, &findings);
	findings_free(&findings);
	put_events(s, &p);
	heat_put(s->heat, &p);
	flame_put(s->flame, &p);
	rates_put(&s->rates, &p, &s->ledger, s->filter);
	marks_put(s->activity.marks, &p);
	gauges_put(&s->activity.gauges, &p);
	traffic_put(&s->traffic, &p);
	page_put_names(&p);
	json_end_object(&p.json);
	page_free(&p);
}

int export_html(const struct export_job *job, struct error *err)
{
	struct contents s = { 0 };

	(void)err;
	contents_init(&s, job);
	read_recording(&s);
	assets_put_opening(job->out);
	put_data(&s, job->out);
	assets_put_closing(job->out);
	contents_fini(&s);
	return 0;
}
