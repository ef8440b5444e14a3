#include "export/perfetto/gpu.h"

#include <inttypes.h>
#include <xxhash.h>

#include "read/passes/gpu/launches.h"
#include "read/passes/gpu/names.h"
#include "report/views/record_fields.h"

/* A fault has an arrow to each of this many copies. Any more follow on from the last. */
#define MAX_ARROWS 64

/* Owners of flows. The markers' are tracks, which are numbered upwards from 1. */
#define FLOW_KERNEL UINT64_MAX
#define FLOW_PREFETCH (UINT64_MAX - 1)
#define FLOW_SAMPLE (UINT64_MAX - 2)
#define FLOW_COPY (UINT64_MAX - 3)
#define FLOW_LAUNCH (UINT64_MAX - 4)

void gpu_join_sample(struct draft *d, const struct um_fault *fault)
{
	draft_flow(d, FLOW_SAMPLE, fault->id, false);
}

static uint64_t add_cause(struct gpu_causes *causes, struct gpu_cause cause)
{
	cause.id = ++causes->count;
	causes->items[cause.id % RECENT_CAUSES] = cause;
	return cause.id;
}

/* The latest whose range holds @point, or 0. */
static uint64_t find_cause(const struct gpu_causes *causes, uint32_t pid, uint32_t device,
			   uint64_t point)
{
	for (uint64_t id = causes->count; id && causes->count - id < RECENT_CAUSES; id--) {
		const struct gpu_cause *c = &causes->items[id % RECENT_CAUSES];

		if (c->pid == pid && c->device == device && point >= c->first && point <= c->last)
			return id;
	}
	return 0;
}

static struct row *device_row(struct gpu *g, uint64_t device, const char *what)
{
	char name[80];

	if (device == DEVICE_CPU)
		snprintf(name, sizeof(name), "CPU %s", what);
	else
		snprintf(name, sizeof(name), "GPU %" PRIu64 " %s", device, what);
	return tracks_row(g->tracks, tracks_process(g->tracks), name);
}

static void put_in_row(struct gpu *g, struct row *row, const struct client_record *r)
{
	if (client_duration(r))
		tracks_put_slice(g->tracks, row, r->time, r->time + client_duration(r));
	else
		tracks_put_instant(g->tracks, row, r->time);
}

static void add_field(void *draft, const struct row_field *field)
{
	if (field->type == FIELD_TEXT)
		draft_text(draft, field->name, field->text);
	else if (field->type == FIELD_ADDRESS)
		draft_address(draft, field->name, field->number);
	else if (field->type == FIELD_FLAG)
		draft_flag(draft, field->name, field->number);
	else
		draft_count(draft, field->name, field->number);
}

#define ARGUMENTS_OF(draft) (&(struct fields){ AS_PERFETTO, .take = add_field, .context = (draft) })

static void put_in_stream(struct gpu *g, const struct item *item)
{
	const struct client_record *r = item->client;
	char stream[32];

	snprintf(stream, sizeof(stream), "stream %" PRIu64, r->work.stream);
	gpu_fields_put(ARGUMENTS_OF(g->tracks->draft), item);
	if (item->launch)
		draft_flow(g->tracks->draft, FLOW_LAUNCH, item->launch->id, false);
	put_in_row(g, device_row(g, r->work.device, stream), r);
}

static void add_shape(struct draft *d, const char *key, const uint64_t *sizes)
{
	char text[64];

	snprintf(text, sizeof(text), "%" PRIu64 "x%" PRIu64 "x%" PRIu64, sizes[0], sizes[1],
		 sizes[2]);
	draft_text(d, key, text);
}

/* A graph's kernels share their correlation id, so it takes the start too to tell one. */
static void join_kernel(struct draft *d, uint32_t pid, uint64_t correlation, uint64_t start)
{
	const uint64_t identity[] = { pid, correlation, start };

	draft_flow(d, FLOW_KERNEL, XXH3_64bits(identity, sizeof(identity)), false);
}

