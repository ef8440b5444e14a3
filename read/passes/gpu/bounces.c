#include "read/passes/gpu/bounces.h"

#include "read/passes/gpu/prefetch.h"

/* The driver moves a block at a time, so this bounds only what a bad record can cost. */
#define MAX_PARTS 64

const struct remedy_text remedies[REMEDIES] = {
	[REMEDY_PREFETCH] = { "prefetch",
			      "The processors take turns. Call cudaMemPrefetchAsync before each "
			      "turn, so that the range moves at once and without faults." },
	[REMEDY_READ_MOSTLY] = { "read_mostly", "Every fault was a read. If writes are rare, call "
						"cudaMemAdvise with cudaMemAdviseSetReadMostly, so "
						"that each processor keeps a copy." },
	[REMEDY_PREFERRED_LOCATION] = { "preferred_location",
					"The processors use it at the same time. Keep it on one: "
					"call cudaMemAdvise with "
					"cudaMemAdviseSetPreferredLocation, and "
					"cudaMemAdviseSetAccessedBy for the others." },
	[REMEDY_SMALLER_PIECES] = { "smaller_pieces",
				    "The GPU's memory is full. Work on pieces that fit, each "
				    "fetched by cudaMemPrefetchAsync, or keep it on the host with "
				    "cudaMemAdvise." },
	[REMEDY_FEWER_PREFETCHES] = { "fewer_prefetches",
				      "The program's own cudaMemPrefetchAsync moves it. Prefetch "
				      "only what each side uses, or share it by cudaMemAdvise with "
				      "cudaMemAdviseSetAccessedBy." },
};

struct page {
	uint64_t moves, returns;
	uint64_t visited; /* a bit for each processor */
	uint32_t at;
	size_t range; /* from 1, among those of the recording; 0 if it does not bounce */
};

/* What decides a range's remedy. */
struct evidence {
	uint64_t bytes[MOVE_THRASHING];
	bool written, contended;
};

struct search {
	ARRAY(struct range_found {
		struct bounce bounce;
		uint64_t serial;
		struct evidence evidence;
	})
	ranges;
	struct page pages[UM_BLOCK_PAGES];
};

const char *move_reason_name(enum move_reason reason)
{
	return reason == MOVE_ACCESS ? "access" : reason == MOVE_PREFETCH ? "prefetch" : "eviction";
}

void moves_add(struct moves *moves, struct move move)
{
	uint64_t left = MIN(move.bytes, UINT64_MAX - move.address);

	for (int part = 0; left && part < MAX_PARTS; part++) {
		move.bytes = MIN(left, UM_BLOCK_BYTES - move.address % UM_BLOCK_BYTES);
		move.first_page = page_in_block(move.address);
		move.last_page = page_in_block(move.address + move.bytes - 1);
		*array_push(moves) = move;
		move.address += move.bytes;
		left -= move.bytes;
	}
}

static int compare_blocks(const struct move *a, const struct move *b)
{
	if (a->pid != b->pid || a->serial != b->serial)
		return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->serial, b->serial);
	return COMPARE(a->address / UM_BLOCK_BYTES, b->address / UM_BLOCK_BYTES);
}

static int compare_moves(const void *one, const void *other)
{
	const struct move *a = one, *b = other;
	int order = compare_blocks(a, b);

	return order ? order : COMPARE(a->time, b->time);
}

static void count_move(struct search *s, const struct move *m)
{
	uint64_t from = 1ULL << m->from % 64, to = 1ULL << m->to % 64;

	for (struct page *p = s->pages + m->first_page; p <= s->pages + m->last_page; p++) {
		if (p->moves && p->at == m->to)
			continue;
		p->moves++;
		p->returns += !!(p->visited & to);
		p->visited |= from | to;
		p->at = m->to;
	}
}

/* A range goes on from one block into the next of its allocation. */
static void mark_ranges(struct search *s, const struct move *m)
{
	uint64_t address = m->address & -UM_BLOCK_BYTES;

	for (struct page *p = s->pages; p < s->pages + UM_BLOCK_PAGES;
	     p++, address += UM_PAGE_BYTES) {
		struct range_found *r = s->ranges.len ? &s->ranges.items[s->ranges.len - 1] : NULL;

		if (p->moves < BOUNCE_MOVES || p->returns < 2)
			continue;
		if (!r || r->bounce.end != address || r->bounce.pid != m->pid ||
		    r->serial != m->serial) {
			r = array_push(&s->ranges);
			r->serial = m->serial;
			r->bounce = (struct bounce){ .object = m->object,
						     .pid = m->pid,
						     .start = address };
		}
		r->bounce.end = address + UM_PAGE_BYTES;
		r->bounce.moves = MAX(r->bounce.moves, p->moves);
		p->range = s->ranges.len;
	}
}

