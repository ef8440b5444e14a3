#include "report/views/off_cpu.h"

#include "base/table.h"
#include "base/text.h"
#include "report/group/call_tree.h"

#define SCHEMA_VERSION 1
#define SHOWN_THREADS 15
#define SHOWN_STACKS 5

static const struct {
	const char *title, *member, *stacks;
} states[THREAD_STATES] = {
	[THREAD_RUNNING] = { "running", "running_ns" },
	[THREAD_IN_FAULT] = { "in faults", "fault_ns", "fault_stacks" },
	[THREAD_WAITING] = { "waiting for a CPU", "waiting_ns", "waiting_stacks" },
	[THREAD_BLOCKED] = { "blocked", "blocked_ns", "blocked_stacks" },
	[THREAD_UNKNOWN] = { "unknown", "unknown_ns" },
};

static uint64_t time_up_to(const struct thread_time *t, enum thread_state end)
{
	uint64_t sum = 0;

	for (enum thread_state i = 0; i < end; i++)
		sum += t->ns[i];
	return sum;
}

/* A thread that only slept is of the least interest. */
static int compare_threads(const void *left, const void *right)
{
	const struct thread_time *a = left, *b = right;

	return COMPARE(time_up_to(b, THREAD_BLOCKED), time_up_to(a, THREAD_BLOCKED))
		       ?: COMPARE(a->tid, b->tid);
}

static void rank(struct thread_times *t)
{
	array_sort(&t->threads, compare_threads);
	for (int i = 0; i < THREAD_STATES; i++)
		grouping_rank(&t->stacks[i], SUM_COST, NULL);
}

static void add_times(struct table *table, const struct thread_time *t)
{
	table_cell(table, "%s", format_duration(time_up_to(t, THREAD_STATES)).text);
	for (int i = 0; i < THREAD_STATES; i++) {
		const char *bound = i == THREAD_WAITING ? ">= " : i == THREAD_BLOCKED ? "<= " : "";

		if (t->ns[i])
			table_cell(table, "%s%s", t->unseen_wakeups ? bound : "",
				   format_duration(t->ns[i]).text);
		else
			table_cells(table, t->unseen_wakeups && i == THREAD_WAITING ? "?" : "-");
	}
}

static void print_threads(FILE *out, const struct thread_times *times, size_t top)
{
	struct table table = { .align = "rrrrrrl" };
	struct thread_time rest = { 0 };

	table_cells(&table, "wall time");
	for (int i = 0; i < THREAD_STATES; i++)
		table_cells(&table, states[i].title);
	table_cells(&table, "thread");
	array_for_each (t, &times->threads) {
		if ((size_t)(t - times->threads.items) < top) {
			add_times(&table, t);
			table_cell(&table, "%u %s", t->tid, t->comm ? t->comm : "");
			continue;
		}
		for (int i = 0; i < THREAD_STATES; i++)
			rest.ns[i] += t->ns[i];
		rest.unseen_wakeups += t->unseen_wakeups;
	}
	if (times->threads.len > top) {
		add_times(&table, &rest);
		table_cell(&table, "%s more", format_count(times->threads.len - top).text);
	}
	putc('\n', out);
	table_print(&table, out);
}

static void print_stacks(FILE *out, const struct grouping *stacks, const char *title, size_t top)
{
	struct table table = { .align = "rll" };
	struct buffer line = { 0 };

	if (!stacks->groups.len)
		return;
	table_cells(&table, title);
	table_cells(&table, "comm\tstack");
	for (size_t i = 0; i < MIN(top, stacks->groups.len); i++) {
		const struct group *g = stacks->groups.items[i];

		line.len = 0;
		stack_abridge(&line, (const char *const *)g->values[1]);
		table_cell(&table, "%s", format_duration(g->sums[SUM_COST]).text);
		table_cell(&table, "%s", g->values[0] ? (const char *)g->values[0] : "[unknown]");
		table_cell(&table, "%s", buffer_string(&line));
	}
	putc('\n', out);
	table_print(&table, out);
	buffer_free(&line);
}

void off_cpu_print_text(FILE *out, struct query *q, size_t top)
{
	struct thread_times *t = &q->survey.times;

	rank(t);
	title_print(out, &q->title);
	fprintf(out, "   %s thread%s\n", format_count(t->threads.len).text, plural(t->threads.len));
	findings_print(out, &q->findings);
	print_threads(out, t, top ? top : SHOWN_THREADS);
	for (int i = 0; i < THREAD_STATES; i++)
		print_stacks(out, &t->stacks[i], states[i].title, top ? top : SHOWN_STACKS);
	array_for_each (note, &q->notes) {
		putc('\n', out);
		text_print(out, *note);
		putc('\n', out);
	}
}

static void put_stacks(struct json *j, const char *key, const struct grouping *stacks, size_t top)
{
	json_begin_array(j, key);
	for (size_t i = 0; i < MIN(top, stacks->groups.len); i++) {
		const struct group *g = stacks->groups.items[i];

		json_begin_object(j, NULL);
		json_string(j, "comm", (const char *)g->values[0]);
		json_count(j, "time_ns", g->sums[SUM_COST]);
		json_begin_array(j, "stack");
		for (const char *const *name = (const char *const *)g->values[1]; *name; name++)
			json_string(j, NULL, *name);
		json_end_array(j);
		json_end_object(j);
	}
	json_end_array(j);
}

void off_cpu_print_json(FILE *out, struct query *q, size_t top)
{
	struct thread_times *times = &q->survey.times;
	struct json json = { out }, *j = &json;

	top = top ? top : SIZE_MAX;
	rank(times);
	json_begin_object(j, NULL);
	json_count(j, "schema_version", SCHEMA_VERSION);
	json_bool(j, "complete", q->complete);
	json_count(j, "lost_samples", q->lost_samples);
	findings_put(j, &q->findings);
	json_begin_array(j, "rows");
	for (size_t at = 0; at < MIN(top, times->threads.len); at++) {
		const struct thread_time *t = &times->threads.items[at];

		json_begin_object(j, NULL);
		json_count(j, "pid", t->pid);
		json_count(j, "tid", t->tid);
		json_string(j, "comm", t->comm);
		json_count(j, "wall_ns", time_up_to(t, THREAD_STATES));
		for (int i = 0; i < THREAD_STATES; i++)
			json_count(j, states[i].member, t->ns[i]);
		json_count(j, "unseen_wakeups", t->unseen_wakeups);
		json_end_object(j);
	}
	json_end_array(j);
	for (int i = 0; i < THREAD_STATES; i++) {
		if (states[i].stacks)
			put_stacks(j, states[i].stacks, &times->stacks[i], top);
	}
	json_begin_array(j, "notes");
	array_for_each (note, &q->notes)
		json_string(j, NULL, *note);
	json_end_array(j);
	json_end_object(j);
}
