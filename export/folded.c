#include "export/export.h"

#include <inttypes.h>

#include "report/group/call_tree.h"
#include "report/group/group_by.h"

/* Events of one name are one event, so the first of them decides. */
static enum measure measure_of(const struct recording *r, const char *name)
{
	array_for_each (e, &r->meta.events) {
		if (!strcmp(e->name, name))
			return period_varies(e) ? SUM_PERIOD : SUM_SAMPLES;
	}
	return SUM_SAMPLES;
}

int export_folded(const struct export_job *job, struct error *err)
{
	struct grouping stacks = { .keys = { 3 + job->causes,
					     { KEY_EVENT, KEY_COMM, KEY_STACK, KEY_CAUSE } } };
	struct buffer line = { 0 };
	bool several = false;

	(void)err;
	group_by_recording(job->analysis, job->filter, &(struct grouping *){ &stacks }, 1);
	grouping_rank(&stacks, SUM_SAMPLES, NULL);
	array_for_each (g, &stacks.groups)
		several |= (*g)->values[0] != stacks.groups.items[0]->values[0];
	array_for_each (g, &stacks.groups) {
		const char *event = (const char *)(*g)->values[0];
		struct stack_sum stack = { (const char *const *)(*g)->values[2] };

		while (stack.names[stack.depth])
			stack.depth++;
		line.len = 0;
		for (size_t i = !several; i < 2; i++) {
			stack_fold_name(&line, (const char *)(*g)->values[i]);
			buffer_printf(&line, ";");
		}
		stack_fold(&line, &stack, true);
		if (job->causes && (*g)->values[3])
			buffer_printf(&line, ";[%s]", (const char *)(*g)->values[3]);
		fprintf(job->out, "%s %" PRIu64 "\n", buffer_string(&line),
			(*g)->sums[measure_of(job->analysis->r, event)]);
	}
	buffer_free(&line);
	grouping_free(&stacks);
	return 0;
}
