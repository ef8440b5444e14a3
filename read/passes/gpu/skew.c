/*
 * A copy's lag is its time less that of a fault on its page. A page can fault many times, so each
 * copy offers several lags, and a group of consecutive copies takes the lag on which most agree.
 */
#include "read/passes/gpu/skew.h"

#include <math.h>
#include <stdbool.h>

#include "base/units.h"

#define GROUP_COPIES 32
#define GROUP_NS NS_PER_S
#define NEAREST_FAULTS 8 /* on each side of the expected time */

/* Lags within this of each other agree. */
#define AGREEMENT_NS 60000

/* A lag up to this is the time that the driver takes to start a copy, and no skew. */
#define LATENCY_NS 20000

/* One copy can move the estimate by this, plus 200 ppm of the time since it last moved. */
#define STEP_NS 100000
#define STEP_DIVISOR 5000

/* It takes this many copies to move the estimate further, or to show that their order matters. */
#define QUORUM 3

struct vote {
	int64_t lag;
	uint64_t time;
	unsigned int copy; /* within its group */
	bool in_order;	   /* the copy and the fault are equally far from their page's last */
};

struct cluster {
	const struct vote *first, *end;
	int copies, in_order;
	uint64_t distance; /* from the lag that was expected */
};

struct estimator {
	const struct page_stamps *faults;
	struct page_stamps copies; /* by page */
	ARRAY(struct vote) votes;
	int64_t lag;
	uint64_t origin, lag_time;
	double n, x, y, xx, xy; /* the sums of a least-squares line through the lags */
};

static int compare_stamps(const void *one, const void *other)
{
	const struct page_stamp *a = one, *b = other;

	return a->page != b->page ? COMPARE(a->page, b->page) : COMPARE(a->time, b->time);
}

void page_stamps_sort(struct page_stamps *stamps)
{
	array_sort(stamps, compare_stamps);
}

