#include "read/sample/filter.h"

#include <ctype.h>

#include "base/text.h"
#include "base/units.h"
#include "events/syntax/generic.h"

static bool add_ids(struct map *ids, char *list)
{
	uint64_t id;

	for (const char *item; (item = text_next_item(&list));) {
		if (!parse_u64(item, &id) || id > UINT32_MAX)
			return false;
		map_put(ids, id, 1);
	}
	return ids->len > 0;
}

/*
 * Names may hold commas themselves, so the whole text is a name as well as each part. A comma
 * within brackets, as among the parameters of a C++ function, ends no part.
 */
static bool add_names(struct names *names, char *list)
{
	int depth = 0;

	*array_push(names) = xstrdup(list);
	for (char *at = list, *end = list + strlen(list); at <= end; at++) {
		depth += (*at == '(' || *at == '<') - (depth && (*at == ')' || *at == '>'));
		if (at < end && (*at != ',' || (depth && at[strcspn(at, ")>")])))
			continue;
		*at = '\0';
		list = text_trim(list);
		if (*list)
			*array_push(names) = xstrdup(list);
		list = at + 1;
	}
	return true;
}

static bool add_cpus(struct filter *f, const char *list)
{
	struct cpumask cpus;

	if (!cpumask_parse(&cpus, list) || !cpumask_count(&cpus))
		return false;
	if (!f->cpus)
		f->cpus = xcalloc(1, sizeof(*f->cpus));
	cpumask_unite(f->cpus, &cpus);
	return true;
}

/* Addresses are hexadecimal with or without 0x, as /proc/PID/maps shows them. */
static bool parse_address(char *text, uint64_t *address)
{
	char *prefixed;
	bool valid;

	text = text_trim(text);
	prefixed = xasprintf("%s%s", strncasecmp(text, "0x", 2) ? "0x" : "", text);
	valid = parse_u64(prefixed, address);
	free(prefixed);
	return valid;
}

/* A, A-B, A,B or A+LENGTH. A range stops short of B. */
static bool add_address(struct filter *f, char *text)
{
	char *second = text + strcspn(text, "-,+"), separator = *second;
	uint64_t start, end;

	*second = '\0';
	if (!parse_address(text, &start))
		return false;
	if (!separator)
		end = start + 1;
	else if (separator == '+' ? !parse_size(second + 1, &end)
				  : !parse_address(second + 1, &end))
		return false;
	end += separator == '+' ? start : 0;
	*array_push(&f->addresses) = (struct range){ start, end - 1 };
	return end > start;
}

static bool set_time(struct filter *f, char *text)
{
	const char *start = text_trim(strsep(&text, ","));

	f->has_time = true;
	f->seconds = (struct range){ 0, UINT64_MAX };
	return text && (!*start || parse_duration(start, NS_PER_S, &f->seconds.first)) &&
	       (!*text_trim(text) || parse_duration(text, NS_PER_S, &f->seconds.last)) &&
	       f->seconds.first <= f->seconds.last;
}

/* A hyphen or an underscore may stand for a space, which spares the quotes. */
static bool is_cause(const char *typed, const char *name)
{
	for (; *typed && *name; typed++, name++) {
		if (tolower((unsigned char)*typed) != *name &&
		    !(strchr(" -_", *typed) && strchr(" -", *name)))
			return false;
	}
	return !*typed && !*name;
}

static int add_causes(struct filter *f, char *list, struct error *err)
{
	for (char *typed; (typed = strsep(&list, ","));) {
		struct buffer known = { 0 };
		int cause = 1;

		typed = text_trim(typed);
		if (!*typed && (list || f->causes))
			continue;
		for (; cause < CAUSES && !is_cause(typed, cause_names[cause]); cause++)
			buffer_printf(&known, "%s%s", known.len ? ", " : "", cause_names[cause]);
		if (cause == CAUSES)
			error_format(err, true, "unknown cause '%s'. The causes: %s.", typed,
				     buffer_string(&known));
		buffer_free(&known);
		if (cause == CAUSES)
			return -1;
		f->causes |= 1U << cause;
	}
	return 0;
}

