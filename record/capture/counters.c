#include "record/capture/counters.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/units.h"
#include "events/group_reads.h"

void counters_switch(const struct counter_list *list, const struct event_set *which, bool on)
{
	/* Completions are listed last. They go on first and off last, so no fault lacks one. */
	for (size_t i = 0; i < list->len; i++) {
		const struct counter *c = &list->items[on ? list->len - 1 - i : i];

		if (c->is_leader && (!which || event_set_has(which, c->event)))
			ioctl(c->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	}
}

uint64_t counter_read(const struct counter *c, struct ledger_entry *entry)
{
	struct event_reading reading;
	int rc = (c->reads_group ? group_reads_read_leader : event_read)(c->fd, &reading);

	if (rc) {
		entry->evicted |= rc == -ENODATA;
		return entry->counted = UNKNOWN;
	}
	entry->counted = sum_known(entry->counted, reading.count);
	entry->enabled_ns += reading.enabled_ns;
	entry->running_ns += reading.running_ns;
	return reading.lost == UNKNOWN ? UNKNOWN : reading.lost - c->skipped;
}

void counters_close(struct counter_list *list)
{
	array_for_each (c, list)
		close(c->fd);
	array_free(list);
}
