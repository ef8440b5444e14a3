#include "report/title.h"

#include "base/text.h"
#include "base/units.h"
#include "format/spans.h"

bool title_is_command(const struct recording *r)
{
	return r->meta.target && !strcmp(r->meta.target, "the command");
}

const char *title_of(const struct recording *r)
{
	const struct meta *m = &r->meta;

	return m->command && (title_is_command(r) || m->imported || !m->target) ? m->command
										: m->target;
}

void title_add(struct title *t, const struct recording *r, size_t files)
{
	const char *what = title_of(r);
	uint64_t start = r->meta.start.realtime_ns;

	if (!t->text)
		t->text = files > 1 ? xasprintf("%zu recordings", files)
				    : xstrndup(what ? what : r->name, 60);
	spans_add(&t->spans, start, start + recording_offset(r, r->end_time));
	t->elapsed_ns = spans_length(&t->spans);
}

void title_print(FILE *out, const struct title *t)
{
	text_print(out, t->text);
	fprintf(out, "   %s", format_duration(t->elapsed_ns).text);
}

void title_free(struct title *t)
{
	array_free(&t->spans);
	free(t->text);
}
