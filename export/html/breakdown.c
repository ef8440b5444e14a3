#include "export/html/breakdown.h"

#include "export/html/labels.h"
#include "export/html/stack_tree.h"

#define MAX_NODES 500000

/* Bins are widened from the first number to the second before anything else is given up. */
#define MOST_BINS 4096
#define FAIR_BINS 256

/* The first share that is merged. Each further step doubles it. */
#define FIRST_SHARE 0x1p-22

/* A label has more uses than a stack, so it is merged only at this fraction of a stack's share. */
#define LABEL_SHARE (1.0 / 16)

/* With more processes than this, leaving them out of a cube saves enough to be worth another. */
#define FEW_PROCESSES 8

/* Among many, a process with this share is the likeliest choice, so its code merges later. */
#define LARGE_PROCESS (1.0 / 64)
#define LARGE_PROCESS_SHARE (1.0 / 32)

/*
 * The cubes with every selectable dimension can answer for any selection. Where they must merge,
 * narrower ones keep more detail for the commonest selections. page/cubes.js has the same list.
 */
enum cube_use {
	CUBE_OVERALL, /* stacks without time; it owns the tree */
	CUBE_PHASE_STACKS,
	CUBE_STACKS,
	CUBE_PHASE_CODE,
	CUBE_CODE,
	CUBE_TABLES,
	CUBE_GPU,
	CUBES,
};

#define OF_PHASES DIM_PROGRAM, DIM_MARKER, DIM_CAUSE
#define SELECTABLE DIM_PROGRAM, DIM_PROCESS, DIM_MARKER, DIM_OBJECT, DIM_CAUSE

static const struct {
	size_t max_cells;
	double room; /* the cubes share the page in these proportions, if all need more */
	struct cube shape;
} plans[CUBES] = {
	[CUBE_OVERALL] = { 260000, 4, { 4, { DIM_EVENT, DIM_PROGRAM, DIM_CAUSE, DIM_STACK } } },
	[CUBE_PHASE_STACKS] = { 260000, 3, { 6, { DIM_EVENT, OF_PHASES, DIM_BIN, DIM_STACK } } },
	[CUBE_STACKS] = { 260000, 2, { 8, { DIM_EVENT, SELECTABLE, DIM_BIN, DIM_STACK } } },
	[CUBE_PHASE_CODE] = { 130000, 1.5, { 6, { DIM_EVENT, OF_PHASES, DIM_BIN, DIM_CODE } } },
	[CUBE_CODE] = { 260000, 1.5, { 8, { DIM_EVENT, SELECTABLE, DIM_BIN, DIM_CODE } } },
	[CUBE_TABLES] = { 260000,
			  2.5,
			  { 11,
			    { DIM_EVENT, SELECTABLE, DIM_THREAD, DIM_KIND, DIM_LEVEL, DIM_CPU,
			      DIM_BIN } } },
	[CUBE_GPU] = { 130000,
		       3,
		       { 9, { SELECTABLE, DIM_KIND, DIM_CODE, DIM_BIN, DIM_LAST_BIN } } },
};

struct breakdown {
	const struct axis *axis;
	struct key_reader *keys;
	unsigned int shift; /* a bin is 2^shift columns of the axis */
	struct stack_tree *tree;
	struct labels labels[LABELLED_DIMS];
	struct cube cubes[CUBES];
	double least[CUBES]; /* the share below which each cube merges; 0 while it has not */
	bool is_started[CUBES];
	bool is_final;
};

struct breakdown *breakdown_new(const struct axis *axis, struct key_reader *keys, size_t events)
{
	struct breakdown *b = xcalloc(1, sizeof(*b));

	*b = (struct breakdown){ axis, keys, __builtin_ctz(AXIS_COLUMNS / MOST_BINS),
				 stack_tree_new(events) };
	for (int use = 0; use < CUBES; use++) {
		b->cubes[use] = plans[use].shape;
		b->is_started[use] = cube_find_dim(&b->cubes[use], DIM_PROCESS) >= 0;
	}
	return b;
}

