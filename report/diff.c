#include "report/diff.h"

#include <stdio.h>

#include "report/stable_names.h"

/* Ids and addresses differ in every run, so these keys give way to ones that hold names. */
static enum sort_key stable_key(enum sort_key key)
{
	switch (key) {
	case KEY_PID:
		return KEY_PROGRAM;
	case KEY_TID:
		return KEY_THREAD;
	case KEY_MAPPING:
		return KEY_REGION;
	case KEY_PAGE:
		return KEY_MAPPED_PAGE;
	case KEY_CACHELINE:
		return KEY_MAPPED_CACHELINE;
	default:
		return key;
	}
}

static enum name_kind kind_of(enum sort_key key, const char *name)
{
	if (key == KEY_OBJECT || key == KEY_SITE)
		return name && *name == '/' ? NAME_FILE : NAME_SITE;
	if (key == KEY_DSO || key == KEY_REGION || key == KEY_LINE)
		return NAME_FILE;
	return key == KEY_EVENT ? NAME_EVENT : NAME_PLAIN;
}

static const char *event_of(struct stable_names *names, const struct grouping *table,
			    const struct group *g)
{
	return stable_name(names, NAME_EVENT,
			   (const char *)g->values[key_list_find(&table->keys, KEY_EVENT)]);
}

static const struct group *total_of(const struct diff *d, struct stable_names *names,
				    enum side side, const char *event)
{
	const struct grouping *totals = &d->sides[side].parts[PART_TOTAL];

	array_for_each (total, &totals->groups) {
		if (event_of(names, totals, *total) == event)
			return *total;
	}
	return NULL;
}

/* Events are never summed, so the totals are of the commonest event that both sides have. */
static int choose_event(struct diff *d, struct stable_names *names, struct error *err)
{
	enum side side = d->sides[BEFORE].parts[PART_TOTAL].groups.len ? BEFORE : AFTER;
	const struct grouping *ours = &d->sides[side].parts[PART_TOTAL],
			      *theirs = &d->sides[!side].parts[PART_TOTAL];

	array_for_each (total, &ours->groups) {
		const char *event = event_of(names, ours, *total);

		if (!d->event && (!theirs->groups.len || total_of(d, names, !side, event)))
			d->event = event;
	}
	if (!d->event && ours->groups.len)
		return fail(
			err,
			"'%s' has samples of %s and '%s' of %s. Record both with the same events.",
			d->paths[side], (const char *)ours->groups.items[0]->values[0],
			d->paths[!side], (const char *)theirs->groups.items[0]->values[0]);
	if (ours->groups.len > 1 || theirs->groups.len > 1)
		*array_push(&d->notes) = xasprintf(
			"The total%s of %s alone. Choose another event with --event.",
			key_list_has(&d->keys, KEY_EVENT) ? " is" : " and the rows are", d->event);
	if (!theirs->groups.len)
		*array_push(&d->notes) =
			xasprintf("%s has no samples%s.", d->paths[!side],
				  d->sides[!side].samples ? " that pass the filters" : "");
	return 0;
}

/* Periods count events, so they compare even where the two sides were sampled at different rates.
 */
static int choose_measure(struct diff *d, struct stable_names *names, enum ranking by,
			  struct error *err)
{
	const struct group *totals[SIDES] = { total_of(d, names, BEFORE, d->event),
					      total_of(d, names, AFTER, d->event) };
	enum side side = totals[BEFORE] ? BEFORE : AFTER;
	const struct query *q = &d->sides[side];
	const struct group *ours = totals[side], *theirs = totals[!side] ? totals[!side] : ours;

	d->measure = by == BY_BYTES ? SUM_POPULATED : SUM_SAMPLES;
	d->format = format_count;
	d->noun = query_noun(q, d->measure);
	if (!ours)
		return 0;
	if (by == BY_TIME && !ours->costs.count != !theirs->costs.count)
		return fail(err,
			    "--by time needs latencies on both sides, and '%s' has none. Record "
			    "both in the same way.",
			    d->paths[ours->costs.count ? !side : side]);
	if (by == BY_TIME && ours->costs.count)
		d->measure = SUM_COST;
	else if (by != BY_BYTES && ours->sums[SUM_PERIOD] && theirs->sums[SUM_PERIOD])
		d->measure = SUM_PERIOD;
	d->format = query_format(q, ours, d->measure);
	d->noun = query_noun(q,
			     q->only_faults && d->measure == SUM_PERIOD ? SUM_SAMPLES : d->measure);
	return 0;
}

