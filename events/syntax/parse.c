#include "events/syntax/parse.h"

#include <ctype.h>

#include "events/syntax/breakpoint.h"
#include "events/syntax/generic.h"
#include "events/syntax/pfm.h"
#include "events/syntax/terms.h"
#include "events/syntax/tracefs.h"

/* Room for what is added later: the side-band, the details of faults, and the events of --mem. */
#define ADDED_EVENTS 24

struct parser {
	struct event_list *list;
	const char *sysfs;
	struct pmu_list pmus;
	struct error *err;
	const struct pmu *core; /* hybrid CPUs: the kind of core that this pass is for */
	bool used_core;		/* this pass met an event that each kind of core has */
};

/* The parts of NAME[:TRACEPOINT][/TERMS/][:]MODIFIERS. Absent parts are NULL or empty. */
struct parts {
	const char *name, *tracepoint, *terms, *modifiers;
};

/* Takes the next item. Separators count only outside braces and slashes. */
static char *next_item(char **rest)
{
	char *item = *rest + strspn(*rest, ", \t\r\n"), *at;
	bool in_terms = false;
	int braces = 0;

	for (at = item; *at; at++) {
		/* The slash before a breakpoint's length opens no terms. */
		if (!in_terms && (at == item || strchr("{, ", at[-1])) && breakpoint_span(at)) {
			at += breakpoint_span(at) - 1;
			continue;
		}
		in_terms ^= *at == '/';
		braces += (*at == '{') - (*at == '}');
		if (!in_terms && !braces && (*at == ',' || isspace((unsigned char)*at)))
			break;
	}
	*rest = at + (*at != '\0');
	*at = '\0';
	return *item ? item : NULL;
}

static bool is_pmu_event(const struct parser *p, const char *name)
{
	bool found = false;

	array_for_each (pmu, &p->pmus) {
		char *terms = pmu_event_terms(pmu, name);

		found |= terms != NULL;
		free(terms);
	}
	return found;
}

static int split(const struct parser *p, char *text, const char *typed, struct parts *parts)
{
	size_t breakpoint = breakpoint_span(text);
	char *after_name = text + breakpoint, *head = strsep(&after_name, "/");
	uint64_t config;
	uint32_t type;

	*parts = (struct parts){ .name = strsep(&head, ":"), .terms = "", .modifiers = "" };
	if (breakpoint && *parts->name)
		parts->modifiers = parts->name;
	if (head && !breakpoint && !is_modifier_list(head) &&
	    !generic_event_find(parts->name, &type, &config) && !is_pmu_event(p, parts->name))
		parts->tracepoint = strsep(&head, ":");
	if (head)
		parts->modifiers = head;
	if (!after_name)
		return 0;
	parts->terms = strsep(&after_name, "/");
	if (!after_name || head)
		return fail_usage(p->err,
				  "bad event '%s'. Terms go between two slashes, and "
				  "modifiers after them: cpu/event=0x3c/u.",
				  typed);
	parts->modifiers = after_name + (*after_name == ':');
	return 0;
}

/* On a hybrid CPU the copies of an event are told apart as cpu_core/cycles/u. */
static void name_for_core(struct parser *p, struct event *e, const struct parts *parts)
{
	free(e->name);
	e->name = xasprintf("%s/%s/%s", p->core->name, parts->name, parts->modifiers);
	p->used_core = true;
}

static int unknown_event(struct parser *p, const char *name, bool has_terms)
{
	struct suggestion near = { .typed = name };

	generic_event_suggest(&near);
	if (has_terms && !strcmp(name, "cpu") && p->pmus.cores)
		return fail_usage(p->err,
				  "there is no PMU 'cpu' here. Name one that `umrec doctor` "
				  "lists, such as cpu_core.");
	if (has_terms && !strcmp(name, "cpu"))
		return fail(p->err,
			    "there is no PMU 'cpu': this machine shows no hardware counters, "
			    "as is usual in a virtual machine. Use -e cpu-clock.");
	if (near.best)
		return fail_usage(p->err, "unknown event '%s'. Did you mean %s?", name, near.best);
	return fail_usage(p->err, "unknown event '%s'. `umrec list` shows what this machine has.",
			  name);
}

