#include "read/passes/causes/history.h"

#define REGION_SHIFT 21
#define MAX_ASKED 64

/* What a region costs in its map and in the allocator. */
#define REGION_BYTES 80

struct region {
	uint32_t whole; /* the state of all its pages, while @pages is NULL */
	uint32_t *pages;
};

static size_t pages_in_region(const struct history *h)
{
	return (size_t)1 << (REGION_SHIFT - h->page_shift);
}

static void drop_pages(struct history *h, struct region *region)
{
	h->bytes -= region->pages ? pages_in_region(h) * sizeof(*region->pages) : 0;
	free(region->pages);
	region->pages = NULL;
}

static void leave_parent(struct memory *m)
{
	struct memory **siblings = m->parent->children.items;
	size_t at = --m->parent->children.len, last = at;

	while (siblings[at] != m)
		at--;
	memmove(siblings + at, siblings + at + 1, (last - at) * sizeof(*siblings));
}

static void memory_free(struct history *h, struct memory *m)
{
	if (!m)
		return;
	if (m->parent)
		leave_parent(m);
	array_for_each (child, &m->children)
		(*child)->parent = NULL;
	map_for_each (slot, &m->regions)
		drop_pages(h, slot->ptr);
	h->bytes -= m->regions.len * REGION_BYTES;
	map_free_values(&m->regions);
	array_free(&m->children);
	h->last = NULL;
	free(m);
}

struct memory *history_memory(struct history *h, const struct program *program)
{
	struct memory *m = h->last;

	if (m && m->program == program)
		return m;
	m = map_get_ptr(&h->memories, program->pid);
	if (!m || m->program != program) {
		memory_free(h, m);
		m = map_put_ptr(&h->memories, program->pid, xcalloc(1, sizeof(*m)));
		m->program = program;
		m->born = program->born;
		m->from = program->from;
	}
	return h->last = m;
}

void history_fork(struct history *h, const struct program *parent, const struct program *child,
		  uint32_t forking_tid)
{
	struct memory *from = history_memory(h, parent), *to = history_memory(h, child);

	if (to->number)
		return;
	to->birth = (struct fork_point){ child->from, parent->pid, child->pid };
	to->parent = from;
	to->number = ++from->forks;
	to->forking_tid = forking_tid;
	*array_push(&from->children) = to;
}

void history_expire(struct history *h, uint32_t pid, uint64_t time)
{
	const struct memory *m = map_get_ptr(&h->memories, pid);

	if (m && m->program->until <= time)
		memory_free(h, map_remove(&h->memories, pid));
}

void history_free(struct history *h)
{
	map_for_each (slot, &h->memories)
		memory_free(h, slot->ptr);
	map_free(&h->memories);
}

static void forget_those_without_program(struct history *h)
{
	ARRAY(uint32_t) pids = { 0 };

	map_for_each (slot, &h->memories) {
		if (!((const struct memory *)slot->ptr)->program)
			*array_push(&pids) = slot->key;
	}
	array_for_each (pid, &pids)
		memory_free(h, map_remove(&h->memories, *pid));
	array_free(&pids);
}

void history_suspend(struct history *h)
{
	map_for_each (slot, &h->memories) {
		struct memory *m = slot->ptr;

		if (m->program->until != UINT64_MAX)
			m->program = NULL;
	}
	forget_those_without_program(h);
}

void history_resume(struct history *h, const struct model *model, uint64_t start)
{
	map_for_each (slot, &h->memories) {
		struct memory *m = slot->ptr;
		struct identity who;

		/* The part before may have seen a fork or an exec from after this one's start. */
		model_search(model, slot->key, slot->key, MAX(m->from, start), &who);
		m->program = who.program && who.program->born == m->born ? who.program : NULL;
	}
	forget_those_without_program(h);
}

static void confirm(const struct memory *child)
{
	if (child->parent && child->number > child->parent->last_sharing_fork) {
		child->parent->last_sharing_fork = child->number;
		child->parent->last_sharing = child->birth;
	}
}

void history_confirm_forks(struct memory *m, uint32_t tid, bool was_mapped)
{
	if (m->children.len && m->children.items[m->children.len - 1]->forking_tid == tid)
		confirm(m->children.items[m->children.len - 1]);
	if (was_mapped)
		confirm(m);
}

uint32_t history_page(const struct history *h, const struct memory *m, uint64_t address)
{
	const struct region *region = map_get_ptr(&m->regions, address >> REGION_SHIFT);

	if (!region || !region->pages)
		return region ? region->whole : 0;
	return region->pages[(address >> h->page_shift) & (pages_in_region(h) - 1)];
}

