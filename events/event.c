#include "events/event.h"

struct event *event_list_add(struct event_list *list, const char *name, uint32_t type,
			     uint64_t config)
{
	struct event *e = array_push(list);

	e->name = xstrdup(name);
	e->attr.size = sizeof(e->attr);
	e->attr.type = type;
	e->attr.config = config;
	e->leader = list->len - 1;
	return e;
}

void event_list_free(struct event_list *list)
{
	array_for_each (e, list) {
		free(e->name);
		free(e->format);
		free(e->filter);
		free(e->cpus);
	}
	array_free(list);
}

bool event_is_fault(const struct event *e)
{
	if (event_borrows_samples(e))
		return false;
	return event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS) ||
	       event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
	       event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

bool event_is_exact(const struct event *e)
{
	if (e->attr.freq || e->attr.sample_period != 1 || e->role == ROLE_SIDEBAND ||
	    e->role == ROLE_SWITCHES)
		return false;
	if (e->attr.type == PERF_TYPE_SOFTWARE)
		return e->attr.config != PERF_COUNT_SW_CPU_CLOCK &&
		       e->attr.config != PERF_COUNT_SW_TASK_CLOCK;
	return !event_is_hardware(e);
}

bool event_list_unwinds(const struct event_list *list)
{
	bool any = false;

	array_for_each (e, list)
		any |= e->unwinds;
	return any;
}

bool event_list_has_stack_tree(const struct event_list *list)
{
	array_for_each (e, list) {
		if (e->attr.sample_type & PERF_SAMPLE_STACK_USER)
			return false;
	}
	return event_list_unwinds(list);
}
