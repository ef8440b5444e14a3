#include "events/syntax/terms.h"

#include <strings.h>

#include "base/text.h"
#include "base/units.h"
#include "events/branches.h"
#include "events/syntax/generic.h"

#define DEFAULT_STACK_BYTES 8192
#define MAX_STACK_BYTES 65528 /* the kernel's limit */

static int parse_stack_size(struct call_graph *graph, const char *text, struct error *err)
{
	uint64_t bytes;

	if (!parse_size(text, &bytes) || !bytes || bytes > MAX_STACK_BYTES)
		return fail_usage(err,
				  "bad stack dump size '%s'. Give 8 to %d bytes, as in dwarf,8192.",
				  text, MAX_STACK_BYTES);
	graph->stack_bytes = (bytes + 7) & ~7ULL;
	return 0;
}

int call_graph_parse(struct call_graph *graph, const char *text, struct error *err)
{
	char *copy = xstrdup(text), *rest = copy;
	const char *mode = text_trim(strsep(&rest, ","));
	uint64_t frames = 0;
	int rc = 0;

	if (!strcasecmp(mode, "dwarf")) {
		graph->mode = CALL_GRAPH_DWARF;
		if (!graph->stack_bytes)
			graph->stack_bytes = DEFAULT_STACK_BYTES;
		if (rest)
			rc = parse_stack_size(graph, rest, err);
	} else if (!strcasecmp(mode, "fp") &&
		   (!rest || (parse_u64(rest, &frames) && frames <= UINT16_MAX))) {
		graph->mode = CALL_GRAPH_FP;
		graph->max_frames = rest ? frames : graph->max_frames;
	} else if (!strcasecmp(mode, "lbr") && !rest) {
		graph->mode = CALL_GRAPH_LBR;
	} else if (!strcasecmp(mode, "no") && !rest) {
		graph->mode = CALL_GRAPH_NONE;
	} else {
		rc = fail_usage(err,
				"bad call graph '%s'. Use fp, fp,DEPTH, dwarf, dwarf,SIZE or lbr.",
				text);
	}
	free(copy);
	return rc;
}

void event_bind_generic(struct event *e, const struct pmu *pmu)
{
	if (e->attr.type == PERF_TYPE_RAW)
		e->attr.type = pmu->type;
	else if (pmu->cpus)
		e->attr.config |= (uint64_t)pmu->type << 32;
	if (pmu->cpus && !e->cpus)
		e->cpus = xmemdup(pmu->cpus, sizeof(*pmu->cpus));
}

static int set_rate(struct event *e, const char *term, const char *text, struct error *err)
{
	uint64_t value;

	if (!parse_count(text, &value) || !value || value > INT64_MAX)
		return fail_usage(err, "bad %s '%s' in event '%s'. Give a number above 0.", term,
				  text, e->name);
	e->attr.freq = !strcasecmp(term, "freq");
	e->attr.sample_period = value;
	return 0;
}

static int set_max_stack(struct event *e, const char *text, struct error *err)
{
	uint64_t frames;

	if (!parse_u64(text, &frames) || !frames || frames > UINT16_MAX)
		return fail_usage(err,
				  "bad max-stack '%s' in event '%s'. Give a number of frames, such "
				  "as 32.",
				  text, e->name);
	e->call_graph.max_frames = frames;
	return 0;
}

static int set_branches(struct event *e, const char *text, struct error *err)
{
	uint64_t bits = 0;

	if (strcasecmp(text, "no") != 0 && branch_filter_parse(text, &bits, err))
		return -1;
	e->attr.branch_sample_type |= bits;
	e->branches_given = true;
	return 0;
}

static int apply_list(struct event *e, const struct pmu *pmu, const char *terms, bool from_sysfs,
		      struct error *err);

/* A term with no value names one of the PMU's events, a generic event, or a flag to set. */
static int apply_bare_term(struct event *e, const struct pmu *pmu, const char *term,
			   struct error *err)
{
	char *terms = pmu_event_terms(pmu, term);
	uint64_t config;
	uint32_t type;

