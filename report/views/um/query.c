#include "report/views/um/query.h"

#include "read/passes/gpu/join.h"
#include "report/gpu/notes.h"
#include "report/views/um/charge.h"

static void note_recording(struct um_usage *u, const struct recording *r, size_t files)
{
	title_add(&u->title, r, files);
	u->has_records |= recording_has(r, CLIENT_UM);
	array_for_each (e, &r->meta.events)
		u->has_stacks |=
			event_is_fault(e) &&
			(e->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER));
	u->complete &= cuda_note_missing(&u->notes, r, true);
	u->lacks_samples |= cpu_note_missing(&u->notes, r);
}

static void add_note(struct um_usage *u, char *text)
{
	*array_push(&u->notes) = text;
}

static void note_joins(struct um_usage *u)
{
	const struct um_figures *f = &u->total;

	if (f->is_lower_bound)
		add_note(u, xstrdup("First touch on the GPU is a lower bound (>=). CUPTI names one "
				    "page of each batch of faults, and the others show only if "
				    "they are copied off the GPU later."));
	if (f->unjoined_migrations)
		add_note(u, xasprintf("%s of %s migrations (%s) were joined to no fault, so they "
				      "are in no fault's size.",
				      format_count(f->unjoined_migrations).text,
				      format_count(f->migrations).text,
				      format_memory(f->unjoined_bytes).text));
	if (f->sizes[SIZE_UNKNOWN].faults)
		add_note(u, xasprintf("%s faults were outside managed memory and copied nothing, "
				      "so their size is unknown.",
				      format_count(f->sizes[SIZE_UNKNOWN].faults).text));
	if (u->untimed_migrations)
		add_note(
			u,
			xasprintf("%s migrations had no valid duration, so only their bytes count.",
				  format_count(u->untimed_migrations).text));
	if (u->skew.ns > JITTER_NS && isnan(u->skew.drift_ppm))
		add_note(u, xasprintf("A GPU's clock was up to %s off the CPU's. The joins allow "
				      "for that.",
				      format_duration(u->skew.ns).text));
	else if (u->skew.ns > JITTER_NS)
		add_note(u, xasprintf("A GPU's clock drifted by %.0f ppm, and was up to %s off the "
				      "CPU's. The joins allow for that.",
				      u->skew.drift_ppm, format_duration(u->skew.ns).text));
}

static void note_doubts(struct um_usage *u)
{
	if (u->unjoined_faults)
		add_note(u, xasprintf("%s of %s CPU faults had no perf sample, and so no thread, "
				      "callers or time.",
				      format_count(u->unjoined_faults).text,
				      format_count(u->total.cpu_faults).text));
	if (u->total.cpu_faults && !u->has_stacks)
		add_note(u, xstrdup("For the callers of CPU faults, record with -g or --call-graph "
				    "dwarf."));
	if (u->guessed_faults)
		add_note(u, xasprintf("%s of %s GPU faults came while different kernels ran, "
				      "counting a batch as one. Each is charged to the kernel that "
				      "it overlaps most, or else to the last that started.",
				      format_count(u->guessed_faults).text,
				      format_count(u->total.gpu_faults).text));
	if (u->assumes_driver)
		add_note(u, xstrdup("The parameters of nvidia_uvm could not be read, so modelled "
				    "sizes assume its defaults."));
}

static uint64_t bytes_of(const struct um_figures *f)
{
	return um_figures_migrated(f, TO_GPU) + um_figures_migrated(f, TO_CPU) +
	       um_figures_migrated(f, BETWEEN_GPUS) + um_figures_sizes(f).first_touch_bytes;
}

static int compare_rows(const void *one, const void *other)
{
	const struct um_row *a = *(struct um_row *const *)one, *b = *(struct um_row *const *)other;

	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	if (bytes_of(&a->figures) != bytes_of(&b->figures))
		return COMPARE(bytes_of(&b->figures), bytes_of(&a->figures));
	return a->amount != b->amount ? COMPARE(b->amount, a->amount) : COMPARE(a->order, b->order);
}

static void rank(struct um_rows *rows, enum ranking by)
{
	size_t kept = 0;

	array_for_each (row, rows) {
		const struct um_figures *f = &(*row)->figures;

		(*row)->weight = by == BY_BYTES	 ? bytes_of(f)
				 : by == BY_TIME ? f->cpu_stall_ns + f->gpu_stall_ns
						 : f->cpu_faults + f->gpu_fault_groups;
		if ((*row)->is_wanted)
			rows->items[kept++] = *row;
	}
	rows->len = kept;
	array_sort(rows, compare_rows);
}

int um_usage_make(struct um_usage *u, const struct query_request *request, struct error *err)
{
	struct file_queue q;
	int rc = 0;

	*u = (struct um_usage){ .complete = true, .skew.drift_ppm = NAN };
	file_queue_init(&q, request->paths, request->path_count);
	while (!rc && !file_queue_is_empty(&q)) {
		struct analysis a;

		rc = analysis_open_next(&a, &q, &u->pool, request->symfs, err) ||
		     filter_bind(request->filter, a.r, err);
		a.wrappers = request->wrappers;
		if (!rc && recording_client_total(a.r, SOURCE_CUDA).records)
			um_charge_recording(u, &a, request->filter);
		if (!rc)
			note_recording(u, a.r, request->path_count);
		analysis_close(&a);
	}
	file_queue_free(&q);
	if (rc)
		return -1;
	note_doubts(u);
	note_joins(u);
	for (int table = 0; table < UM_TABLES; table++)
		rank(&u->tables[table], request->by);
	bounces_rank(&u->bounces);
	return 0;
}
