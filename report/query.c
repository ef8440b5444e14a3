#include "report/query.h"

#include "base/units.h"
#include "events/configure.h"
#include "read/ledger/ledger.h"
#include "report/gpu/collect.h"

static void note_event(struct query *q, const struct recording *r, const struct event *e)
{
	bool exact_faults = event_is_fault(e) && event_is_exact(e);

	if (period_is_time(e))
		*array_push(&q->clocks) = xstrdup(e->name);
	q->only_clocks &= period_is_time(e);
	q->lacks_latency |= exact_faults && !r->has_completions && !r->meta.imported;
	q->only_faults &= exact_faults;
	q->has_faults |= event_is_fault(e);
	q->has_periods |= !exact_faults;
	q->has_kernel_mode |= !e->attr.exclude_kernel;
	q->has_addresses |=
		(event_is_fault(e) || e->memory_only) && (e->attr.sample_type & PERF_SAMPLE_ADDR);
	q->has_stacks |= e->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

static void note_client_losses(struct query *q, const struct recording *r)
{
	for (int source = 1; source < SOURCE_COUNT; source++) {
		struct client_total total = recording_client_total(r, source);
		char *loss = client_total_describe_loss(&total);

		if (*loss)
			*array_push(&q->notes) = xasprintf(
				"%s lost %s records (%s)%s. When: umrec stats", r->name,
				client_source_name(source), loss,
				source == SOURCE_ALLOC ? ", so objects marked ? are uncertain"
						       : "");
		free(loss);
	}
}

static void note_caveats(struct query *q, const struct ledger *ledger)
{
	const struct ledger_event *faults = ledger_faults(ledger);
	const struct meta *meta = &ledger->r->meta;
	char *unseen =
		faults && meta->command_is_target
			? ledger_explain_rusage(&meta->events, faults->event, faults->sum.counted,
						status_command_faults(&ledger->r->status))
			: NULL;

	if (ledger->lost_samples)
		*array_push(&q->notes) = xasprintf(
			"%s lost %s samples (%s). Loss is not even, so rows whose process existed "
			"during a gap are lower bounds (>=). When and where: umrec stats",
			ledger->r->name, format_count(ledger->lost_samples).text,
			format_percent(ledger->lost_samples, ledger->samples + ledger->lost_samples)
				.text);
	if (!recording_is_complete(ledger->r))
		*array_push(&q->notes) = xasprintf(
			"%s is %s, so rows that may have had more are lower bounds (>=).",
			ledger->r->name, ledger->r->status.finished ? "damaged" : "unfinished");
	if (ledger->disabled_ns)
		*array_push(&q->notes) =
			xasprintf("%s had sampling off on request for %s. When: umrec stats",
				  ledger->r->name, format_duration(ledger->disabled_ns).text);
	if (ledger->sideband_lost)
		*array_push(&q->notes) = xasprintf(
			"%s lost %s side-band records, so some names may be missing or stale.",
			ledger->r->name, format_count(ledger->sideband_lost).text);
	q->has_shortfall |= ledger_note_shortfalls(ledger, &q->notes);
	note_client_losses(q, ledger->r);
	if (unseen)
		*array_push(&q->notes) = unseen;
}

static void note_fact(struct query *q, const char *label, const char *text)
{
	if (text)
		*array_push(&q->header) = xasprintf("%-9s %s", label, text);
}

static void note_header(struct query *q, const struct recording *r)
{
	const struct meta *m = &r->meta;
	time_t start = (time_t)(m->start.realtime_ns / NS_PER_S);
	char date[64] = "";
	struct tm utc;

	if (start && gmtime_r(&start, &utc))
		strftime(date, sizeof(date), "%F %T UTC", &utc);
	note_fact(q, "file", r->name);
	note_fact(q, "started", *date ? date : NULL);
	note_fact(q, "duration", format_duration(recording_offset(r, r->end_time)).text);
	note_fact(q, "hostname", m->hostname);
	note_fact(q, "kernel", m->kernel);
	note_fact(q, "arch", m->machine);
	note_fact(q, "cpus", m->cpus.len ? format_count(m->cpus.len).text : NULL);
	note_fact(q, "umrec", m->imported ? NULL : m->umrec_version);
	note_fact(q, "cmdline", m->invocation);
	array_for_each (e, &m->events) {
		char *text = event_describe(e);

		note_fact(q, "event", e->role == ROLE_SIDEBAND ? NULL : text);
		free(text);
	}
}

static void note_recording(struct query *q, const struct recording *r, const struct filter *filter,
			   size_t files)
{
	struct ledger ledger;

	ledger_make(&ledger, r);
	title_add(&q->title, r, files);
	note_header(q, r);
	q->is_of_command |= title_is_command(r);
	q->samples += ledger.samples;
	q->lost_samples += ledger.lost_samples;
	q->has_latency |= r->has_completions;
	q->has_populated |= r->meta.populated;
	q->has_allocations |=
		recording_has(r, CLIENT_ALLOC) || recording_client_total(r, SOURCE_ALLOC).clients;
	q->has_um |= recording_has(r, CLIENT_UM);
	for (size_t i = 0; i < ledger.events.len; i++) {
		if (filter->event_wanted[i] &&
		    (ledger.events.items[i].event->role == ROLE_SAMPLES || filter->events.len))
			note_event(q, r, ledger.events.items[i].event);
	}
	note_caveats(q, &ledger);
	ledger_free(&ledger);
}

/* Samples of different events are never summed. */
static void choose_keys(struct query *q, const struct query_request *request)
{
	struct grouping *parts = q->parts;

	parts[PART_ROWS].keys = request->keys;
	/* An offset means nothing without its file. */
	if (key_list_has(&request->keys, KEY_OFFSET)) {
		key_list_add(&parts[PART_ROWS].keys, KEY_SECTION);
		key_list_add(&parts[PART_ROWS].keys, KEY_MAPPING);
	}
	if (q->is_overview) {
		key_list_add(&parts[PART_ROWS].keys, KEY_PID);
		key_list_add(&parts[PART_CODE].keys, KEY_SYM);
		key_list_add(&parts[PART_MAPPINGS].keys, KEY_REGION);
		key_list_add(&parts[PART_KINDS].keys, KEY_KIND);
		key_list_add(&parts[PART_CAUSES].keys, KEY_CAUSE);
		key_list_add(&parts[PART_LEVELS].keys, KEY_LEVEL);
	}
	if (q->is_overview && request->path_count > 1)
		key_list_add(&parts[PART_HOSTS].keys, KEY_HOST);
	for (int part = 0; part < PART_COUNT; part++) {
		if (part == PART_TOTAL || parts[part].keys.len)
			key_list_add(&parts[part].keys, KEY_EVENT);
	}
	if (request->children) {
		q->inclusive.keys = parts[PART_ROWS].keys;
		parts[PART_FRAMES].keys = row_stacks_frame_keys(&q->inclusive.keys);
	} else if (request->callers) {
		parts[PART_CALLERS].keys = parts[q->is_overview ? PART_CODE : PART_ROWS].keys;
		key_list_add(&parts[PART_CALLERS].keys, KEY_STACK);
	}
}

/* These take a pass in time order, so the overview has them only if its first file calls for it. */
static void choose_costly_keys(struct query *q, const struct recording *r)
{
	struct grouping *parts = q->parts;

	if (q->is_overview && recording_names_objects(r))
		parts[PART_OBJECTS].keys = (struct key_list){ 2, { KEY_OBJECT, KEY_EVENT } };
	if (q->is_overview && recording_has(r, CLIENT_MARKER))
		parts[PART_MARKERS].keys = (struct key_list){ 2, { KEY_MARKER, KEY_EVENT } };
	if (parts[PART_OBJECTS].keys.len || key_list_has_objects(&parts[PART_ROWS].keys))
		parts[PART_COVERAGE].keys = (struct key_list){ 2, { KEY_OBJECT_KIND, KEY_KIND } };
}

static void sum_coverage(struct query *q)
{
	struct coverage *c = &q->coverage;

	array_for_each (each, &q->parts[PART_COVERAGE].groups) {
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
	if (q->parts[PART_COVERAGE].keys.len && !q->has_allocations)
		*array_push(&q->notes) = xasprintf(
			"Only globals, the main stack and mappings have names. To see where the "
			"heap was allocated, %s.",
			q->is_of_command ? "record with --alloc"
					 : "start the program with `umrec record --alloc`");
}

static int add_file(struct query *q, const struct query_request *request, struct file_queue *files,
		    struct error *err)
{
	struct grouping *used[PART_COUNT];
	struct survey_job *job = NULL;
	struct analysis a;
	size_t count = 0;

	if (analysis_open_next(&a, files, &q->pool, request->symfs, err))
		return -1;
	a.wrappers = request->wrappers;
	if (!q->title.text)
		choose_costly_keys(q, a.r);
	for (int part = 0; part < PART_COUNT; part++) {
		q->parts[part].has_footprints = part != PART_CALLERS && part != PART_FRAMES &&
						key_list_has_objects(&q->parts[part].keys);
		if (q->parts[part].keys.len && part != PART_CAUSES)
			used[count++] = &q->parts[part];
	}
	/* An event need not be in every file. */
	if (!filter_bind(request->filter, a.r, err)) {
		note_recording(q, a.r, request->filter,
			       file_queue_is_empty(files) && !q->title.text ? 1
									    : request->path_count);
		if (q->is_overview && (q->has_faults || thread_times_are_recorded(a.r)))
			job = survey_start(&q->survey, &a, request->filter, &q->parts[PART_CAUSES]);
		group_by_recording(&a, request->filter, used, count);
		survey_wait(job, a.r);
		if (q->is_overview && !request->filter->events.len)
			gpu_collect(&q->gpu, &a, request->filter);
		q->complete &= recording_is_complete(a.r);
	}
	analysis_close(&a);
	return 0;
}

static void note_unknown_mappings(struct query *q)
{
	const struct grouping *g = &q->parts[q->is_overview ? PART_MAPPINGS : PART_ROWS];
	int at = MAX(key_list_find(&g->keys, KEY_MAPPING), key_list_find(&g->keys, KEY_REGION));
	uint64_t all = 0, unknown = 0;

	array_for_each (group, &g->groups) {
		all += (*group)->sums[SUM_SAMPLES];
		unknown += at >= 0 && !(*group)->values[at] ? (*group)->sums[SUM_SAMPLES] : 0;
	}
	if (q->only_faults && q->has_addresses && unknown > all / 200)
		*array_push(&q->notes) =
			xasprintf("%s faults are in no known mapping. The kernel "
				  "does not report memory that mremap or realloc moves, so other "
				  "such faults may show under what was mapped there before.",
				  format_count(unknown).text);
}

static int choose_measure(struct query *q, enum ranking by, struct error *err)
{
	bool has_costs = false, knows_periods = q->has_periods;

	if (by == BY_BYTES && !q->has_populated)
		return fail(err, "--by bytes needs the bytes that each fault mapped. %s",
			    q->has_faults ? "Record with --populated."
					  : "These samples are not of faults, so leave it out.");
	if (by == BY_TIME && !q->has_latency && !q->has_periods)
		return fail(err, "--by time needs each fault's completion. Record without -e, or "
				 "with --latency.");
	array_for_each (total, &q->parts[PART_TOTAL].groups) {
		q->has_weights |= (*total)->in_cycles;
		has_costs |= (*total)->costs.count > 0;
		knows_periods &= (*total)->sums[SUM_PERIOD] > 0;
	}
	if (by == BY_BYTES)
		q->measure = SUM_POPULATED;
	else if (by == BY_TIME && has_costs)
		q->measure = SUM_COST;
	else
		q->measure = knows_periods ? SUM_PERIOD : SUM_SAMPLES;
	return 0;
}

/* A function that only calls others gets a row too. The rows take the order of their inclusive
 * sums. */
static void add_children(struct query *q)
{
	struct grouping *rows = &q->parts[PART_ROWS];
	ARRAY(struct group *) ranked = { 0 };

	row_stacks_include(&q->stacks, &q->inclusive, &q->parts[PART_FRAMES], q->has_callers);
	query_rank(q, &q->inclusive);
	array_for_each (all, &q->inclusive.groups) {
		struct group *row = grouping_find_or_add(rows, (*all)->values);

		row->name = (*all)->name;
		*array_push(&ranked) = row;
	}
	for (size_t i = 0; i < ranked.len; i++)
		rows->groups.items[i] = ranked.items[i];
	array_free(&ranked);
}

/* An inclusive row needs the samples of its callees, so --sym and --dso then wait for the rows. */
static int add_files(struct query *q, const struct query_request *request, struct error *err)
{
	const struct key_list *keys = &request->keys;
	struct query_request own = *request;
	struct filter filter = *request->filter;
	struct file_queue files;
	int rc = 0;

	if (request->children &&
	    (key_list_has(keys, KEY_SYM) || (key_list_has(keys, KEY_DSO) && !filter.syms.len))) {
		q->row_filter = request->filter;
		filter.syms.len = filter.dsos.len = 0;
		own.filter = &filter;
	}
	file_queue_init(&files, request->paths, request->path_count);
	while (!rc && !file_queue_is_empty(&files))
		rc = add_file(q, &own, &files, err);
	file_queue_free(&files);
	/* Without a title, no file has the event, as the last has said. */
	return rc || !q->title.text ? -1 : 0;
}

static int finish_survey(struct query *q, const struct query_request *request, struct error *err)
{
	const struct survey *s = &q->survey;

	q->findings = findings_make(&s->evidence);
	if (s->is_cut)
		*array_push(&q->notes) = xasprintf(
			"Causes and findings cover only the first %s samples, up to %.3f s%s, "
			"because "
			"they are worked out on one CPU. For all of them: umrec report --faults",
			format_count(s->max_samples).text, (double)s->cut_at_ns / NS_PER_S,
			request->path_count > 1 ? " in the last file that they reach" : "");
	if (!request->off_cpu)
		return 0;
	if (!s->has_times)
		return fail(err, "--off-cpu needs each time that a thread left its CPU. Record "
				 "with --sched.");
	if (s->times.unseen_wakeups)
		*array_push(&q->notes) = xasprintf(
			"%s wake-ups were not recorded, so any wait for a CPU after them counts as "
			"blocked. To see every wake-up, record with -a, as root.",
			format_count(s->times.unseen_wakeups).text);
	if (!s->times.stacks[THREAD_WAITING].groups.len &&
	    !s->times.stacks[THREAD_BLOCKED].groups.len)
		*array_push(&q->notes) = xstrdup("To see where threads left their CPUs, record "
						 "with --sched and -g, as root.");
	return 0;
}

int query_make(struct query *q, const struct query_request *request, struct error *err)
{
	*q = (struct query){ .is_overview = !request->keys.len,
			     .has_callers = request->callers,
			     .has_children = request->children,
			     .stacks = { request->max_depth, request->top_down },
			     .complete = true,
			     .only_clocks = true,
			     .only_faults = true };
	q->survey.max_samples =
		request->all_faults || request->off_cpu ? 0 : OVERVIEW_SURVEY_SAMPLES;
	q->survey.times.wants_stacks = request->off_cpu;
	q->survey.wants_slowest = request->all_faults;
	choose_keys(q, request);
	if (add_files(q, request, err) || choose_measure(q, request->by, err))
		return -1;
	if ((request->callers || request->children) && !q->has_stacks)
		*array_push(&q->notes) = xstrdup(
			"There are no callers to show. Record with -g or --call-graph dwarf.");
	q->has_addresses |= q->has_weights;
	if (!q->parts[PART_OBJECTS].keys.len)
		note_unknown_mappings(q);
	sum_coverage(q);
	if (finish_survey(q, request, err))
		return -1;
	gpu_summary_rank(&q->gpu, false);
	q->shows_event =
		q->parts[PART_TOTAL].groups.len > 1 || key_list_has(&request->keys, KEY_EVENT);
	for (int part = 0; part < PART_COUNT; part++) {
		if (part != PART_CALLERS && part != PART_FRAMES && part != PART_COVERAGE)
			query_rank(q, &q->parts[part]);
	}
	if (q->has_children)
		add_children(q);
	else
		row_stacks_index(&q->stacks, &q->parts[q->is_overview ? PART_CODE : PART_ROWS],
				 &q->parts[PART_CALLERS]);
	return 0;
}

void query_free(struct query *q)
{
	for (int part = 0; part < PART_COUNT; part++)
		grouping_free(&q->parts[part]);
	grouping_free(&q->inclusive);
	array_free(&q->stacks.entries);
	survey_free(&q->survey);
	findings_free(&q->findings);
	gpu_summary_free(&q->gpu);
	intern_free(&q->pool);
	names_free(&q->clocks);
	names_free(&q->header);
	names_free(&q->notes);
	title_free(&q->title);
}

void query_rank(const struct query *q, struct grouping *table)
{
	grouping_rank(table, q->measure, q->measure == SUM_PERIOD ? &q->parts[PART_TOTAL] : NULL);
}

const struct group *query_total(const struct query *q, const struct grouping *table,
				const struct group *row)
{
	return grouping_find(&q->parts[PART_TOTAL],
			     &row->values[key_list_find(&table->keys, KEY_EVENT)]);
}

const struct group *query_inclusive(const struct query *q, const struct grouping *table,
				    const struct group *row)
{
	return q->has_children && table == &q->parts[PART_ROWS]
		       ? grouping_find(&q->inclusive, row->values)
		       : row;
}

bool query_takes_row(const struct query *q, const struct grouping *table, const struct group *row)
{
	int sym = key_list_find(&table->keys, KEY_SYM), dso = key_list_find(&table->keys, KEY_DSO);
	const struct function_key *f;

	if (!q->row_filter || (sym < 0 && dso < 0))
		return true;
	if (sym < 0)
		return filter_takes_function(q->row_filter, NULL, (const char *)row->values[dso]);
	f = (const struct function_key *)row->values[sym];
	return filter_takes_function(q->row_filter, f->function, f->dso);
}

figure_fn *query_format(const struct query *q, const struct group *total, enum measure measure)
{
	if (measure == SUM_COST)
		return total->in_cycles ? format_count : format_duration;
	array_for_each (name, &q->clocks) {
		if (measure == SUM_PERIOD && !strcmp(*name, (const char *)total->values[0]))
			return format_duration;
	}
	return measure == SUM_POPULATED ? format_memory : format_count;
}

const char *query_noun(const struct query *q, enum measure measure)
{
	if (measure == SUM_POPULATED)
		return "bytes";
	if (measure == SUM_COST)
		return q->has_weights && !q->has_latency ? "cycles" : "time";
	if (measure == SUM_PERIOD)
		return q->only_clocks ? "time" : "events";
	return q->only_faults ? "faults" : "samples";
}

char *query_describe_coverage(const struct query *q)
{
	const struct coverage *c = &q->coverage;
	struct buffer text = { 0 };

	buffer_printf(&text, "Coverage: %s of the %s have an object",
		      format_percent(c->charged, c->samples).text,
		      q->only_faults ? "faults" : "data addresses");
	if (c->anonymous)
		buffer_printf(&text, ", and %s of those on anonymous memory",
			      format_percent(c->anonymous_charged, c->anonymous).text);
	buffer_printf(&text, "%s.", c->charged < c->samples ? ". The rest show their mapping" : "");
	return buffer_string(&text);
}