void breakdown_free(struct breakdown *b)
{
	for (int use = 0; use < CUBES; use++)
		cube_free(&b->cubes[use]);
	for (int dim = 0; dim < LABELLED_DIMS; dim++)
		labels_free(&b->labels[dim]);
	stack_tree_free(b->tree);
	free(b);
}

static void widen_bins(struct breakdown *b)
{
	b->shift++;
	for (struct cube *c = b->cubes + CUBE_OVERALL + 1; c < b->cubes + CUBES; c++) {
		int first = cube_find_dim(c, DIM_BIN), last = cube_find_dim(c, DIM_LAST_BIN);

		array_for_each (cell, &c->cells) {
			cell->values[first] /= 2;
			if (last >= 0)
				cell->values[last] /= 2;
		}
		cube_settle(c);
	}
}

/* The stack is a cube's last dimension. */
static void move_stack(const struct cube *c, struct cube_cell *cell, const uint32_t *stacks)
{
	uint32_t *stack = &cell->values[c->dim_count - 1];

	*stack = stacks[*stack / 2] | (*stack & 1);
}

static void cut_tree(struct breakdown *b)
{
	uint32_t *stacks = stack_tree_cut(b->tree, b->least[CUBE_OVERALL]);

	for (int use = CUBE_OVERALL; use <= CUBE_STACKS; use++) {
		array_for_each (cell, &b->cubes[use].cells)
			move_stack(&b->cubes[use], cell, stacks);
		cube_settle(&b->cubes[use]);
	}
	free(stacks);
}

static bool has_many_processes(const struct breakdown *b)
{
	return b->labels[DIM_PROCESS].all.len > LABEL_MERGED + FEW_PROCESSES;
}

/* Until stacks are cut, each tells its own function. */
static bool is_needed(const struct breakdown *b, enum cube_use use)
{
	if ((use == CUBE_CODE || use == CUBE_PHASE_CODE) && !b->least[CUBE_STACKS] &&
	    !b->least[CUBE_OVERALL])
		return false;
	return b->is_started[use];
}

/* A narrow cube begins as a sum of the wide one, with whatever that has merged already. */
static void start_narrow(struct breakdown *b, enum cube_use narrow, enum cube_use wide)
{
	if (b->is_started[narrow])
		return;
	b->is_started[narrow] = true;
	cube_add_all(&b->cubes[narrow], &b->cubes[wide]);
	for (int dim = 0; dim < LABELLED_DIMS; dim++) {
		array_for_each (label, &b->labels[dim].all)
			label->merged_in |= (label->merged_in >> wide & 1) << narrow;
	}
}

static void before_merging(struct breakdown *b, enum cube_use use)
{
	if (use == CUBE_STACKS)
		start_narrow(b, CUBE_OVERALL, use);
	if ((use == CUBE_STACKS || use == CUBE_CODE) && has_many_processes(b))
		start_narrow(b, use == CUBE_STACKS ? CUBE_PHASE_STACKS : CUBE_PHASE_CODE, use);
}

/* Causes and kinds are few, and a function is worth as much as a stack. */
static double least_share(const struct breakdown *b, enum cube_use use, enum dimension dim)
{
	if (dim == DIM_CAUSE || dim == DIM_KIND || dim == DIM_LEVEL)
		return 0;
	if (dim == DIM_CODE)
		return b->least[use];
	/* Each process has many small objects, so those save more. */
	return b->least[use] * LABEL_SHARE *
	       (dim == DIM_OBJECT    ? 1
		: dim == DIM_PROGRAM ? LABEL_SHARE
				     : 0.25);
}

static bool is_of_large_process(const struct breakdown *b, const struct cube *c,
				const struct cube_cell *cell)
{
	int at = has_many_processes(b) ? cube_find_dim(c, DIM_PROCESS) : -1;

	return at >= 0 && cell->values[at] != LABEL_MERGED &&
	       labels_share(&b->labels[DIM_PROCESS], cell->values[at], b->is_final) >=
		       LARGE_PROCESS;
}

