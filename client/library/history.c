/* A treap by start and birth, whose nodes know the bounds of their subtrees. */
#include "client/library/history.h"

#include "base/alloc.h"

static uint64_t priority(const struct lifetime *t)
{
	uint64_t mixed = (t->start + t->born * 0xd6e8feb86659fd93ULL) * 0x9e3779b97f4a7c15ULL;

	return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93ULL;
}

static int side_of(const struct lifetime *t, const struct lifetime *node)
{
	return t->start != node->start ? t->start > node->start : t->born > node->born;
}

static struct lifetime *refresh(struct lifetime *t)
{
	t->last_end = t->end;
	t->first_born = t->born;
	t->last_died = t->died;
	for (int side = 0; side < 2; side++) {
		const struct lifetime *c = t->child[side];

		if (!c)
			continue;
		t->last_end = MAX(t->last_end, c->last_end);
		t->first_born = MIN(t->first_born, c->first_born);
		t->last_died = MAX(t->last_died, c->last_died);
	}
	return t;
}

void history_add(struct lifetime **history, struct lifetime *t)
{
	struct lifetime *node = *history;
	int side;

	if (!node) {
		t->child[0] = t->child[1] = NULL;
		*history = refresh(t);
		return;
	}
	side = side_of(t, node);
	history_add(&node->child[side], t);
	if (node->child[side] == t && priority(t) > priority(node)) {
		node->child[side] = t->child[!side];
		t->child[!side] = refresh(node);
		node = *history = t;
	}
	refresh(node);
}

static struct lifetime *join(struct lifetime *low, struct lifetime *high)
{
	if (!low || !high)
		return low ? low : high;
	if (priority(low) > priority(high)) {
		low->child[1] = join(low->child[1], high);
		return refresh(low);
	}
	high->child[0] = join(low, high->child[0]);
	return refresh(high);
}

void history_remove(struct lifetime **history, struct lifetime *t)
{
	struct lifetime *node = *history;

	if (node == t) {
		*history = join(t->child[0], t->child[1]);
		return;
	}
	history_remove(&node->child[side_of(t, node)], t);
	refresh(node);
}

void history_end(struct lifetime *history, struct lifetime *t, uint64_t died)
{
	if (history == t)
		t->died = died;
	else
		history_end(history->child[side_of(t, history)], t, died);
	refresh(history);
}

struct lifetime *history_find(struct lifetime *history, uint64_t first, uint64_t last,
			      uint64_t time)
{
	for (struct lifetime *t = history, *found; t; t = t->child[1]) {
		if (t->last_end <= first || t->first_born > time || t->last_died <= time)
			break;
		if (t->start <= last && t->end > first && t->born <= time && time < t->died)
			return t;
		found = history_find(t->child[0], first, last, time);
		if (found || t->start > last)
			return found;
	}
	return NULL;
}
