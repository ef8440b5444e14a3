#include "report/views/gpu/query.h"

#include "report/gpu/collect.h"
#include "report/gpu/notes.h"

#define DEFAULT_GAPS 100
#define NOTABLE_SKEW_NS (20 * NS_PER_US)

static void note_doubts(struct gpu_query *q)
{
	const struct gpu_summary *s = &q->gpu;

	if (s->work_without_launch)
		*array_push(&q->notes) = xasprintf(
			"%s of %s kernels, copies and memsets have no recorded launch. They count "
			"for "
			"the process's first thread, and for the range in which they ran.",
			format_count(s->work_without_launch).text, format_count(s->work).text);
	if (s->gaps.len && s->skew_ns >= NOTABLE_SKEW_NS)
		*array_push(&q->notes) = xasprintf(
			"A GPU's clock was off by at least %s. What the CPU did in each gap allows "
			"for that, as far as launches and waits show it.",
			format_duration(s->skew_ns).text);
	if (s->tables[GPU_KERNELS].len && !s->tables[GPU_LAUNCHES].len)
		*array_push(&q->notes) =
			xstrdup("To see which code launched each kernel, record with --stacks.");
	if (s->gaps.len && !s->has_cpu_samples)
		*array_push(&q->notes) =
			xstrdup("To see which code ran in the gaps, record with -e "
				"cpu-clock -e page-faults.");
}

int gpu_query_make(struct gpu_query *q, const struct query_request *request, size_t top,
		   struct error *err)
{
	struct file_queue files;
	int rc = 0;

	*q = (struct gpu_query){ .gpu.most_gaps = top ? top : DEFAULT_GAPS, .complete = true };
	file_queue_init(&files, request->paths, request->path_count);
	while (!rc && !file_queue_is_empty(&files)) {
		struct analysis a;

		rc = analysis_open_next(&a, &files, &q->pool, request->symfs, err) ||
		     filter_bind(request->filter, a.r, err);
		a.wrappers = request->wrappers;
		if (!rc) {
			q->has_gpu |= gpu_collect(&q->gpu, &a, request->filter);
			title_add(&q->title, a.r, request->path_count);
			q->complete &= cuda_note_missing(&q->notes, a.r, false);
			q->lacks_samples |= cpu_note_missing(&q->notes, a.r);
		}
		analysis_close(&a);
	}
	file_queue_free(&files);
	gpu_summary_rank(&q->gpu, request->by == BY_BYTES);
	note_doubts(q);
	return -rc;
}

void gpu_query_free(struct gpu_query *q)
{
	gpu_summary_free(&q->gpu);
	title_free(&q->title);
	names_free(&q->notes);
	intern_free(&q->pool);
}