static void cut_stacks(struct breakdown *b, enum cube_use use)
{
	uint32_t *usual = stack_tree_plan_cut(b->tree, b->least[use]);
	uint32_t *finer = stack_tree_plan_cut(b->tree, b->least[use] * LARGE_PROCESS_SHARE);
	struct cube *c = &b->cubes[use];

	array_for_each (cell, &c->cells)
		move_stack(c, cell, is_of_large_process(b, c, cell) ? finer : usual);
	free(finer);
	free(usual);
}

static void merge_labels(struct breakdown *b, enum cube_use use, size_t at)
{
	enum dimension dim = b->cubes[use].dims[at];
	struct labels *labels = &b->labels[dim];
	double least = least_share(b, use, dim);

	array_for_each (cell, &b->cubes[use].cells) {
		bool is_spared = dim == DIM_CODE && is_of_large_process(b, &b->cubes[use], cell);
		uint32_t *number = &cell->values[at];

		if (*number <= LABEL_MERGED ||
		    labels_share(labels, *number, b->is_final) >=
			    least * (is_spared ? LARGE_PROCESS_SHARE : 1))
			continue;
		labels->all.items[*number].merged_in |= 1 << use;
		*number = LABEL_MERGED;
	}
}

static void merge_rare(struct breakdown *b, enum cube_use use)
{
	struct cube *c = &b->cubes[use];

	before_merging(b, use);
	if (use == CUBE_OVERALL)
		cut_tree(b);
	else if (use <= CUBE_STACKS)
		cut_stacks(b, use);
	for (size_t at = 0; at < c->dim_count; at++) {
		if (c->dims[at] < LABELLED_DIMS)
			merge_labels(b, use, at);
	}
	cube_settle(c);
}

/* Gives up one step of detail in a cube. Returns false if it has none left. */
static bool coarsen(struct breakdown *b, enum cube_use use)
{
	size_t bins = AXIS_COLUMNS >> b->shift;
	double *least = &b->least[use];
	/* Many processes are short ones, each of which has few bins as it is. */
	bool gains = !has_many_processes(b) || (use != CUBE_STACKS && use != CUBE_CODE);

	/* Past FAIR_BINS, the bins halve at a share of 1/1,024, and at each fourfold of that. */
	if (use != CUBE_OVERALL && bins > 1 &&
	    (bins > FAIR_BINS || (gains && *least * (double)(bins * bins) >= FAIR_BINS / 4.0))) {
		widen_bins(b);
		return true;
	}
	if (*least * LABEL_SHARE * LABEL_SHARE > 1)
		return false;
	*least =
		MAX(2 * *least, MAX(FIRST_SHARE, 1.0 / (double)(b->labels[DIM_PROCESS].count + 1)));
	merge_rare(b, use);
	return true;
}

static bool is_over(const struct breakdown *b, enum cube_use use, size_t percent)
{
	return b->cubes[use].cells.len * 100 > plans[use].max_cells * percent ||
	       (use == CUBE_OVERALL && stack_tree_nodes(b->tree) * 100 > MAX_NODES * percent);
}

static void stay_bounded(struct breakdown *b, enum cube_use use)
{
	if (!is_over(b, use, 100))
		return;
	if (b->least[use])
		merge_rare(b, use);
	while (is_over(b, use, 70) && coarsen(b, use))
		;
}

/* The values of one sample or record, by enum dimension, and what it weighs for their labels. */
struct entry {
	uint32_t values[DIMS];
	uint64_t count, cost;
};

static struct label *set_label(struct breakdown *b, struct entry *e, enum dimension dim,
			       uint64_t key, const char *name)
{
	uint32_t number = e->values[dim] = labels_add(&b->labels[dim], key, e->count, e->cost);
	struct label *label = &b->labels[dim].all.items[number];

	label->name = name ? name : label->name;
	return label;
}

static struct label *set_text(struct breakdown *b, struct entry *e, enum dimension dim,
			      const char *text)
{
	return set_label(b, e, dim, (uintptr_t)text, text);
}

