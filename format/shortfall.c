#include "format/shortfall.h"

#include "base/units.h"

/* The times of two events are read a moment apart, so a small difference means nothing. */
#define LEAST_WAITING_PERCENT 2

/*
 * A task's event for one CPU counts as enabled wherever the task runs, and as running only on that
 * CPU. The side-band event needs no counter, so it shows what share of the time that was.
 */
void ledger_entry_set_due(struct ledger_entry *entry, const struct ledger_entry *sideband)
{
	entry->due_ns = entry->running_ns;
	if (sideband->enabled_ns)
		entry->due_ns = (unsigned __int128)entry->enabled_ns *
				MIN(sideband->running_ns, sideband->enabled_ns) /
				sideband->enabled_ns;
}

uint64_t shortfall_unaccounted(const struct event *e, const struct ledger_entry *sum)
{
	int64_t rest;

	if (!ledger_unaccounted(e, sum, &rest))
		return 0;
	return rest < 0 ? -(uint64_t)rest : (uint64_t)rest;
}

bool shortfall_is_expected(const struct event *e)
{
	return !strncmp(e->name, "sched:sched_wak", strlen("sched:sched_wak"));
}

bool shortfall_is_multiplexed(const struct event *e, const struct ledger_entry *sum)
{
	return e->role == ROLE_SAMPLES && event_is_hardware(e) && !sum->evicted &&
	       sum->running_ns < sum->due_ns / 100 * (100 - LEAST_WAITING_PERCENT);
}

char *shortfall_explain(const struct event *e, const struct ledger_entry *sum)
{
	uint64_t rest = shortfall_unaccounted(e, sum);

	if (shortfall_is_multiplexed(e, sum))
		return xasprintf("%s was multiplexed: it had a counter for %s of its time, and has "
				 "no samples for the rest. Record fewer hardware events at once.",
				 e->name, format_percent(sum->running_ns, sum->due_ns).text);
	if (!rest)
		return NULL;
	return xasprintf("%s has %s sample%s unaccounted for: the kernel counted %s, of which %s "
			 "are kept and %s lost.%s",
			 e->name, format_count(rest).text, plural(rest),
			 format_count(sum->counted).text, format_count(sum->samples).text,
			 format_count(sum->lost + sum->dropped).text,
			 !shortfall_is_expected(e)
				 ? ""
				 : " It counts a wake-up for the woken task too, with no sample. "
				   "Record again with --sched or -a.");
}
