#include "perf-bench/sweep.h"

#include "base/text.h"
#include "events/syntax/parse.h"
#include "perf-bench/workloads/workloads.h"

/* One command with its events. */
struct subject {
	char *title;
	struct names command, flags, periods;
	bool default_events; /* when every fault is sampled */
};

static void add_umrec_row(struct experiment *x, const struct workdir *workdir,
			  const struct sweep *s, const char *threads)
{
	char *flag = xasprintf("--threads=%s", threads), *label = xasprintf("umrec %s", flag);
	size_t row = experiment_add(x, workdir, label, RECORDER_UMREC, flag);

	names_extend(&x->rows.items[row].flags, &s->own_flags);
	free(label);
	free(flag);
}

static void add_rows(struct experiment *x, const struct workdir *workdir, const struct sweep *s)
{
	size_t floor;

	experiment_add(x, workdir, "alone", RECORDER_NONE, "");
	floor = experiment_add(x, workdir, "floor", RECORDER_FLOOR, "");
	names_extend(&x->rows.items[floor].flags, &s->own_flags);
	array_for_each (threads, &s->threads)
		add_umrec_row(x, workdir, s, *threads);
	for (size_t count = 1; !s->threads.len && count < workdir->cpus; count *= 4) {
		char text[24];

		snprintf(text, sizeof(text), "%zu", count);
		add_umrec_row(x, workdir, s, text);
	}
	if (!s->threads.len)
		add_umrec_row(x, workdir, s, "cpu");
	if (workdir->perf_version && !s->without_perf) {
		size_t first = x->rows.len;

		experiment_add_perf_variants(x, workdir);
		experiment_add_tuned_perf(x, workdir);
		/* Dumps are the nearest that perf has to --stacks. */
		for (; s->options->sampling.call_graph.mode == CALL_GRAPH_UNWIND &&
		       first < x->rows.len;
		     first++)
			workdir_add_words(workdir, &x->rows.items[first].flags,
					  "--call-graph=dwarf");
	}
	if (x->default_events && !s->without_perf && !s->options->sampling.call_graph.mode)
		experiment_add_bpftrace(x, workdir);
}

static int run_subject(const struct sweep *s, const struct workdir *workdir,
		       const struct subject *subject, struct results *results, struct error *err)
{
	const struct names *periods = s->periods.len ? &s->periods : &subject->periods;

	for (size_t i = 0; i < MAX(periods->len, 1); i++) {
		struct experiment *x = array_push(&results->experiments);

		x->title = xstrdup(subject->title);
		names_extend(&x->command, &subject->command);
		names_extend(&x->flags, &subject->flags);
		names_extend(&x->flags, &s->shared_flags);
		if (periods->len)
			*array_push(&x->flags) = xasprintf("-c%s", periods->items[i]);
		x->default_events = subject->default_events && !s->options->sampling.frequency &&
				    (periods->len ? !strcmp(periods->items[i], "1")
						  : s->options->sampling.period == 1);
		add_rows(x, workdir, s);
		if (experiment_run(x, workdir, err))
			return -1;
	}
	return 0;
}

/* umrec and perf differ in their default events and rates, so both are always spelled out. */
static int choose_events(const struct sweep *s, const struct workdir *workdir,
			 struct subject *subject, const char *events, struct error *err)
{
	const struct record_options *o = s->options;
	struct event_list list = { 0 };
	int rc = event_list_parse(&list, o->events.len ? o->events.items[0] : events, "/sys", err);

	if (!o->events.len) {
		subject->default_events = !strcmp(events, THREE_FAULT_EVENTS);
		workdir_add_words(workdir, &subject->flags, "-e");
		workdir_add_words(workdir, &subject->flags, events);
	}
	if (!rc && event_is_fault(&list.items[0]))
		workdir_add_words(workdir, &subject->flags, "-d");
	if (!rc && !o->sampling.period && !o->sampling.frequency &&
	    !list.items[0].attr.sample_period) {
		bool rare = event_is_fault(&list.items[0]) ||
			    list.items[0].attr.type == PERF_TYPE_TRACEPOINT;

		workdir_add_words(workdir, &subject->periods, rare ? "1 10" : "1000000 100000");
	}
	event_list_free(&list);
	return rc;
}

/* Takes @subject's contents. */
static int measure(const struct sweep *s, const struct workdir *workdir, struct subject *subject,
		   const char *events, struct results *results, struct error *err)
{
	int rc = choose_events(s, workdir, subject, events, err);

	if (!rc)
		rc = run_subject(s, workdir, subject, results, err);
	free(subject->title);
	names_free(&subject->command);
	names_free(&subject->flags);
	names_free(&subject->periods);
	return rc;
}

static struct subject built_in(const struct workdir *workdir, char *title)
{
	struct subject subject = { .title = title };

	workdir_add_words(workdir, &subject.command, "@umrec workload");
	workdir_add_words(workdir, &subject.command, title);
	return subject;
}

int sweep_run(const struct sweep *sweep, const struct workdir *workdir, struct results *results,
	      struct error *err)
{
	struct subject subject = { 0 };

	if (sweep->command) {
		subject.title = text_join_command(sweep->command);
		for (char *const *word = sweep->command; *word; word++)
			*array_push(&subject.command) = xstrdup(*word);
		return measure(sweep, workdir, &subject, THREE_FAULT_EVENTS, results, err);
	}
	subject = built_in(workdir,
			   xasprintf("matrix %zu %zu", workdir->cpus, matrix_size(workdir->cpus)));
	if (!sweep->options->sampling.call_graph.mode && !sweep->options->target.all_cpus)
		workdir_add_words(workdir, &subject.flags, "--call-graph=dwarf,1024");
	if (measure(sweep, workdir, &subject, "cpu-clock", results, err))
		return -1;
	subject = built_in(workdir, xasprintf("faultstorm %zu 16384 30 read", workdir->cpus));
	if (measure(sweep, workdir, &subject, "page-faults", results, err))
		return -1;
	if (sweep->options->events.len)
		return 0;
	subject = built_in(workdir, xasprintf("faultstorm %zu 16384 30 read", workdir->cpus));
	return measure(sweep, workdir, &subject, THREE_FAULT_EVENTS, results, err);
}
