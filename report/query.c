#include "report/query.h"

#include "base/units.h"
#include "read/ledger/ledger.h"

static void note_event(struct query *s, const struct event *e)
{
	bool exact_faults = event_is_fault(e) && event_is_exact(e);

	s->only_faults &= exact_faults;
	s->has_faults |= event_is_fault(e);
	s->has_periods |= !exact_faults;
	s->has_addresses |=
		(event_is_fault(e) || e->memory_only) && (e->attr.sample_type & PERF_SAMPLE_ADDR);
	s->has_stacks |= e->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

static void note_client_losses(struct query *s, const struct recording *r)
{
	for (int source = 1; source < SOURCE_COUNT; source++) {
		struct client_total total = recording_client_total(r, source);
		char *loss = client_total_describe_loss(&total);

		if (*loss)
			*array_push(&s->notes) = xasprintf(
				"%s lost %s records (%s)%s. When: umrec stats", r->name,
				client_source_name(source), loss,
				source == SOURCE_ALLOC ? ", so objects marked ? are uncertain"
						       : "");
		free(loss);
	}
}

static void note_caveats(struct query *s, const struct ledger *ledger)
{
	const struct ledger_event *faults = ledger_faults(ledger);
	const struct meta *meta = &ledger->r->meta;
	char *unseen = faults && meta->command_is_target
			       ? ledger_explain_rusage(faults->event, faults->sum.counted,
						       status_command_faults(&ledger->r->status))
			       : NULL;

	if (ledger->lost_samples)
		*array_push(&s->notes) = xasprintf(
			"%s lost %s samples (%s). Loss is not even, so rows whose process existed "
			"during a gap are lower bounds (>=). When and where: umrec stats",
			ledger->r->name, format_count(ledger->lost_samples).text,
			format_percent(ledger->lost_samples, ledger->samples + ledger->lost_samples)
				.text);
	if (!recording_is_complete(ledger->r))
		*array_push(&s->notes) = xasprintf(
			"%s is %s, so rows that may have had more are lower bounds (>=).",
			ledger->r->name, ledger->r->status.finished ? "damaged" : "unfinished");
	if (ledger->disabled_ns)
		*array_push(&s->notes) =
			xasprintf("%s had sampling off on request for %s. When: umrec stats",
				  ledger->r->name, format_duration(ledger->disabled_ns).text);
	if (ledger->sideband_lost)
		*array_push(&s->notes) = xasprintf(
			"%s lost %s side-band records, so some names may be missing or stale.",
			ledger->r->name, format_count(ledger->sideband_lost).text);
	note_client_losses(s, ledger->r);
	if (unseen)
		*array_push(&s->notes) = unseen;
}

static void note_recording(struct query *s, const struct recording *r, const struct filter *filter,
			   size_t files)
{
	struct ledger ledger;

	ledger_make(&ledger, r);
	title_add(&s->title, r, files);
	s->samples += ledger.samples;
	s->lost_samples += ledger.lost_samples;
	s->has_latency |= r->has_completions;
	s->has_populated |= r->meta.populated;
	s->has_allocations |=
		recording_has(r, CLIENT_ALLOC) || recording_client_total(r, SOURCE_ALLOC).clients;
	s->has_um |= recording_has(r, CLIENT_UM);
	for (size_t i = 0; i < ledger.events.len; i++) {
		if (filter->event_wanted[i] &&
		    (ledger.events.items[i].event->role == ROLE_SAMPLES || filter->events.len))
			note_event(s, ledger.events.items[i].event);
	}
	note_caveats(s, &ledger);
	ledger_free(&ledger);
}

/* Samples of different events are never summed. */
static void choose_keys(struct query *s, const struct query_request *request)
{
	struct grouping *parts = s->parts;

	parts[PART_ROWS].keys = request->keys;
	if (s->is_overview) {
		key_list_add(&parts[PART_ROWS].keys, KEY_PID);
		key_list_add(&parts[PART_CODE].keys, KEY_SYM);
		key_list_add(&parts[PART_MAPPINGS].keys, KEY_REGION);
		key_list_add(&parts[PART_KINDS].keys, KEY_KIND);
		key_list_add(&parts[PART_LEVELS].keys, KEY_LEVEL);
	}
	if (s->is_overview && request->path_count > 1)
		key_list_add(&parts[PART_HOSTS].keys, KEY_HOST);
	for (int part = 0; part < PART_COUNT; part++) {
		if (part == PART_TOTAL || parts[part].keys.len)
			key_list_add(&parts[part].keys, KEY_EVENT);
	}
	if (request->callers) {
		parts[PART_CALLERS].keys = parts[s->is_overview ? PART_CODE : PART_ROWS].keys;
		key_list_add(&parts[PART_CALLERS].keys, KEY_STACK);
	}
}

/* These take a pass in time order, so the overview has them only if its first file calls for it. */
static void choose_costly_keys(struct query *s, const struct recording *r)
{
	struct grouping *parts = s->parts;

	if (s->is_overview && recording_names_objects(r))
		parts[PART_OBJECTS].keys = (struct key_list){ 2, { KEY_OBJECT, KEY_EVENT } };
	if (s->is_overview && recording_has(r, CLIENT_MARKER))
		parts[PART_MARKERS].keys = (struct key_list){ 2, { KEY_MARKER, KEY_EVENT } };
	if (parts[PART_OBJECTS].keys.len || key_list_has_objects(&parts[PART_ROWS].keys))
		parts[PART_COVERAGE].keys = (struct key_list){ 2, { KEY_OBJECT_KIND, KEY_KIND } };
}

static void sum_coverage(struct query *s)
{
	struct coverage *c = &s->coverage;

	array_for_each (each, &s->parts[PART_COVERAGE].groups) {
		const struct group *g = *each;
		const char *object = (const char *)g->values[0],
			   *memory = (const char *)g->values[1];
		uint64_t samples = g->sums[SUM_SAMPLES];
		bool charged = object && strcmp(object, object_kind_names[OBJECT_MAPPING]) != 0;
		/* Memory that mremap() has moved is in no known mapping. */
		bool anonymous = memory && (!strcmp(memory, "anonymous") ||
					    !strcmp(memory, "huge") || !strcmp(memory, "unknown"));

		c->samples += object || memory ? samples : 0;
		c->charged += charged ? samples : 0;
		c->anonymous += anonymous ? samples : 0;
		c->anonymous_charged += anonymous && charged ? samples : 0;
		c->uncertain |= g->uncertain;
		for (int kind = 0; object && kind < OBJECT_KINDS; kind++)
			c->by_kind[kind] += strcmp(object, object_kind_names[kind]) ? 0 : samples;
	}
	if (s->parts[PART_COVERAGE].keys.len && !s->has_allocations)
		*array_push(&s->notes) = xstrdup(
			"Only globals, the main stack and mappings have names. To see where "
			"the heap was allocated, record with --alloc.");
}

static int add_file(struct query *s, const struct query_request *request, struct file_queue *q,
		    struct error *err)
{
	struct grouping *used[PART_COUNT];
	struct analysis a;
	size_t count = 0;

	if (analysis_open_next(&a, q, &s->pool, request->symfs, err))
		return -1;
	a.wrappers = request->wrappers;
	if (!s->title.text)
		choose_costly_keys(s, a.r);
	for (int part = 0; part < PART_COUNT; part++) {
		s->parts[part].has_footprints =
			part != PART_CALLERS && key_list_has_objects(&s->parts[part].keys);
		if (s->parts[part].keys.len)
			used[count++] = &s->parts[part];
	}
	/* An event need not be in every file. */
	if (!filter_bind(request->filter, a.r, err)) {
		note_recording(s, a.r, request->filter,
			       file_queue_is_empty(q) && !s->title.text ? 1 : request->path_count);
		group_by_recording(&a, request->filter, used, count);
		s->complete &= recording_is_complete(a.r);
	}
	analysis_close(&a);
	return 0;
}

static void note_unknown_mappings(struct query *s)
{
	const struct grouping *g = &s->parts[s->is_overview ? PART_MAPPINGS : PART_ROWS];
	int at = MAX(key_list_find(&g->keys, KEY_MAPPING), key_list_find(&g->keys, KEY_REGION));
	uint64_t all = 0, unknown = 0;

	array_for_each (group, &g->groups) {
		all += (*group)->sums[SUM_SAMPLES];
		unknown += at >= 0 && !(*group)->values[at] ? (*group)->sums[SUM_SAMPLES] : 0;
	}
	if (s->only_faults && s->has_addresses && unknown > all / 200)
		*array_push(&s->notes) =
			xasprintf("%s faults are in no known mapping. The kernel "
				  "does not report memory that mremap or realloc moves, so other "
				  "such faults may show under what was mapped there before.",
				  format_count(unknown).text);
}

int query_make(struct query *s, const struct query_request *request, struct error *err)
{
	struct file_queue q;
	int rc = 0;

	*s = (struct query){ .is_overview = !request->keys.len,
			     .has_callers = request->callers,
			     .complete = true,
			     .only_faults = true };
	choose_keys(s, request);
	file_queue_init(&q, request->paths, request->path_count);
	while (!rc && !file_queue_is_empty(&q))
		rc = add_file(s, request, &q, err);
	file_queue_free(&q);
	/* Without a title, no file has the event, as the last has said. */
	if (rc || !s->title.text)
		return -1;
	if (request->by == BY_BYTES && !s->has_populated)
		return fail(err, "--by bytes needs the bytes that each fault mapped. Record with "
				 "--populated.");
	if (request->by == BY_TIME && !s->has_latency && !s->has_periods)
		return fail(err, "--by time needs each fault's completion. Record without -e.");
	if (request->callers && !s->has_stacks)
		*array_push(&s->notes) = xstrdup(
			"There are no callers to show. Record with -g or --call-graph dwarf.");
	s->measure = request->by == BY_TIME    ? SUM_PERIOD
		     : request->by == BY_BYTES ? SUM_POPULATED
					       : SUM_SAMPLES;
	array_for_each (total, &s->parts[PART_TOTAL].groups) {
		s->has_weights |= (*total)->in_cycles;
		if (request->by == BY_TIME && (*total)->costs.count)
			s->measure = SUM_COST;
	}
	s->has_addresses |= s->has_weights;
	if (!s->parts[PART_OBJECTS].keys.len)
		note_unknown_mappings(s);
	sum_coverage(s);
	s->shows_event =
		s->parts[PART_TOTAL].groups.len > 1 || key_list_has(&request->keys, KEY_EVENT);
	for (int part = 0; part < PART_COUNT; part++)
		grouping_rank(&s->parts[part], s->measure);
	return 0;
}

void query_free(struct query *s)
{
	for (int part = 0; part < PART_COUNT; part++)
		grouping_free(&s->parts[part]);
	intern_free(&s->pool);
	names_free(&s->notes);
	title_free(&s->title);
}