static bool has_name(const struct slice_names *list, const char *name)
{
	array_for_each (each, list) {
		if (*each == name)
			return true;
	}
	return false;
}

/*
 * The table shows the innermost slice, and --marker takes any that is open. A GPU's work belongs to
 * the slice of its launch, whose outer slices are known only if it is still open.
 */
static void set_marker(struct breakdown *b, struct entry *e, struct entered_item in)
{
	const char *innermost = in.item->marker;
	size_t open = has_name(in.slices, innermost) ? in.slices->len : 0;
	uint64_t key = innermost ? page_mix(1, (uintptr_t)innermost) : 0;
	struct label *label;

	for (size_t i = 0; i < open; i++)
		key = page_mix(key, (uintptr_t)in.slices->items[i]);
	label = set_label(b, e, DIM_MARKER, key, innermost);
	if (!innermost || label->slices.len)
		return;
	*array_push(&label->slices) = innermost;
	for (size_t i = 0; i < open; i++) {
		if (!has_name(&label->slices, in.slices->items[i]))
			*array_push(&label->slices) = in.slices->items[i];
	}
}

/* Adding one keeps the task 0 from being LABEL_NONE. */
static void set_task(struct breakdown *b, struct entry *e, enum dimension dim, uint64_t value,
		     const char *name)
{
	set_label(b, e, dim, value + 1, name)->number = value;
}

static void set_selectable(struct breakdown *b, struct entry *e, struct entered_item in,
			   const struct origin *origin)
{
	const char *program = identity_program(&b->keys->resolver.who);
	struct label *object = set_text(b, e, DIM_OBJECT, origin ? origin->label : NULL);

	object->note = origin && origin->site ? origin->site : object->note;
	set_text(b, e, DIM_PROGRAM, program);
	set_task(b, e, DIM_PROCESS, key_value(b->keys, KEY_PID, in.item), program);
	set_marker(b, e, in);
}

void breakdown_add_sample(struct breakdown *b, struct entered_item sample, unsigned int event,
			  uint64_t weight, bool lower_bound)
{
	const struct item *item = sample.item;
	const struct function_key *code = (const void *)key_value(b->keys, KEY_SYM, item);
	uint32_t doubts = (lower_bound ? DOUBT_LOWER_BOUND : 0) |
			  (item->uncertain ? DOUBT_OBJECT : 0) |
			  (item->populated.source == POPULATED_APPROXIMATE ? DOUBT_POPULATED : 0);
	struct entry e = { .count = 1 };
	uint64_t sums[MEASURES];

	sample_measures(item, sums);
	e.cost = sums[SUM_COST];
	e.values[DIM_EVENT] = event;
	e.values[DIM_BIN] = axis_column(b->axis, item->time) >> b->shift;
	e.values[DIM_STACK] = stack_tree_add(b->tree, b->keys, event, item,
					     (struct stack_weight){ weight, e.cost });
	set_selectable(b, &e, sample, item->object.origin);
	set_text(b, &e, DIM_CAUSE, (const char *)key_value(b->keys, KEY_CAUSE, item));
	set_text(b, &e, DIM_KIND, (const char *)key_value(b->keys, KEY_KIND, item));
	set_text(b, &e, DIM_LEVEL, (const char *)key_value(b->keys, KEY_LEVEL, item));
	set_task(b, &e, DIM_THREAD, key_value(b->keys, KEY_TID, item), b->keys->resolver.who.comm);
	set_task(b, &e, DIM_CPU, axis_cpu_row(item->cpu), NULL);
	set_label(b, &e, DIM_CODE, (uintptr_t)code, code->function)->note = code->dso;
	for (int use = CUBE_OVERALL; use <= CUBE_TABLES; use++) {
		if (b->is_started[use])
			cube_add(&b->cubes[use], e.values, sums, doubts);
	}
	for (int use = CUBE_OVERALL; use <= CUBE_TABLES; use++)
		stay_bounded(b, use);
}

