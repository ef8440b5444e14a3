#include "record/output/disabled.h"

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
