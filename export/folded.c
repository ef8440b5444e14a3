#include "export/export.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/group/group_by.h"

static void put_frame(FILE *out, const char *name, char after)
{
	char *safe = text_escape(name && *name ? name : "[unknown]");

	for (const char *at = safe; *at; at++)
		putc_unlocked(*at == ';' ? ':' : *at, out);
	putc_unlocked(after, out);
	free(safe);
}

int export_folded(const struct export_job *job, struct error *err)
{
	struct grouping stacks = { .keys = { 3, { KEY_EVENT, KEY_COMM, KEY_STACK } } };
	FILE *out = job->out;
	bool several = false;

	(void)err;
	group_by_recording(job->analysis, job->filter, &(struct grouping *){ &stacks }, 1);
	grouping_rank(&stacks, SUM_SAMPLES);
	array_for_each (g, &stacks.groups)
		several |= (*g)->values[0] != stacks.groups.items[0]->values[0];
	array_for_each (g, &stacks.groups) {
		const char *const *names = (const char *const *)(*g)->values[2];
		size_t depth = 0;

		if (several)
			put_frame(out, (const char *)(*g)->values[0], ';');
		put_frame(out, (const char *)(*g)->values[1], ';');
		while (names[depth])
			depth++;
		while (depth--)
			put_frame(out, names[depth], depth ? ';' : ' ');
		fprintf(out, "%" PRIu64 "\n", (*g)->sums[SUM_SAMPLES]);
	}
	grouping_free(&stacks);
	return 0;
}