/* An event that sysfs names under some PMU, such as mem-loads. */
static int add_pmu_event(struct parser *p, const struct parts *parts, const char *typed)
{
	if (!*parts->name || !is_pmu_event(p, parts->name))
		return unknown_event(p, parts->name, *parts->terms);
	array_for_each (pmu, &p->pmus) {
		char *terms = pmu_event_terms(pmu, parts->name);
		struct event *e;

		if (!terms)
			continue;
		free(terms);
		p->used_core |= p->core && pmu->is_core;
		if (p->core && pmu->is_core && pmu != p->core)
			continue;
		e = pmu_add_event(pmu, p->list, typed);
		if (pmu == p->core)
			name_for_core(p, e, parts);
		if (event_apply_terms(e, pmu, parts->name, p->err) ||
		    event_apply_terms(e, pmu, parts->terms, p->err))
			return -1;
	}
	return 0;
}

static int add_tracepoints(struct parser *p, const struct parts *parts)
{
	size_t first = p->list->len;
	struct tracefs fs;
	int rc;

	if (tracefs_open(&fs, p->sysfs, p->err))
		return -1;
	rc = tracefs_add_events(&fs, parts->name, parts->tracepoint, p->list, p->err);
	tracefs_close(&fs);
	for (size_t i = first; i < p->list->len && !rc; i++)
		rc = event_apply_terms(&p->list->items[i], NULL, parts->terms, p->err);
	return rc;
}

/* Tracepoints have no capitals in their first part, so that tells the two kinds of A:B apart. */
static struct event *add_cpu_event(struct parser *p, const struct parts *parts, const char *typed)
{
	char *name = xasprintf("%s%s%s", parts->name, parts->tracepoint ? ":" : "",
			       parts->tracepoint ? parts->tracepoint : "");
	struct perf_event_attr attr = { 0 };
	struct event *e = NULL;

	if (*parts->name && (!parts->tracepoint || isupper((unsigned char)*name)) &&
	    pfm_encode(name, &attr)) {
		e = event_list_add(p->list, typed, attr.type, attr.config);
		e->attr.config1 = attr.config1;
		e->attr.config2 = attr.config2;
		array_for_each (pmu, &p->pmus) {
			if (pmu->type == attr.type && pmu->cpus && !e->cpus)
				e->cpus = xmemdup(pmu->cpus, sizeof(*pmu->cpus));
		}
	}
	free(name);
	return e;
}

static int add_events(struct parser *p, const struct parts *parts, const char *typed)
{
	const struct pmu *pmu = pmu_find(&p->pmus, parts->name);
	struct event *e;
	uint64_t config;
	uint32_t type;

	if (breakpoint_span(typed))
		return breakpoint_add(p->list, typed, p->err)
			       ? -1
			       : event_apply_terms(&p->list->items[p->list->len - 1], NULL,
						   parts->terms, p->err);
	if (pmu && !parts->tracepoint && strchr(typed, '/'))
		return event_apply_terms(pmu_add_event(pmu, p->list, typed), pmu, parts->terms,
					 p->err);
	if (parts->tracepoint || !generic_event_find(parts->name, &type, &config)) {
		e = is_pmu_event(p, parts->name) ? NULL : add_cpu_event(p, parts, typed);
		if (e)
			return event_apply_terms(e, NULL, parts->terms, p->err);
		return parts->tracepoint ? add_tracepoints(p, parts)
					 : add_pmu_event(p, parts, typed);
	}
	e = event_list_add(p->list, typed, type, config);
	if (p->core && type != PERF_TYPE_SOFTWARE) {
		event_bind_generic(e, p->core);
		name_for_core(p, e, parts);
	}
	return event_apply_terms(e, NULL, parts->terms, p->err);
}