/* A function is known by its name alone, because a rebuilt program may have another file name. */
static uint64_t stable_function(struct diff *d, struct stable_names *names, uint64_t value,
				const char **dso)
{
	const struct function_key *f = (const struct function_key *)value;
	struct function_key key = { stable_name(names, NAME_FUNCTION, f->function) };

	*dso = stable_name(names, NAME_FILE, f->dso);
	key.dso = key.function ? NULL : *dso;
	return (uintptr_t)intern(&d->pool, &key, sizeof(key));
}

static void add_row(struct diff *d, struct stable_names *names, enum side side,
		    const struct group *g)
{
	uint64_t values[KEY_COUNT] = { 0 };
	const uint64_t *kept;
	const char *dso = NULL;
	struct diff_row *row;

	for (size_t i = 0; i < d->keys.len; i++) {
		enum sort_key key = d->keys.items[i];
		const char *name = (const char *)g->values[i];

		if (key == KEY_SYM)
			values[i] = stable_function(d, names, g->values[i], &dso);
		else if (sort_keys[key].type == VALUE_TEXT)
			values[i] = (uintptr_t)stable_name(names, kind_of(key, name), name);
		else
			values[i] = g->values[i];
	}
	kept = intern(&d->pool, values, d->keys.len * sizeof(*values));
	row = map_find_or_add(&d->index, (uintptr_t)kept, sizeof(*row));
	if (!row->values)
		*array_push(&d->rows) = row;
	row->values = kept;
	row->dso = dso;
	row->amounts[side] += g->sums[d->measure];
	row->lower_bounds[side] |= g->lower_bound;
}

static void add_stacks(struct diff *d, struct stable_names *names, enum side side)
{
	const struct grouping *stacks = &d->sides[side].parts[PART_CALLERS];
	ARRAY(const char *) frames = { 0 };

	array_for_each (entry, &d->sides[side].stacks.entries) {
		struct stack_sum stack = { .depth = entry->depth };

		if (event_of(names, stacks, entry->stack) != d->event)
			continue;
		for (frames.len = 0; frames.len < entry->depth;) {
			const char *name =
				stable_name(names, NAME_FUNCTION, entry->names[frames.len]);

			*array_push(&frames) = name;
		}
		stack.names = intern(&d->pool, frames.items, frames.len * sizeof(*frames.items));
		stack.sums[side] = entry->stack->sums[d->measure];
		*array_push(&d->stacks) = stack;
	}
	array_free(&frames);
}

static void add_side(struct diff *d, struct stable_names *names, enum side side)
{
	const struct query *q = &d->sides[side];
	const struct grouping *rows = &q->parts[PART_ROWS];

	array_for_each (g, &rows->groups) {
		bool counts = event_of(names, rows, *g) == d->event;

		d->totals[side] += counts ? (*g)->sums[d->measure] : 0;
		if (counts || key_list_has(&d->keys, KEY_EVENT))
			add_row(d, names, side, *g);
	}
	add_stacks(d, names, side);
	array_for_each (note, &q->notes) {
		bool names_file = !strncmp(*note, d->paths[side], strlen(d->paths[side]));

		*array_push(&d->notes) =
			names_file ? xstrdup(*note) : xasprintf("%s: %s", d->paths[side], *note);
	}
}

