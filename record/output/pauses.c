#include "record/output/pauses.h"

#define GAPS_PER_CHUNK 4096

static void add(struct pauses *p, uint32_t event, uint64_t end)
{
	*array_push(&p->unwritten) =
		(struct gap){ .kind = GAP_DISABLED, .start = p->since, .end = end, .event = event };
}

void pauses_note(struct pauses *p, const struct event_set *enabled, uint64_t time)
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

int pauses_write(struct pauses *p, struct journal *j, uint64_t time)
{
	struct gap_list *all = &p->unwritten;

	pauses_note(p, &p->enabled, time);
	while (all->len) {
		size_t len = MIN(all->len, GAPS_PER_CHUNK);
		int rc = journal_put_gaps(j, &(struct gap_list){ all->items + all->len - len, len },
					  time);

		if (rc)
			return rc;
		all->len -= len;
	}
	return 0;
}
