#include "export/throttles.h"

static void give(const struct throttles *t, uint64_t key, uint64_t since, uint64_t end)
{
	t->take(t->context, &(struct throttle){ key >> 32, (uint32_t)key, since - 1, end });
}

void throttles_see(struct throttles *t, const struct item *item)
{
	uint64_t key = (uint64_t)item->event << 32 | item->cpu, since = map_get(&t->open, key);

	if (item->record->type == PERF_RECORD_THROTTLE && !since) {
		map_put(&t->open, key, item->time + 1);
	} else if (item->record->type == PERF_RECORD_UNTHROTTLE && since) {
		map_remove(&t->open, key);
		give(t, key, since, item->time);
	}
}

void throttles_finish(struct throttles *t, uint64_t time)
{
	map_for_each (slot, &t->open)
		give(t, slot->key, slot->value, time);
	map_free(&t->open);
}