	if (terms) {
		int rc = apply_list(e, pmu, terms, true, err);

		free(terms);
		return rc;
	}
	if (!generic_event_find(term, &type, &config) || type == PERF_TYPE_SOFTWARE ||
	    (type != PERF_TYPE_RAW && !pmu->is_core))
		return pmu_set_term(pmu, term, 1, &e->attr, err);
	e->attr.type = type;
	e->attr.config = config;
	event_bind_generic(e, pmu);
	return 0;
}

static int apply_term(struct event *e, const struct pmu *pmu, const char *term, const char *text,
		      bool from_sysfs, struct error *err)
{
	uint64_t value = 1;

	if (text && (!strcasecmp(term, "period") || !strcasecmp(term, "freq")))
		return set_rate(e, term, text, err);
	if (text && !strcasecmp(term, "call-graph"))
		return call_graph_parse(&e->call_graph, text, err);
	if (text && !strcasecmp(term, "stack-size"))
		return parse_stack_size(&e->call_graph, text, err);
	if (text && !strcasecmp(term, "max-stack"))
		return set_max_stack(e, text, err);
	if (text && !strcasecmp(term, "branch_type"))
		return set_branches(e, text, err);
	if (text && !strcasecmp(term, "name")) {
		text += *text == '\'';
		free(e->name);
		e->name = xstrndup(text, strcspn(text, "'"));
		return 0;
	}
	if (!pmu)
		return fail_usage(err,
				  "event '%s' takes no term '%s'. It takes period=, freq=, name=, "
				  "call-graph=, stack-size=, max-stack= and branch_type=.",
				  e->name, term);
	if (!text && !from_sysfs)
		return apply_bare_term(e, pmu, term, err);
	if (from_sysfs && text && !strcmp(text, "?"))
		return 0; /* left for the user to fill in */
	if (text && !parse_u64(text, &value))
		return fail_usage(
			err, "bad value '%s' for term '%s'. Give a number, such as 60 or 0x3c.",
			text, term);
	return pmu_set_term(pmu, term, value, &e->attr, err);
}

static int apply_list(struct event *e, const struct pmu *pmu, const char *terms, bool from_sysfs,
		      struct error *err)
{
	char *copy = xstrdup(terms), *rest = copy;
	int rc = 0;

	while (rest && !rc) {
		char *value = strsep(&rest, ",");
		const char *term = text_trim(strsep(&value, "="));

		if (*term || value)
			rc = apply_term(e, pmu, term, value ? text_trim(value) : NULL, from_sysfs,
					err);
	}
	free(copy);
	return rc;
}

int event_apply_terms(struct event *e, const struct pmu *pmu, const char *terms, struct error *err)
{
	if (pmu && pmu_needs_aux_ring(pmu))
		return fail(
			err,
			"%s writes a trace to an AUX ring, which umrec neither maps nor decodes. "
			"Record it with perf, run `perf inject --itrace`, and give umrec that "
			"file.",
			pmu->name);
	return apply_list(e, pmu, terms, false, err);
}

bool is_modifier_list(const char *text)
{
	return !text[strspn(text, "ukhpPDGHIeS")];
}

int event_apply_modifiers(struct event *e, const char *letters, bool leads, struct error *err)
{
	struct perf_event_attr *attr = &e->attr;
	unsigned int precise = attr->precise_ip;

	if (!is_modifier_list(letters))
		return fail_usage(
			err,
			"bad modifier '%s' on event '%s'. The letters are u k h p P D G H I e S.",
			letters, e->name);
	if (strpbrk(letters, "ukh") && !e->modes_given) {
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
		e->modes_given = true;
	}
	if (strpbrk(letters, "GH")) {
		attr->exclude_guest = !strchr(letters, 'G');
		attr->exclude_host = !strchr(letters, 'H');
	}
	for (; *letters; letters++) {
		attr->exclude_user &= *letters != 'u';
		attr->exclude_kernel &= *letters != 'k';
		attr->exclude_hv &= *letters != 'h';
		attr->exclude_idle |= *letters == 'I';
		attr->pinned |= leads && *letters == 'D';
		attr->exclusive |= leads && *letters == 'e';
		e->reads_group |= leads && *letters == 'S';
		e->max_precise |= *letters == 'P';
		precise += *letters == 'p';
	}
	if (precise > 3)
		return fail_usage(err,
				  "event '%s' has more than three p modifiers. Use P for the most.",
				  e->name);
	attr->precise_ip = precise;
	return 0;
}
