#include "report/findings/findings.h"

#include "base/text.h"
#include "report/findings/rules.h"

#define LINE_BYTES 96

/* A long recording of a server may have one short stall that matters. */
static bool matters(uint64_t time_ns, uint64_t elapsed_ns)
{
	return (time_ns >= 5 * NS_PER_MS && time_ns >= elapsed_ns / 50) ||
	       (time_ns >= 100 * NS_PER_MS && time_ns >= elapsed_ns / 500);
}

static void consider(struct findings *f, const struct evidence *e, const struct rule *rule,
		     const struct program_evidence *p, const struct memory_evidence *m)
{
	struct verdict v = { 0 };

	buffer_printf(&v.summary, "%s ", p->name);
	if (p->processes > 2)
		buffer_printf(&v.summary, "(%s processes) ", format_count(p->processes).text);
	if (m)
		rule->of_memory(&v, p, m);
	else
		rule->of_program(&v, p);
	if (v.cost.faults >= rule->least_faults &&
	    (v.costs_memory || matters(v.cost.time_ns, e->elapsed_ns))) {
		*array_push(f) = (struct finding){ rule->id, buffer_string(&v.summary),
						   buffer_string(&v.remedy), v.cost };
		return;
	}
	buffer_free(&v.summary);
	buffer_free(&v.remedy);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(b->cost.time_ns, a->cost.time_ns) ?: strcmp(a->summary, b->summary);
}

static void keep_first(struct findings *f, size_t count)
{
	for (; f->len > count; f->len--) {
		free(f->items[f->len - 1].summary);
		free(f->items[f->len - 1].remedy);
	}
}

struct findings findings_make(const struct evidence *e)
{
	struct findings f = { 0 };

	map_for_each (slot, &e->programs) {
		const struct program_evidence *p = slot->ptr;

		for (const struct rule *rule = rules; rule->id; rule++) {
			if (rule->of_program) {
				consider(&f, e, rule, p, NULL);
				continue;
			}
			map_for_each (memory, &p->memories)
				consider(&f, e, rule, p, memory->ptr);
		}
	}
	array_sort(&f, compare_findings);
	keep_first(&f, MAX_FINDINGS);
	return f;
}

void findings_free(struct findings *f)
{
	keep_first(f, 0);
	array_free(f);
}

void findings_put(struct json *j, const struct findings *f)
{
	json_begin_array(j, "findings");
	array_for_each (finding, f) {
		json_begin_object(j, NULL);
		json_string(j, "id", finding->id);
		json_string(j, "summary", finding->summary);
		json_string(j, "remedy", finding->remedy);
		json_count(j, "faults", finding->cost.faults);
		json_count(j, "time_ns", finding->cost.time_ns);
		json_end_object(j);
	}
	json_end_array(j);
}

/* Lines break only at spaces, so that a setting can be copied whole. */
static void print_paragraph(FILE *out, const char *label, const char *text)
{
	char *safe = text_escape(text), *rest = safe;
	int column = fprintf(out, "  %s", label);

	for (const char *word; (word = strsep(&rest, " "));) {
		if (word != safe && column + strlen(word) >= LINE_BYTES)
			column = fprintf(out, "\n  %*s", (int)strlen(label), "") - 1;
		column += fprintf(out, " %s", word);
	}
	putc('\n', out);
	free(safe);
}

void findings_print(FILE *out, const struct findings *f)
{
	array_for_each (finding, f) {
		fprintf(out, "\n%td. %s: %s", finding - f->items + 1, finding->id,
			format_duration(finding->cost.time_ns).text);
		if (finding->cost.faults)
			fprintf(out, " in %s faults", format_count(finding->cost.faults).text);
		putc('\n', out);
		print_paragraph(out, "", finding->summary);
		print_paragraph(out, " Try:", finding->remedy);
	}
}
