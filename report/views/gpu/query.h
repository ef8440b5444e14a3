/* A GPU query answers one `umrec report --gpu`. */
#pragma once

#include "report/gpu/summary.h"
#include "report/query.h"

struct gpu_query {
	struct intern_pool pool;
	struct gpu_summary gpu; /* ranked */
	struct title title;
	bool has_gpu; /* some recording has GPU work or calls, whatever the filter */
	bool complete;
	bool lacks_samples; /* of the CPU */
	struct names notes;
};

/* Explains the @top longest gaps, or 100 for 0. Free @q even after a failure. */
int gpu_query_make(struct gpu_query *q, const struct query_request *request, size_t top,
		   struct error *err);
void gpu_query_free(struct gpu_query *q);
