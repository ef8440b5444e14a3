#include "report/views/slow_faults.h"

#include "base/table.h"
#include "report/group/call_tree.h"

#define BAR "########################################"

static uint64_t bucket_start(int bucket)
{
	return bucket ? 1ULL << bucket : 0;
}

static void print_histogram(FILE *out, const uint64_t *counts)
{
	struct table t = { .align = "rrl" };
	int first = LATENCY_BUCKETS, last = 0;
	uint64_t most = 0;

	for (int i = 0; i < LATENCY_BUCKETS; i++) {
		first = counts[i] ? MIN(first, i) : first;
		last = counts[i] ? i : last;
		most = MAX(most, counts[i]);
	}
	table_cells(&t, "latency from\tfaults\t ");
	for (int i = first; most && i <= last; i++) {
		table_cell(&t, "%s", format_duration(bucket_start(i)).text);
		table_cell(&t, "%s", format_count(counts[i]).text);
		table_cell(&t, "%.*s", (int)((counts[i] * strlen(BAR) + most - 1) / most), BAR);
	}
	putc('\n', out);
	table_print(&t, out);
}

static void add_stack(struct table *t, const char *const *stack)
{
	struct buffer line = { 0 };

	stack_abridge(&line, stack);
	table_line(t, "    in %s", buffer_string(&line));
	buffer_free(&line);
}

void slow_faults_print(FILE *out, const struct slowest *s)
{
	bool is_split = false;
	struct table t = { 0 };

	if (!s->len)
		return;
	print_histogram(out, s->histogram);
	for (size_t i = 0; i < s->len; i++)
		is_split |= s->faults[i].why.amounts[AMOUNT_IO_NS] != UNKNOWN;
	t.align = is_split ? "rrrrrlll" : "rrlll";
	table_cells(&t, is_split ? "slowest\tI/O\treclaim\tcompaction" : "slowest");
	table_cells(&t, "at\tcause\tthread\tmapping");
	for (const struct slow_fault *f = s->faults; f < s->faults + s->len; f++) {
		table_cell(&t, "%s", format_duration(f->latency_ns).text);
		for (int i = AMOUNT_IO_NS; is_split && i < AMOUNTS; i++)
			table_cell(&t, "%s",
				   f->why.amounts[i] && f->why.amounts[i] != UNKNOWN
					   ? format_duration(f->why.amounts[i]).text
					   : "-");
		table_cell(&t, "%.6f s", (double)f->time / NS_PER_S);
		table_cell(&t, "%s", cause_names[f->why.cause]);
		table_cell(&t, "%u %s", f->tid, f->comm ? f->comm : "");
		table_cell(&t, "%s", f->mapping ? mapping_title(f->mapping) : "[unknown]");
		add_stack(&t, f->stack);
	}
	putc('\n', out);
	table_print(&t, out);
}

static void put_fault(struct json *j, const struct slow_fault *f)
{
	json_begin_object(j, NULL);
	json_count(j, "time", f->time);
	json_count(j, "latency_ns", f->latency_ns);
	json_count(j, "pid", f->pid);
	json_count(j, "tid", f->tid);
	json_string(j, "comm", f->comm);
	json_address(j, "addr", f->address);
	json_string(j, "mapping", f->mapping);
	json_string(j, "cause", cause_names[f->why.cause]);
	for (int i = 0; i < AMOUNTS; i++)
		json_count(j, fault_amount_names[i], f->why.amounts[i]);
	json_begin_array(j, "stack");
	for (const char *const *name = f->stack; *name; name++)
		json_string(j, NULL, *name);
	json_end_array(j);
	json_end_object(j);
}

void slow_faults_put(struct json *j, const struct slowest *s)
{
	json_begin_array(j, "histogram");
	for (int i = 0; i < LATENCY_BUCKETS; i++) {
		if (!s->histogram[i])
			continue;
		json_begin_object(j, NULL);
		json_count(j, "from_ns", bucket_start(i));
		json_count(j, "below_ns", unknown_if_zero(2ULL << i));
		json_count(j, "faults", s->histogram[i]);
		json_end_object(j);
	}
	json_end_array(j);
	json_begin_array(j, "slowest");
	for (size_t i = 0; i < s->len; i++)
		put_fault(j, &s->faults[i]);
	json_end_array(j);
}