/* Returns the index of the first stamp that is not before @page at @time. */
static size_t find_stamp(const struct page_stamps *stamps, uint64_t page, uint64_t time)
{
	size_t low = 0, high = stamps->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_stamps(&stamps->items[middle], &(struct page_stamp){ page, time }) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* A page's first fault often needs no copy, so the order is counted from the page's last. */
static void add_votes(struct estimator *e, const struct page_stamp *c, unsigned int copy)
{
	size_t first = find_stamp(e->faults, c->page, 0),
	       end = find_stamp(e->faults, c->page + 1, 0);
	size_t near = find_stamp(e->faults, c->page, c->time - e->lag);
	size_t later =
		find_stamp(&e->copies, c->page + 1, 0) - find_stamp(&e->copies, c->page, c->time);
	size_t from = near - MIN(near - first, NEAREST_FAULTS),
	       to = MIN(near + NEAREST_FAULTS, end);
	size_t in_order = end - later;

	for (size_t i = from; i < to; i++)
		*array_push(&e->votes) =
			(struct vote){ (int64_t)(c->time - e->faults->items[i].time), c->time, copy,
				       i == in_order };
	if (later <= end - first && (in_order < from || in_order >= to))
		*array_push(&e->votes) =
			(struct vote){ (int64_t)(c->time - e->faults->items[in_order].time),
				       c->time, copy, true };
}

static int compare_votes(const void *one, const void *other)
{
	return COMPARE(((const struct vote *)one)->lag, ((const struct vote *)other)->lag);
}

static struct cluster cluster_at(const struct estimator *e, const struct vote *first)
{
	struct cluster c = { first, first };
	uint64_t copies = 0;

	for (; c.end < e->votes.items + e->votes.len &&
	       (uint64_t)c.end->lag - (uint64_t)first->lag <= AGREEMENT_NS;
	     c.end++) {
		copies |= 1ULL << c.end->copy;
		c.in_order += c.end->in_order;
	}
	c.copies = __builtin_popcountll(copies);
	c.in_order = c.in_order < QUORUM ? 0 : c.in_order;
	c.distance = (uint64_t)MAX(first->lag, e->lag) - (uint64_t)MIN(first->lag, e->lag);
	return c;
}

/* Regular turns agree on a lag that is off by whole turns too. Their order tells the true one. */
static bool is_better(const struct cluster *a, const struct cluster *b)
{
	if (a->copies != b->copies)
		return a->copies > b->copies;
	return a->in_order != b->in_order ? a->in_order > b->in_order : a->distance < b->distance;
}

static struct cluster choose_cluster(struct estimator *e, uint64_t time)
{
	uint64_t step = STEP_NS + (time - MIN(e->lag_time, time)) / STEP_DIVISOR;
	struct cluster near = { 0 }, far = { 0 };

	array_sort(&e->votes, compare_votes);
	array_for_each (vote, &e->votes) {
		struct cluster c = cluster_at(e, vote), *best = c.distance <= step ? &near : &far;

		if (c.distance <= MAX(step, NS_PER_S / 10) && is_better(&c, best))
			*best = c;
	}
	return far.copies >= QUORUM && far.copies > 2 * near.copies ? far : near;
}

static void add_anchors(struct skew *s, struct estimator *e, const struct cluster *c)
{
	int64_t lag = c->first->lag, ns = lag < 0 ? lag : MAX(lag - LATENCY_NS, 0);
	uint64_t first = UINT64_MAX, last = 0;

	for (const struct vote *v = c->first; v < c->end; v++) {
		double x = (double)(v->time - e->origin), y = (double)v->lag;

		first = MIN(first, v->time);
		last = MAX(last, v->time);
		e->n++;
		e->x += x;
		e->y += y;
		e->xx += x * x;
		e->xy += x * y;
	}
	*array_push(&s->anchors) = (struct anchor){ first, ns };
	*array_push(&s->anchors) = (struct anchor){ last, ns };
	s->largest_ns = MAX(s->largest_ns, (uint64_t)MAX(ns, -ns));
	e->lag = lag;
	e->lag_time = last;
}

/* Over less than a few hundred milliseconds, the driver's own delays outweigh any drift. */
static double slope_ppm(const struct estimator *e)
{
	double spread = e->n < QUORUM ? 0 : e->xx - e->x * e->x / e->n;

	return spread > e->n * 1e16 ? (e->xy - e->x * e->y / e->n) / spread * 1e6 : NAN;
}

void skew_estimate(struct skew *s, const struct page_stamps *faults,
		   const struct page_stamps *copies, uint64_t origin)
{
	struct estimator e = { .faults = faults, .origin = origin, .lag_time = origin };

	*s = (struct skew){ 0 };
	*array_push(&s->anchors) = (struct anchor){ origin, 0 };
	array_for_each (copy, copies)
		*array_push(&e.copies) = *copy;
	page_stamps_sort(&e.copies);
	for (size_t first = 0, end = 0; first < copies->len; first = end) {
		struct cluster chosen;

		e.votes.len = 0;
		for (; end < MIN(copies->len, first + GROUP_COPIES) &&
		       copies->items[end].time - copies->items[first].time <= GROUP_NS;
		     end++)
			add_votes(&e, &copies->items[end], end - first);
		chosen = choose_cluster(&e, copies->items[end - 1].time);
		if (chosen.copies)
			add_anchors(s, &e, &chosen);
	}
	s->drift_ppm = slope_ppm(&e);
	array_free(&e.copies);
	array_free(&e.votes);
}

uint64_t skew_correct(const struct skew *s, uint64_t time)
{
	const struct anchor *before = s->anchors.items, *end = before + s->anchors.len,
			    *after = end;
	double ns;

	while (after - before > 1) {
		const struct anchor *middle = before + (after - before) / 2;

		*(middle->time <= time ? &before : &after) = middle;
	}
	ns = (double)before->ns;
	if (after < end && time > before->time)
		ns += (double)(after->ns - before->ns) * (double)(time - before->time) /
		      (double)(after->time - before->time);
	return time - (int64_t)ns;
}

void skew_free(struct skew *s)
{
	array_free(&s->anchors);
}
