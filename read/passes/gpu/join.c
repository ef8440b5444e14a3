#include "read/passes/gpu/join.h"

/* A copy that comes later than this after a CPU fault is its own only if the model expects one. */
#define CPU_COPIES_NS (2 * NS_PER_MS)

/* This bounds a search among faults that overlap in time. */
#define MAX_OVERLAPPING 256

struct copy {
	const struct um_values *um;
	uint64_t time;
};

/* A fit says how well a fault explains a copy in its block. The weakest comes first. */
enum fit {
	FIT_NONE,
	FIT_ORDER,     /* it came before */
	FIT_HOLDS,     /* the copy has its page, among others */
	FIT_PREDICTED, /* the model expects the copy of it */
	FIT_SURPRISE,  /* its page is copied, or is next, though the model had it there already */
	FIT_DEMAND,    /* the copy is for its page */
};

void join_add_fault(struct join *j, struct um_fault *f)
{
	uint64_t *recent = residency_block(j->residency, f->address)->recent;

	memmove(recent + 1, recent, (RECENT_FAULTS - 1) * sizeof(*recent));
	recent[0] = f->id;
	f->earlier_id = map_get(&j->last_faults, f->processor);
	map_put(&j->last_faults, f->processor, f->id);
}

static bool may_have_caused(const struct um_fault *f, const struct copy *c)
{
	uint64_t lasts = f->processor == DEVICE_CPU ? CPU_FAULT_NS : f->duration + JITTER_NS;

	return f->processor == um_processor(c->um) && c->time <= f->cpu_time + lasts;
}

static bool was_being_served(const struct um_fault *f, const struct copy *c)
{
	return c->time - f->cpu_time <= f->duration;
}

/* Pages that the model takes for untouched are copied if a batch has touched them unseen. */
static bool is_predicted(const struct um_fault *f, const struct copy *c)
{
	unsigned int page = page_in_block(c->um->address);
	uint64_t expected = page_set_count(*f->predicted) * UM_PAGE_BYTES;

	if (page_set_has(f->fresh, page))
		return f->processor == DEVICE_CPU && f->migrated_bytes < f->modelled_bytes;
	return page_set_has(f->predicted, page) && (!f->copies || f->migrated_bytes < expected);
}

static enum fit fit(const struct join *j, const struct um_fault *f, const struct copy *c)
{
	const struct um_values *um = c->um;
	uint64_t page = j->page_bytes;
	bool is_demand =
		um->flags == CAUSE_DEMAND || (um->flags == CAUSE_UNKNOWN && um->value <= page);
	bool holds_fault = f->address - um->address < um->value;
	bool awaits_page = !f->copies || !f->demanded_bytes;
	bool on_cpu = f->processor == DEVICE_CPU;
	bool is_late = on_cpu && c->time > f->cpu_time + CPU_COPIES_NS;

	if (!may_have_caused(f, c) || (on_cpu && um->flags == CAUSE_DEMAND && !holds_fault))
		return FIT_NONE;
	if (is_late && !page_set_count(*f->predicted))
		return FIT_NONE;
	if (awaits_page && is_demand && holds_fault)
		return f->modelled_bytes ? FIT_DEMAND : FIT_SURPRISE;
	if (awaits_page && !is_demand && !f->modelled_bytes && f->cpu_time <= c->time &&
	    um->address + um->value == f->address / page * page)
		return FIT_SURPRISE;
	if (is_predicted(f, c))
		return FIT_PREDICTED;
	if (!f->copies && holds_fault)
		return FIT_HOLDS;
	if (is_late)
		return FIT_NONE;
	return f->copies || f->cpu_time <= c->time ? FIT_ORDER : FIT_NONE;
}

/* Returns the latest of the block's faults that fit best. */
static struct um_fault *best_in_block(struct join *j, const struct copy *c, enum fit *best_fit)
{
	const uint64_t *recent = residency_block(j->residency, c->um->address)->recent;
	struct um_fault *best = NULL;
	uint64_t served = 0;

	/* A block serves one fault or batch at a time, so those before one with copies are over. */
	for (int i = 0; i < RECENT_FAULTS && recent[i]; i++) {
		struct um_fault *f = &j->faults->items[recent[i] - 1];
		enum fit own_fit = f->cpu_time < served ? FIT_NONE : fit(j, f, c);

		best = own_fit > *best_fit ? f : best;
		*best_fit = MAX(*best_fit, own_fit);
		served = own_fit && f->copies ? f->cpu_time : served;
	}
	return best;
}

/* Returns the last fault that the copy's GPU had begun to serve, if that may not be over. */
static struct um_fault *last_on_gpu(struct join *j, const struct copy *c)
{
	uint32_t processor = um_processor(c->um);
	uint64_t id = processor == DEVICE_CPU ? 0 : map_get(&j->last_faults, processor);

	for (int i = 0; id && i < MAX_OVERLAPPING; i++) {
		struct um_fault *f = &j->faults->items[id - 1];

		if (f->cpu_time <= c->time)
			return may_have_caused(f, c) ? f : NULL;
		id = f->earlier_id;
	}
	return NULL;
}

struct um_fault *join_find_cause(struct join *j, const struct um_values *copy, uint64_t cpu_time)
{
	struct copy c = { copy, cpu_time };
	enum fit best_fit = FIT_NONE;
	struct um_fault *best, *last;

	if (!um_is_for_fault(copy))
		return NULL;
	best = best_in_block(j, &c, &best_fit);
	last = last_on_gpu(j, &c);
	if (!best || !last)
		return best ? best : last;
	/* A batch copies pages of any block, so its time says more than another fault's address. */
	if (last->is_batch && last->cpu_time < cpu_time && was_being_served(last, &c) &&
	    best_fit < (was_being_served(best, &c) ? FIT_HOLDS : FIT_DEMAND))
		return last;
	return best;
}

void join_free(struct join *j)
{
	map_free(&j->last_faults);
}