static uint64_t size_of_change(const uint64_t *amounts)
{
	return MAX(amounts[BEFORE], amounts[AFTER]) - MIN(amounts[BEFORE], amounts[AFTER]);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct diff_row *a = *(struct diff_row *const *)left,
			      *b = *(struct diff_row *const *)right;
	const struct key_list *keys = context;

	if (size_of_change(a->amounts) != size_of_change(b->amounts))
		return COMPARE(size_of_change(b->amounts), size_of_change(a->amounts));
	if (a->amounts[AFTER] != b->amounts[AFTER])
		return COMPARE(b->amounts[AFTER], a->amounts[AFTER]);
	for (size_t i = 0; i < keys->len; i++) {
		if (a->values[i] != b->values[i])
			return key_compare(keys->items[i], a->values[i], b->values[i]);
	}
	return 0;
}

static int read_side(struct diff *d, const struct query_request *request, enum side side,
		     struct error *err)
{
	struct query_request own = *request;
	struct error why;

	own.paths = &request->paths[side];
	own.path_count = 1;
	own.keys = d->keys;
	if (!query_make(&d->sides[side], &own, &why))
		return 0;
	if (strstr(why.text, d->paths[side]))
		*err = why;
	else
		error_format(err, why.usage, "'%s': %s", d->paths[side], why.text);
	return -1;
}

static void note_modes(struct diff *d)
{
	enum side narrow = d->sides[BEFORE].has_kernel_mode ? AFTER : BEFORE;

	if (d->sides[BEFORE].has_kernel_mode != d->sides[AFTER].has_kernel_mode)
		*array_push(&d->notes) = xasprintf(
			"%s has user mode only and %s has kernel mode too, so they differ even for "
			"the same work. Record both as one user, or with --all-user.",
			d->paths[narrow], d->paths[!narrow]);
}

int diff_make(struct diff *d, const struct query_request *request, struct error *err)
{
	struct stable_names names;
	int rc;

	*d = (struct diff){ .paths = request->paths };
	for (size_t i = 0; i < request->keys.len; i++)
		key_list_add(&d->keys, stable_key(request->keys.items[i]));
	/* An offset means nothing without its file. */
	if (key_list_has(&d->keys, KEY_OFFSET))
		key_list_add(&d->keys, KEY_REGION);
	if (!d->keys.len)
		key_list_add(&d->keys, KEY_SYM);
	if (read_side(d, request, BEFORE, err) || read_side(d, request, AFTER, err))
		return -1;
	note_modes(d);
	stable_names_init(&names, &d->pool);
	rc = choose_event(d, &names, err) ? -1 : choose_measure(d, &names, request->by, err);
	for (enum side side = BEFORE; !rc && side < SIDES; side++)
		add_side(d, &names, side);
	stable_names_fini(&names);
	if (d->rows.len)
		qsort_r(d->rows.items, d->rows.len, sizeof(*d->rows.items), compare_rows, &d->keys);
	stack_list_rank(&d->stacks, (enum measure)AFTER);
	array_for_each (stack, &d->stacks)
		stack->sums[DIFF_LARGER] = MAX(stack->sums[BEFORE], stack->sums[AFTER]);
	return rc;
}

void diff_free(struct diff *d)
{
	for (enum side side = BEFORE; side < SIDES; side++)
		query_free(&d->sides[side]);
	array_free(&d->rows);
	array_free(&d->stacks);
	names_free(&d->notes);
	map_free_values(&d->index);
	intern_free(&d->pool);
}

struct figure diff_format_change(const struct diff *d, const uint64_t *amounts)
{
	struct figure out = { "0" };

	if (amounts[AFTER] != amounts[BEFORE])
		snprintf(out.text, sizeof(out.text), "%c%.30s",
			 amounts[AFTER] > amounts[BEFORE] ? '+' : '-',
			 d->format(size_of_change(amounts)).text);
	return out;
}

struct figure diff_format_percent(uint64_t before, uint64_t after)
{
	struct figure out = { "new" };

	if (before == after)
		return (struct figure){ "0%" };
	if (before && after / 2 >= before)
		snprintf(out.text, sizeof(out.text), "+%.0f%%", percent(after - before, before));
	else if (before)
		snprintf(out.text, sizeof(out.text), "%c%.30s", after > before ? '+' : '-',
			 format_percent(MAX(before, after) - MIN(before, after), before).text);
	return out;
}
