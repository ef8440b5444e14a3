#include "export/html/sizes.h"

#include "report/heap/collect.h"

static void add_value(struct sizes *s, const char *name, uint64_t time, uint64_t bytes)
{
	const struct axis *axis = s->gauges.axis;

	if (time <= axis->start + axis->span_ns)
		gauges_add(&s->gauges, 0, name, time, (double)bytes);
}

static void set_resident(struct sizes *s, const struct item *item, uint64_t bytes)
{
	s->resident_bytes += bytes - (uintptr_t)map_remove(&s->resident, item->pid);
	if (bytes)
		map_put(&s->resident, item->pid, bytes);
	add_value(s, "Resident", item->time, s->resident_bytes);
}

void sizes_take(struct sizes *s, const struct item *item, const struct identity *who,
		const struct filter *filter)
{
	struct sideband record;

	if (item->type == ITEM_RESIDENT && filter_takes_thread(filter, who))
		set_resident(s, item, item->populated.bytes);
	else if (item->type == ITEM_SIDEBAND && map_get(&s->resident, item->pid) &&
		 sideband_parse(item->record, &record) && record.pid == record.tid &&
		 (record.exec || record.type == PERF_RECORD_EXIT))
		set_resident(s, item, 0);
}

struct heap_track {
	struct sizes *sizes;
	uint64_t bytes;
};

static void take_heap_size(void *context, uint64_t time, uint64_t bytes)
{
	struct heap_track *track = context;

	if (bytes != track->bytes)
		add_value(track->sizes, "Live heap", time, track->bytes = bytes);
}

/* Only the filters on threads apply. The others would leave out blocks that are live in the view.
 */
void sizes_add_heap(struct sizes *s, const struct analysis *a, const struct filter *filter)
{
	struct filter threads = { .pids = filter->pids,
				  .tids = filter->tids,
				  .comms = filter->comms,
				  .programs = filter->programs,
				  .times = { 0, UINT64_MAX } };

	if (recording_has(a->r, CLIENT_ALLOC))
		heap_follow(a, &threads, take_heap_size, &(struct heap_track){ s });
}

void sizes_free(struct sizes *s)
{
	gauges_free(&s->gauges);
	map_free(&s->resident);
}
