#include "export/html/activity.h"

#include <inttypes.h>

#include "read/passes/gpu/names.h"

void activity_init(struct activity *t, const struct resolver *resolver, const struct filter *filter,
		   const struct axis *axis)
{
	*t = (struct activity){ resolver, filter, axis, marks_new(axis), { axis } };
}

void activity_fini(struct activity *t)
{
	marks_free(t->marks);
	gauges_free(&t->gauges);
	map_free(&t->slices);
}

static uint64_t end_of(const struct client_record *r)
{
	return r->time + MIN(client_duration(r), UINT64_MAX - r->time);
}

/* A shell's phase covers the programs that it starts, whichever of them the filter asks for. */
static bool is_wanted(const struct activity *t, const struct client_record *r,
		      const struct identity *who)
{
	const char *name = client_string(r, 0);

	if (r->marker.scope == SCOPE_RECORDING || filter_takes_thread(t->filter, who))
		return true;
	return r->marker.scope == SCOPE_PROCESS &&
	       map_get(&t->slices, (uintptr_t)symbolizer_intern(t->resolver->analysis->symbolizer,
								name, strlen(name)));
}

/* @mark has its record and its times. */
static void add_marker(struct activity *t, struct mark *mark)
{
	const struct client_record *r = mark->record;
	const struct identity *who = &t->resolver->who;

	if (!filter_takes_time(t->filter, mark->start, mark->end) || !is_wanted(t, r, who))
		return;
	mark->name = client_string(r, 0);
	mark->id = r->pid;
	if (r->marker.scope == SCOPE_THREAD) {
		mark->scope = MARKS_THREAD;
		mark->id = r->tid;
		mark->title = who->comm;
	} else if (r->marker.scope == SCOPE_PROCESS) {
		mark->scope = MARKS_PROCESS;
		mark->title = who->program ? who->program->name : who->comm;
	} else if (r->marker.scope == SCOPE_RECORDING) {
		mark->scope = MARKS_RECORDING;
		mark->id = 0;
	} else {
		mark->scope = MARKS_TRACK;
		mark->title = client_string(r, 2);
	}
	mark->title = mark->title ? mark->title : "";
	marks_add(t->marks, mark);
}

void activity_take_slice(void *activity, const struct slice *slice)
{
	struct activity *t = activity;
	struct mark mark = { .start = slice->start,
			     .end = MAX(slice->start, slice->end),
			     .unfinished = slice->unfinished,
			     .record = slice->begin };

	if (slice->within_marker)
		add_marker(t, &mark);
}

static void take_marker(struct activity *t, const struct client_record *r)
{
	const struct marker_values *m = &r->marker;

	if (m->kind == MARKER_INSTANT || m->kind == MARKER_SLICE)
		add_marker(t, &(struct mark){ .start = r->time,
					      .end = end_of(r),
					      .is_instant = m->kind == MARKER_INSTANT,
					      .record = r });
	if (m->kind == MARKER_COUNTER && r->time <= t->filter->times.last &&
	    filter_takes_thread(t->filter, &t->resolver->who))
		gauges_add(&t->gauges, r->pid, client_string(r, 0), r->time,
			   double_of_bits(m->number));
}

static void take_gpu_work(struct activity *t, const struct item *item)
{
	const struct client_record *r = item->client;
	char title[64];

	if (!filter_takes_time(t->filter, r->time, end_of(r)) ||
	    !filter_takes_thread(t->filter, &t->resolver->who))
		return;
	snprintf(title, sizeof(title), "GPU %" PRIu64 " stream %" PRIu64, r->work.device,
		 r->work.stream);
	marks_add(t->marks,
		  &(struct mark){ .scope = MARKS_GPU,
				  .id = r->pid,
				  .title = title,
				  .name = r->type == CLIENT_COPY     ? copy_label(r->copy.kind)
					  : r->type == CLIENT_MEMSET ? "memset"
								     : item->kernel,
				  .start = r->time,
				  .end = end_of(r),
				  .record = r });
}

static void take_migration(struct activity *t, const struct item *item)
{
	const struct client_record *r = item->client;
	const struct origin *origin = item->object.origin;
	char *details = xasprintf("%s of %s%s%s", format_memory(r->um.value).text,
				  origin ? origin->label : "unknown memory",
				  item->kernel ? ", for the kernel " : "",
				  item->kernel ? item->kernel : "");
	char name[64];

	snprintf(name, sizeof(name), "%s: %s", um_kind_name(r->um.kind),
		 um_cause_name(r->um.flags));
	marks_add(t->marks, &(struct mark){ .scope = MARKS_GPU,
					    .id = r->pid,
					    .title = "Migrations",
					    .name = name,
					    .start = r->time,
					    .end = end_of(r),
					    .details = details });
	free(details);
}

/* A fork is shown if the filter takes the parent or the child. */
static void take_fork(struct activity *t, const struct item *item)
{
	struct identity parent = { 0 };
	struct sideband s;
	char details[64];

	if (item->type != ITEM_SIDEBAND || item->record->type != PERF_RECORD_FORK ||
	    !sideband_parse(item->record, &s) || s.pid != s.tid || s.pid == s.parent_pid ||
	    item->time < t->axis->start || !filter_takes_time(t->filter, item->time, item->time))
		return;
	model_search(t->resolver->analysis->model, s.parent_pid, s.parent_tid, item->time, &parent);
	if (!filter_takes_thread(t->filter, &parent) &&
	    !filter_takes_thread(t->filter, &t->resolver->who))
		return;
	snprintf(details, sizeof(details), "process %u started %u", s.parent_pid, s.pid);
	marks_add(t->marks, &(struct mark){ .scope = MARKS_FORKS,
					    .title = "",
					    .name = identity_program(&parent) ?: "",
					    .start = item->time,
					    .end = item->time,
					    .is_instant = true,
					    .details = details });
}

static void add_gpu_gauge(struct activity *t, const struct client_record *r, const char *what,
			  uint64_t value, uint64_t unit)
{
	char name[64];

	if (value == UNKNOWN || r->time > t->filter->times.last)
		return;
	snprintf(name, sizeof(name), "GPU %" PRIu64 " %s", r->gpu.device, what);
	gauges_add(&t->gauges, 0, name, r->time, (double)value / (double)unit);
}

void activity_take(struct activity *t, const struct item *item)
{
	const struct client_record *r = item->client;

	if (!r) {
		take_fork(t, item);
	} else if (r->type == CLIENT_MARKER) {
		take_marker(t, r);
	} else if (client_is_gpu_work(r)) {
		take_gpu_work(t, item);
	} else if (r->type == CLIENT_UM && um_is_migration(&r->um) && !item->rejected) {
		take_migration(t, item);
	} else if (r->type == CLIENT_GPU_COUNTERS) {
		add_gpu_gauge(t, r, "busy, %", r->gpu.busy_percent, 1);
		add_gpu_gauge(t, r, "memory, MiB", r->gpu.memory_used_bytes, MIB);
	}
}
