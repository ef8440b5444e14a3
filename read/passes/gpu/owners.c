#include "read/passes/gpu/owners.h"

/* A kernel's first fault can be stamped 10 to 20 us before the kernel itself. */
#define EARLY_NS 30000

/* This bounds a search among work that overlaps in time. */
#define MAX_OVERLAPPING 256

static bool is_managed(uint64_t memory)
{
	return memory == MEMORY_MANAGED || memory == MEMORY_MANAGED_STATIC;
}

void owners_add(struct owners *owners, const struct client_record *work, const char *kernel)
{
	struct owner o = { work->time, work->time + work->work.duration, work->work.correlation,
			   kernel, .longest = owners->len };

	if (work->type == CLIENT_COPY) {
		o.name = "[cudaMemcpy]";
		o.is_unlikely =
			!is_managed(work->copy.from_memory) && !is_managed(work->copy.to_memory);
	} else if (work->type == CLIENT_MEMSET) {
		o.name = "[cudaMemset]";
		o.is_unlikely = !is_managed(work->fill.memory);
	}
	if (owners->len && owners->items[owners->items[owners->len - 1].longest].end > o.end)
		o.longest = owners->items[owners->len - 1].longest;
	*array_push(owners) = o;
}

struct choice {
	const struct owner *owner;
	uint64_t fit, rival_fit; /* the second is the best of any work with another name */
};

/*
 * Work cannot end while its fault is served, so the longest overlap fits best. Work that starts
 * just after the fault fits least.
 */
static void consider(struct choice *c, const struct owner *o, uint64_t start, uint64_t end)
{
	uint64_t fit = o->start > end ? 1 : MIN(o->end, end) - MAX(o->start, start) + 2;
	bool is_rival = c->owner && c->owner->name != o->name;

	if (o->end < start || (o->start > end && o->start - start > EARLY_NS))
		return;
	if (o->is_unlikely)
		fit = MIN(fit, 2);
	if (fit > c->fit || (fit == 1 && c->fit == 1)) {
		c->rival_fit = is_rival ? c->fit : c->rival_fit;
		c->owner = o;
		c->fit = fit;
	} else if (is_rival) {
		c->rival_fit = MAX(c->rival_fit, fit);
	}
}

const struct owner *owners_find(const struct owners *owners, uint64_t start, uint64_t end,
				bool *is_guess)
{
	size_t low = 0, high = owners->len;
	struct choice c = { 0 };

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (owners->items[middle].start <= MAX(end, start + EARLY_NS))
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i--;) {
		const struct owner *longest = &owners->items[owners->items[i].longest];

		consider(&c, low - i < MAX_OVERLAPPING ? &owners->items[i] : longest, start, end);
		if (longest->end < start || low - i == MAX_OVERLAPPING)
			break;
	}
	*is_guess = c.rival_fit > MAX(c.fit / 2, 1);
	return c.owner;
}