bool history_has_region(const struct memory *m, uint64_t address)
{
	return map_get(&m->regions, address >> REGION_SHIFT);
}

bool history_set_page(struct history *h, struct memory *m, uint64_t address, uint64_t bytes,
		      unsigned int flags)
{
	struct region *region = map_get_ptr(&m->regions, address >> REGION_SHIFT);
	uint32_t state = m->forks << PAGE_FLAG_BITS | flags;
	bool is_whole = bytes >> REGION_SHIFT;
	size_t count = pages_in_region(h);

	if ((!region || (!is_whole && !region->pages)) && h->bytes >= MAX_HISTORY_BYTES)
		return false;
	if (!region) {
		region = map_find_or_add(&m->regions, address >> REGION_SHIFT, sizeof(*region));
		h->bytes += REGION_BYTES;
	}
	if (is_whole) {
		drop_pages(h, region);
		region->whole = state;
		return true;
	}
	if (!region->pages) {
		region->pages = xrealloc(NULL, count, sizeof(*region->pages));
		h->bytes += count * sizeof(*region->pages);
		for (size_t i = 0; i < count; i++)
			region->pages[i] = region->whole;
	}
	for (size_t i = 0; i == 0 || i < bytes >> h->page_shift; i++)
		region->pages[((address >> h->page_shift) + i) & (count - 1)] = state;
	return true;
}

static void forget_files_in(const struct history *h, struct region *region, uint64_t number,
			    uint64_t start, uint64_t end)
{
	uint64_t count = pages_in_region(h), first = number * count;

	if (!region || number < start >> REGION_SHIFT || number > (end - 1) >> REGION_SHIFT)
		return;
	if (!(region->whole & PAGE_ANONYMOUS))
		region->whole = 0;
	for (uint64_t page = MAX(first, start >> h->page_shift);
	     region->pages && page < MIN(first + count, end >> h->page_shift); page++) {
		if (!(region->pages[page - first] & PAGE_ANONYMOUS))
			region->pages[page - first] = 0;
	}
}

void history_forget_files(struct history *h, uint32_t pid, uint64_t start, uint64_t end)
{
	const struct memory *m = map_get_ptr(&h->memories, pid);

	if (!m || end <= start)
		return;
	/* A mapping can span far more regions than the process has touched. */
	if ((end - start) >> REGION_SHIFT > m->regions.len) {
		map_for_each (slot, &m->regions)
			forget_files_in(h, slot->ptr, slot->key, start, end);
		return;
	}
	for (uint64_t at = start >> REGION_SHIFT; at <= (end - 1) >> REGION_SHIFT; at++)
		forget_files_in(h, map_get_ptr(&m->regions, at), at, start, end);
}

/* Looks among the children of @parent from forks @first to @last for one that has not faulted. */
static enum sharing ask_children(const struct history *h, const struct memory *parent,
				 const struct memory *self, uint64_t address, uint32_t first,
				 uint32_t last, struct fork_point *fork)
{
	for (size_t i = parent->children.len, asked = 0; i--; asked++) {
		const struct memory *child = parent->children.items[i];

		if (child->number < first)
			break;
		if (asked == MAX_ASKED)
			return SHARING_UNKNOWN;
		if (child != self && child->number <= last && !history_page(h, child, address)) {
			*fork = child->birth;
			return SHARING_LASTS;
		}
	}
	return SHARING_ENDED;
}

static enum sharing inherited_sharing(const struct history *h, const struct memory *m,
				      uint64_t address)
{
	struct fork_point unused;
	uint32_t forks_before;

	if (!m->parent)
		return SHARING_ENDED;
	forks_before = history_page(h, m->parent, address) >> PAGE_FLAG_BITS;
	if (forks_before < m->number)
		return SHARING_LASTS;
	return ask_children(h, m->parent, m, address, 0, forks_before, &unused);
}

enum sharing history_sharing(const struct history *h, const struct memory *m, uint64_t address,
			     uint32_t state, struct fork_point *fork)
{
	uint32_t forks_before = state >> PAGE_FLAG_BITS;
	enum sharing sharing =
		ask_children(h, m, NULL, address, forks_before + 1, UINT32_MAX, fork);

	if (sharing == SHARING_LASTS)
		return sharing;
	if (!state && m->number) {
		enum sharing inherited = inherited_sharing(h, m, address);

		*fork = m->birth;
		return inherited == SHARING_ENDED ? sharing : inherited;
	}
	if (m->last_sharing_fork <= forks_before)
		return SHARING_NONE;
	*fork = m->last_sharing;
	return sharing;
}
