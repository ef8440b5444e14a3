#include "record/output/disabled.h"

#define GAPS_PER_CHUNK 4096

static void add(struct disabled *p, uint32_t event, uint64_t end)
{
	*array_push(&p->unwritten) =
		(struct gap){ .kind = GAP_DISABLED, .start = p->since, .end = end, .event = event };
}

void disabled_note(struct disabled *p, const struct event_set *enabled, uint64_t time)
{
	bool has_lasted = p->since && time > p->since, all = event_set_is_empty(&p->enabled);

	if (has_lasted && all)
		add(p, 0, time);
	for (size_t i = 0; has_lasted && !all && i < p->events->len; i++) {
		if (p->events->items[i].role == ROLE_SAMPLES && !event_set_has(&p->enabled, i))
			add(p, i + 1, time);
	}
	p->enabled = *enabled;
	p->since = MAX(p->since, time);
}

int disabled_write(struct disabled *p, struct meta_writer *j, uint64_t time)
{
	struct gap_list *all = &p->unwritten;

	disabled_note(p, &p->enabled, time);
	while (all->len) {
		size_t len = MIN(all->len, GAPS_PER_CHUNK);
		int rc = meta_writer_put_gaps(
			j, &(struct gap_list){ all->items + all->len - len, len }, time);

		if (rc)
			return rc;
		all->len -= len;
	}
	return 0;
}