static void put_kernel(struct gpu *g, const struct item *item)
{
	const struct client_record *r = item->client;
	struct draft *d = g->tracks->draft;

	draft_name(d, "kernel", item->kernel ? item->kernel : client_string(r, 0));
	add_shape(d, "grid", r->kernel.grid);
	add_shape(d, "block", r->kernel.block);
	join_kernel(d, r->pid, r->kernel.correlation, r->time);
	put_in_stream(g, item);
}

static void put_copy_or_memset(struct gpu *g, const struct item *item)
{
	draft_name(g->tracks->draft, gpu_record_name(item->client), gpu_work_name(item));
	put_in_stream(g, item);
}

static void put_call(struct gpu *g, const struct item *item)
{
	const char *whole = client_string(item->client, 0);
	char *name = xstrndup(whole, cuda_call_name_len(whole));

	draft_name(g->tracks->draft, "cuda", *name ? name : "[unknown]");
	gpu_fields_put(ARGUMENTS_OF(g->tracks->draft), item);
	if (item->launch)
		draft_flow(g->tracks->draft, FLOW_LAUNCH, item->launch->id, false);
	put_in_row(g, tracks_row(g->tracks, tracks_thread(g->tracks), "CUDA API"), item->client);
	free(name);
}

static void put_in_process(struct gpu *g, const struct item *item, const char *row)
{
	draft_name(g->tracks->draft, "cuda", gpu_record_name(item->client));
	gpu_fields_put(ARGUMENTS_OF(g->tracks->draft), item);
	put_in_row(g, tracks_row(g->tracks, tracks_process(g->tracks), row), item->client);
}

static void add_place(struct draft *d, const struct item *item, uint64_t address)
{
	draft_address(d, "addr", address);
	draft_text(d, "object", item->object.origin ? item->object.origin->label : NULL);
	draft_text(d, "kernel", item->kernel);
}

static void put_advice(struct gpu *g, const struct item *item)
{
	const struct client_record *r = item->client;
	const struct advice_values *a = &r->advice;
	struct gpu_cause cause = { 0, r->pid, a->device, a->address & -UM_PAGE_BYTES,
				   a->address + a->size - 1 };
	struct draft *d = g->tracks->draft;

	draft_name(d, "unified memory", gpu_record_name(r));
	add_place(d, item, a->address);
	draft_count(d, "bytes", a->size);
	draft_count(d, "device", a->device == DEVICE_CPU ? UNKNOWN : a->device);
	if (a->advice)
		draft_text(d, "advice", advice_name(a->advice));
	else
		draft_flow(d, FLOW_PREFETCH, add_cause(&g->prefetches, cause), false);
	put_in_row(g, tracks_row(g->tracks, tracks_thread(g->tracks), "CUDA calls"), r);
}

static void add_size(struct draft *d, const struct um_fault *f)
{
	fault_size_fields_put(ARGUMENTS_OF(d), f);
	if (f->processor == DEVICE_CPU)
		gpu_join_sample(d, f);
	for (uint32_t i = 0; i < MIN(f->copies, MAX_ARROWS); i++)
		draft_flow(d, FLOW_COPY, f->id * MAX_ARROWS + i, false);
}

static void put_fault(struct gpu *g, const struct item *item)
{
	const struct client_record *r = item->client;
	struct resolver *resolver = &g->tracks->trace->resolver;
	struct draft *d = g->tracks->draft;

	if (r->um.kind == UM_CPU_FAULT) {
		struct location l = resolver_locate(resolver, r->um.value);

		draft_text(d, "sym", place_function(resolver_place(resolver, &l, DETAIL_FUNCTION)));
	}
	if (item->fault && item->fault->kernel)
		join_kernel(d, r->pid, item->fault->correlation, item->fault->kernel_start);
	if (item->fault)
		add_size(d, item->fault);
	put_in_row(g, device_row(g, um_processor(&r->um), "faults"), r);
}