static struct bounce_side *side_of(struct bounce *b, const struct move *m)
{
	array_for_each (side, &b->sides) {
		if (side->processor == m->to && side->reason == m->reason && side->code == m->code)
			return side;
	}
	*array_push(&b->sides) = (struct bounce_side){ m->to, m->reason, m->code };
	return &b->sides.items[b->sides.len - 1];
}

static void charge_range(struct range_found *r, const struct move *m)
{
	uint64_t bytes =
		MIN(m->address + m->bytes, r->bounce.end) - MAX(m->address, r->bounce.start);

	r->evidence.contended |= m->contended || m->reason == MOVE_THRASHING;
	if (m->reason == MOVE_THRASHING)
		return;
	r->evidence.written |= m->reason == MOVE_ACCESS && !m->for_read;
	r->evidence.bytes[m->reason] += bytes;
	r->bounce.bytes += bytes;
	side_of(&r->bounce, m)->bytes += bytes;
}

static void charge_move(struct search *s, const struct move *m)
{
	size_t charged = 0;

	for (const struct page *p = s->pages + m->first_page; p <= s->pages + m->last_page; p++) {
		if (p->range > charged && p->range <= s->ranges.len) {
			charged = p->range;
			charge_range(&s->ranges.items[charged - 1], m);
		}
	}
}

static void search_block(struct search *s, const struct move *moves, size_t count)
{
	memset(s->pages, 0, sizeof(s->pages));
	for (size_t i = 0; i < count; i++) {
		if (moves[i].reason != MOVE_THRASHING)
			count_move(s, &moves[i]);
	}
	mark_ranges(s, moves);
	for (size_t i = 0; i < count; i++)
		charge_move(s, &moves[i]);
}

/* Evictions are at most one way of the two, so a quarter of the bytes is half of that way. */
static enum remedy choose_remedy(const struct evidence *e, uint64_t bytes)
{
	if (e->bytes[MOVE_EVICTION] >= bytes / 4)
		return REMEDY_SMALLER_PIECES;
	if (e->bytes[MOVE_ACCESS] < bytes / 4)
		return REMEDY_FEWER_PREFETCHES;
	if (!e->written && !e->bytes[MOVE_PREFETCH])
		return REMEDY_READ_MOSTLY;
	return e->contended ? REMEDY_PREFERRED_LOCATION : REMEDY_PREFETCH;
}

static int compare_sides(const void *one, const void *other)
{
	const struct bounce_side *a = one, *b = other;

	if (a->bytes != b->bytes)
		return COMPARE(b->bytes, a->bytes);
	if (a->processor != b->processor)
		return COMPARE(b->processor, a->processor);
	return strcmp(a->code ? a->code : "", b->code ? b->code : "");
}

void bounces_find(struct bounces *found, struct moves *moves, const char *file)
{
	struct search *s = xcalloc(1, sizeof(*s));

	array_sort(moves, compare_moves);
	for (size_t first = 0, end = 0; first < moves->len; first = end) {
		while (end < moves->len &&
		       !compare_blocks(&moves->items[first], &moves->items[end]))
			end++;
		if (end - first >= BOUNCE_MOVES)
			search_block(s, &moves->items[first], end - first);
	}
	array_for_each (r, &s->ranges) {
		r->bounce.file = file;
		r->bounce.remedy = choose_remedy(&r->evidence, r->bounce.bytes);
		array_sort(&r->bounce.sides, compare_sides);
		*array_push(found) = r->bounce;
	}
	array_free(&s->ranges);
	free(s);
}

static int compare_bounces(const void *one, const void *other)
{
	const struct bounce *a = one, *b = other;

	if (a->bytes != b->bytes)
		return COMPARE(b->bytes, a->bytes);
	return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->start, b->start);
}

void bounces_rank(struct bounces *bounces)
{
	array_sort(bounces, compare_bounces);
}

void bounces_free(struct bounces *bounces)
{
	array_for_each (b, bounces)
		array_free(&b->sides);
	array_free(bounces);
}
