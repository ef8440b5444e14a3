#include "format/spans.h"

static int compare_spans(const void *left, const void *right)
{
	const struct gap *a = left, *b = right;

	return a->event != b->event ? COMPARE(a->event, b->event) : COMPARE(a->start, b->start);
}

void spans_join(struct gap_list *spans)
{
	size_t kept = 0;

	array_sort(spans, compare_spans);
	array_for_each (gap, spans) {
		struct gap *last = kept ? &spans->items[kept - 1] : NULL;

		if (last && last->event == gap->event && gap->start <= last->end)
			last->end = MAX(last->end, gap->end);
		else
			spans->items[kept++] = *gap;
	}
	spans->len = kept;
}

uint64_t spans_length(struct gap_list *spans)
{
	uint64_t length = 0;

	spans_join(spans);
	array_for_each (gap, spans)
		length += gap->end - gap->start;
	return length;
}