/* Which of its fault's copies this is, from 0. */
static uint64_t count_copy(struct gpu *g, const struct um_fault *f)
{
	uint64_t seen = map_get(&g->copies_seen, f->id);

	if (seen + 1 < f->copies)
		map_put(&g->copies_seen, f->id, seen + 1);
	else
		map_remove(&g->copies_seen, f->id);
	return seen;
}

static void put_migration(struct gpu *g, const struct item *item, uint64_t index)
{
	const struct client_record *r = item->client;
	const struct um_values *um = &r->um;
	uint64_t prefetch =
		um->flags == CAUSE_USER_PREFETCH
			? find_cause(&g->prefetches, r->pid, um_processor(um), um->address)
			: 0;
	struct draft *d = g->tracks->draft;

	if (prefetch)
		draft_flow(d, FLOW_PREFETCH, prefetch, false);
	if (item->fault) {
		draft_count(d, "fault_id", item->fault->id);
		draft_flow(d, FLOW_COPY, item->fault->id * MAX_ARROWS + MIN(index, MAX_ARROWS - 1),
			   false);
	}
	put_in_row(g,
		   um->kind == UM_DTOH ? device_row(g, um->from, "migrations out")
				       : device_row(g, um->to, "migrations in"),
		   r);
}

static void put_um(struct gpu *g, const struct item *item, uint64_t index)
{
	const struct client_record *r = item->client;

	draft_name(g->tracks->draft, "unified memory", gpu_record_name(r));
	add_place(g->tracks->draft, item, r->um.address);
	gpu_fields_put(ARGUMENTS_OF(g->tracks->draft), item);
	if (um_is_fault(&r->um))
		put_fault(g, item);
	else if (um_is_migration(&r->um))
		put_migration(g, item, index);
	else
		put_in_row(g,
			   tracks_row(g->tracks, tracks_process(g->tracks),
				      "thrashing and remote maps"),
			   r);
}

static void put_counters(struct gpu *g, const struct client_record *r)
{
	for (size_t i = 1; i < GPU_COUNTERS; i++) {
		bool is_size = &r->values[i] == &r->gpu.memory_used_bytes;
		char name[80];

		if (r->values[i] == UNKNOWN)
			continue;
		snprintf(name, sizeof(name), "GPU %" PRIu64 " %s", r->gpu.device,
			 gpu_counter_name(i));
		draft_put_value(g->tracks->draft,
				tracks_counter(g->tracks, tracks_row(g->tracks, NO_PARENT, name),
					       is_size ? UNIT_BYTES : UNIT_NONE),
				r->time, (double)r->values[i]);
	}
}

void gpu_take(struct gpu *g, const struct item *item)
{
	const struct client_record *r = item->client;
	const struct um_fault *f = item->fault;
	bool is_copy = f && um_is_migration(&r->um);
	uint64_t index = is_copy ? count_copy(g, f) : 0;

	if (item->rejected)
		return;
	if (r->type == CLIENT_UM)
		put_um(g, item, index);
	else if (r->type == CLIENT_KERNEL)
		put_kernel(g, item);
	else if (client_is_gpu_work(r))
		put_copy_or_memset(g, item);
	else if (r->type == CLIENT_CUDA_CALL)
		put_call(g, item);
	else if (r->type == CLIENT_SYNC)
		put_in_process(g, item, "CUDA synchronisation");
	else if (r->type == CLIENT_GPU_MEMORY || r->type == CLIENT_GPU_DEVICE)
		put_in_process(g, item, "CUDA memory and devices");
	else if (r->type == CLIENT_ADVICE)
		put_advice(g, item);
	else if (r->type == CLIENT_GPU_COUNTERS)
		put_counters(g, r);
}

void gpu_free(struct gpu *g)
{
	map_free(&g->copies_seen);
}