static bool add(struct filter *f, enum filter_key key, char *text)
{
	switch (key) {
	case FILTER_PID:
		return add_ids(&f->pids, text);
	case FILTER_TID:
		return add_ids(&f->tids, text);
	case FILTER_COMM:
		return add_names(&f->comms, text);
	case FILTER_CPU:
		return add_cpus(f, text);
	case FILTER_EVENT:
		return add_names(&f->events, text);
	case FILTER_MARKER:
		return add_names(&f->markers, text);
	case FILTER_SYM:
		return add_names(&f->syms, text);
	case FILTER_DSO:
		return add_names(&f->dsos, text);
	case FILTER_PROGRAM:
		return add_names(&f->programs, text);
	case FILTER_OBJECT:
		return add_names(&f->objects, text);
	case FILTER_ADDR:
		return add_address(f, text);
	default:
		return set_time(f, text);
	}
}

int filter_add(struct filter *f, enum filter_key key, const char *text, struct error *err)
{
	static const char *const usage[FILTER_KEYS][2] = {
		[FILTER_PID] = { "--pid", "ids, such as 120,121" },
		[FILTER_TID] = { "--tid", "ids, such as 120,121" },
		[FILTER_CPU] = { "--cpu", "a list, such as 0-3,8" },
		[FILTER_ADDR] = { "--addr", "a hexadecimal ADDRESS, START-END or START+LENGTH" },
		[FILTER_TIME] = { "--time",
				  "FROM,TO in seconds from the start, such as 1.5,2 or 1.5," },
	};
	char *copy = xstrdup(text);
	int rc = 0;

	if (key == FILTER_CAUSE)
		rc = add_causes(f, copy, err);
	else if (!add(f, key, copy))
		rc = fail_usage(err, "bad %s '%s'. Give %s.", usage[key][0], text, usage[key][1]);
	free(copy);
	return rc;
}

void filter_free(struct filter *f)
{
	map_free(&f->pids);
	map_free(&f->tids);
	names_free(&f->comms);
	names_free(&f->events);
	names_free(&f->markers);
	names_free(&f->syms);
	names_free(&f->dsos);
	names_free(&f->programs);
	names_free(&f->objects);
	free(f->cpus);
	array_free(&f->addresses);
}

/* "cycles" also matches cycles:u and cpu-cycles, and "sched" matches sched:sched_switch. */
static bool event_matches(const struct event *e, const char *name)
{
	size_t len = strlen(name);
	uint64_t config;
	uint32_t type;

	if (!strncasecmp(e->name, name, len) && strchr(":/", e->name[len]))
		return true;
	return generic_event_find(name, &type, &config) && type == e->attr.type &&
	       config == (type == PERF_TYPE_HARDWARE ? (uint32_t)e->attr.config : e->attr.config);
}

static int no_such_event(const struct filter *f, const struct recording *r, struct error *err)
{
	struct buffer known = { 0 };

	array_for_each (e, &r->meta.events) {
		if (e->role == ROLE_SAMPLES)
			buffer_printf(&known, "%s%s", known.len ? ", " : "", e->name);
	}
	error_format(err, true, "'%s' has no event '%s'. It has: %s.", r->name, f->events.items[0],
		     buffer_string(&known));
	buffer_free(&known);
	return -1;
}

int filter_bind(struct filter *f, const struct recording *r, struct error *err)
{
	uint64_t start = r->meta.start.time;
	bool any = !f->events.len;

	f->times = (struct range){ 0, UINT64_MAX };
	if (f->has_time && f->seconds.first)
		f->times.first = start + f->seconds.first;
	if (f->has_time && f->seconds.last != UINT64_MAX)
		f->times.last = start + f->seconds.last;
	for (size_t i = 0; i < r->meta.events.len; i++) {
		const struct event *e = &r->meta.events.items[i];

		f->event_wanted[i] = !f->events.len;
		array_for_each (name, &f->events)
			f->event_wanted[i] |=
				(e->role == ROLE_SAMPLES || e->role == ROLE_SCHEDULING) &&
				event_matches(e, *name);
		any |= f->event_wanted[i];
		f->event_wanted[i] &= !f->addresses.len || (e->attr.sample_type & PERF_SAMPLE_ADDR);
	}
	if (f->markers.len && !r->live && !recording_has(r, CLIENT_MARKER))
		warning("'%s' has no markers, so --marker leaves nothing. See `umrec mark --help`.",
			r->name);
	return any ? 0 : no_such_event(f, r, err);
}

static bool takes_name(const struct names *wanted, const char *name)
{
	array_for_each (each, wanted) {
		if (name && !strcmp(name, *each))
			return true;
	}
	return !wanted->len;
}