/* @leader is the index of the group's first event, or SIZE_MAX outside a group. */
static int parse_event(struct parser *p, const char *text, size_t leader)
{
	size_t first = p->list->len;
	char *typed = xstrdup(text), *copy;
	struct parts parts;
	int rc;

	generic_event_respell(typed);
	copy = xstrdup(typed);
	rc = split(p, copy, typed, &parts);
	if (!rc)
		rc = add_events(p, &parts, typed);
	for (size_t i = first; i < p->list->len && !rc; i++) {
		struct event *e = &p->list->items[i];

		e->leader = MIN(leader, i);
		rc = event_apply_modifiers(e, parts.modifiers, e->leader == i, p->err);
	}
	free(copy);
	free(typed);
	return rc;
}

/* A group exists only on the CPUs that have all of its members. */
static int confine_group(struct parser *p, size_t leader, const char *typed)
{
	struct cpumask common;
	bool confined = false;

	memset(&common, 0xff, sizeof(common));
	for (size_t i = leader; i < p->list->len; i++) {
		if (p->list->items[i].cpus) {
			cpumask_intersect(&common, p->list->items[i].cpus);
			confined = true;
		}
	}
	if (!cpumask_count(&common))
		return fail_usage(p->err,
				  "no CPU has all the events of %s. Make a group for each PMU.",
				  typed);
	for (size_t i = leader; confined && i < p->list->len; i++) {
		free(p->list->items[i].cpus);
		p->list->items[i].cpus = xmemdup(&common, sizeof(common));
	}
	return 0;
}

static int parse_group(struct parser *p, const char *typed)
{
	const char *close = strchr(typed, '}'), *modifiers;
	size_t leader = p->list->len;
	char *members, *rest;
	int rc = 0;

	if (!close || strchr(typed + 1, '{') || (close[1] && close[1] != ':') ||
	    typed + 1 + strspn(typed + 1, ", \t") == close)
		return fail_usage(p->err, "bad group '%s'. Write it as {EVENT,EVENT}:MODIFIERS.",
				  typed);
	modifiers = close + 1 + (close[1] == ':');
	rest = members = xstrndup(typed + 1, close - typed - 1);
	for (const char *member; !rc && (member = next_item(&rest));)
		rc = parse_event(p, member, leader);
	free(members);
	for (size_t i = leader; i < p->list->len && !rc; i++)
		rc = event_apply_modifiers(&p->list->items[i], modifiers, i == leader, p->err);
	return rc ? rc : confine_group(p, leader, typed);
}

static int parse_once(struct parser *p, const char *typed)
{
	return *typed == '{' ? parse_group(p, typed) : parse_event(p, typed, SIZE_MAX);
}

static int parse_item(struct parser *p, const char *typed)
{
	if (p->pmus.cores < 2)
		return parse_once(p, typed);
	array_for_each (pmu, &p->pmus) {
		if (!pmu->is_core)
			continue;
		p->core = pmu;
		p->used_core = false;
		if (parse_once(p, typed))
			return -1;
		if (!p->used_core)
			break;
	}
	return 0;
}

int event_list_parse(struct event_list *list, const char *text, const char *sysfs,
		     struct error *err)
{
	struct parser p = { .list = list, .sysfs = sysfs, .err = err };
	char *copy = xstrdup(text), *rest = copy;
	size_t before = list->len;
	int rc = 0;

	pmu_list_load(&p.pmus, sysfs);
	for (const char *item; !rc && (item = next_item(&rest));)
		rc = parse_item(&p, item);
	pmu_list_free(&p.pmus);
	free(copy);
	if (!rc && list->len == before)
		return fail_usage(err, "-e names no event. Try -e page-faults.");
	if (!rc && list->len > MAX_EVENTS - ADDED_EVENTS)
		return fail_usage(err, "that makes %zu events, and the limit is %d. Name fewer.",
				  list->len, MAX_EVENTS - ADDED_EVENTS);
	return rc;
}