/* The cube's measures stand for other figures here, which page/gpu.js names. */
void breakdown_add_gpu(struct breakdown *b, struct entered_item record, const struct gpu_entry *g)
{
	const uint64_t sums[MEASURES] = { [SUM_SAMPLES] = g->records,
					  [SUM_PERIOD] = g->kernel_ns,
					  [SUM_COST] = g->object_ns,
					  [SUM_POPULATED] = g->amount };
	struct entry e = { .count = 1, .cost = g->kernel_ns };

	e.values[DIM_BIN] = axis_column(b->axis, g->during.first) >> b->shift;
	e.values[DIM_LAST_BIN] = axis_column(b->axis, g->during.last) >> b->shift;
	set_selectable(b, &e, record, g->origin);
	set_text(b, &e, DIM_CAUSE, g->cause);
	set_text(b, &e, DIM_KIND, g->kind);
	set_text(b, &e, DIM_CODE, g->kernel);
	cube_add(&b->cubes[CUBE_GPU], e.values, sums, 0);
	stay_bounded(b, CUBE_GPU);
}

/* Appends a cube, after the labels that it uses. The tree goes with CUBE_OVERALL. */
static void pack_cube(struct breakdown *b, enum cube_use use, struct page_draft *out)
{
	static const struct cube absent;
	const struct cube *c = is_needed(b, use) ? &b->cubes[use] : &absent;

	if (use == CUBE_OVERALL)
		stack_tree_pack(b->tree, out);
	array_for_each (cell, &c->cells) {
		for (size_t at = 0; at < c->dim_count; at++) {
			if (c->dims[at] < LABELLED_DIMS)
				b->labels[c->dims[at]].all.items[cell->values[at]].is_used = true;
		}
	}
	for (int dim = 0; dim < LABELLED_DIMS; dim++)
		labels_pack(&b->labels[dim], use, out);
	cube_pack(c, &out->bytes);
}

/* Returns the size of all cubes, and sets @sizes to that of each. */
static size_t measure(struct breakdown *b, struct page *p, size_t *sizes)
{
	struct page_draft draft = { .page = p, .is_trial = true };
	size_t total = 0;

	for (int use = 0; use < CUBES; use++) {
		pack_cube(b, use, &draft);
		sizes[use] = page_draft_size(&draft) - total;
		total += sizes[use];
	}
	page_draft_free(&draft);
	return total;
}

/* Measuring takes a sort of every cube, so a cube that is far too large loses many steps at once.
 */
static void fit(struct breakdown *b, struct page *p, size_t max_bytes)
{
	bool is_spent[CUBES] = { 0 };
	size_t sizes[CUBES], total;

	while ((total = measure(b, p, sizes)) > max_bytes) {
		int worst = -1;
		size_t cells, excess;

		for (int use = 0; use < CUBES; use++) {
			if (!is_spent[use] &&
			    (worst < 0 || (double)sizes[use] / plans[use].room >
						  (double)sizes[worst] / plans[worst].room))
				worst = use;
		}
		if (worst < 0)
			return;
		cells = b->cubes[worst].cells.len;
		excess = MIN(total - max_bytes, sizes[worst] / 4);
		do
			is_spent[worst] = !coarsen(b, worst);
		while (!is_spent[worst] && worst != CUBE_OVERALL &&
		       (cells - b->cubes[worst].cells.len) * sizes[worst] < cells * excess / 2);
	}
}

void breakdown_put(struct breakdown *b, struct page *p, size_t max_bytes)
{
	struct page_draft draft = { .page = p };

	b->is_final = true;
	cut_tree(b);
	for (int use = 0; use < CUBES; use++) {
		if (b->least[use])
			merge_rare(b, use);
	}
	fit(b, p, max_bytes);
	for (int use = 0; use < CUBES; use++)
		pack_cube(b, use, &draft);
	json_begin_object(&p->json, "breakdown");
	json_count(&p->json, "shift", b->shift);
	page_put_bytes(p, "cubes", &draft.bytes);
	json_end_object(&p->json);
	page_draft_free(&draft);
}