bool filter_takes_thread(const struct filter *f, const struct identity *who)
{
	if ((f->pids.len && !map_get(&f->pids, who->pid)) ||
	    (f->tids.len && !map_get(&f->tids, who->tid)))
		return false;
	return takes_name(&f->comms, who->comm) && takes_name(&f->programs, identity_program(who));
}

static bool takes_sample(const struct filter *f, uint32_t event, const struct sample *sample)
{
	if (!f->event_wanted[event])
		return false;
	array_for_each (range, &f->addresses) {
		if (sample->addr >= range->first && sample->addr <= range->last)
			return true;
	}
	return !f->addresses.len;
}

static bool takes_range(const struct filter *f, uint64_t start, uint64_t len)
{
	array_for_each (range, &f->addresses) {
		if (start <= range->last && (start >= range->first || range->first - start < len))
			return true;
	}
	return !f->addresses.len;
}

bool filter_takes_addresses(const struct filter *f, const struct client_record *r)
{
	if (r->type == CLIENT_ALLOC || r->type == CLIENT_FREE)
		return takes_range(f, r->alloc.address, r->alloc.size);
	if (r->type == CLIENT_ADVICE)
		return takes_range(f, r->advice.address, r->advice.size);
	if (r->type == CLIENT_UM)
		return takes_range(
			f, r->um.address,
			r->um.kind == UM_CPU_FAULT || r->um.kind == UM_GPU_FAULT ? 1 : r->um.value);
	return !f->addresses.len;
}

/* An object that is a file may be named without its folder. */
static bool takes_object(const struct filter *f, const struct origin *origin)
{
	const char *label = origin ? origin->label : NULL;

	return takes_name(&f->objects, label) ||
	       (label && *label == '/' && takes_name(&f->objects, basename(label)));
}

bool filter_takes_item(const struct filter *f, const struct item *item)
{
	if (!filter_takes_cpu(f, item->cpu) ||
	    (f->objects.len && !takes_object(f, item->object.origin)) ||
	    (f->causes && !(f->causes >> item->why.cause & 1)))
		return false;
	if (item->client)
		return !f->events.len && !f->syms.len && !f->dsos.len &&
		       filter_takes_addresses(f, item->client) &&
		       filter_takes_time(f, item->time, item->time + client_duration(item->client));
	return filter_takes_time(f, item->time, item->time) &&
	       (item_is_sampled(item) ? takes_sample(f, item->event, &item->sample)
				      : !filter_wants_only_samples(f));
}

/* "ns::solve" matches ns::solve(int), but not ns::solve_edges(int) or a lambda within it. */
static bool begins_with_name(const char *text, const char *name)
{
	size_t len = strlen(name);

	return !strncmp(text, name, len) &&
	       (!text[len] || (text[len] == '(' && !strstr(text + len, ")::")));
}

/* The name of a template's instance comes after its return type. */
static bool is_function(const char *function, const char *name)
{
	int depth = 0;

	if (!function)
		return !strcmp(name, "[unknown]");
	for (const char *at = strchr(name, '<') ? function : ""; *at; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (*at == ' ' && !depth && begins_with_name(at + 1, name))
			return true;
	}
	return begins_with_name(function, name);
}

bool filter_takes_function(const struct filter *f, const char *function, const char *dso)
{
	bool in_dso = !f->dsos.len, in_function = !f->syms.len;

	dso = dso ? dso : "[unknown]";
	array_for_each (name, &f->dsos)
		in_dso |= !strcmp(*name, dso) || !strcmp(*name, basename(dso));
	array_for_each (name, &f->syms)
		in_function |= is_function(function, *name);
	return in_dso && in_function;
}

/* As in perf, the sample's own instruction decides, and its callers do not. */
static bool takes_code(const struct filter *f, struct resolver *r, const struct item *item)
{
	struct location l = resolver_locate_sample(r, item);

	return filter_takes_function(
		f, f->syms.len ? place_function(resolver_place(r, &l, DETAIL_FUNCTION)) : NULL,
		l.dso);
}

bool filter_admits(const struct filter *f, struct resolver *r, const struct item *item)
{
	const struct gap *gap = item->gap;

	/* No filter on threads or events hides a gap: nobody knows whose samples were in it. */
	if (gap)
		return (gap->kind == GAP_DISABLED || filter_takes_cpu(f, gap->cpu)) &&
		       filter_takes_time(f, gap->start, gap->end);
	resolver_enter(r, item);
	return filter_takes_item(f, item) && filter_takes_thread(f, &r->who) &&
	       ((!f->syms.len && !f->dsos.len) || takes_code(f, r, item));
}
