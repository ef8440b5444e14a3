#include "report/gpu/collect.h"

#include "read/passes/gpu/launches.h"
#include "read/passes/gpu/names.h"
#include "read/timeline.h"
#include "report/gpu/idle.h"

/* This is what one process holds on one device. */
struct usage {
	struct gpu_device *device; /* NULL until it runs some work */
	uint64_t busy_until;
	uint64_t live_bytes[MEMORY_KINDS];
	struct map blocks; /* by address, to the bytes */
};

struct collector {
	struct gpu_summary *s;
	const struct filter *filter;
	struct resolver resolver;
	const char *file;
	struct map usages; /* by process and device */
	struct map stacks; /* by process and frames, to a cpu_stack or to NO_STACK */
	struct map call_ends;
	struct idle_index idle;
};

#define NO_STACK 1

static bool has_work_or_calls(const struct recording *r)
{
	return recording_has(r, CLIENT_KERNEL) || recording_has(r, CLIENT_COPY) ||
	       recording_has(r, CLIENT_MEMSET) || recording_has(r, CLIENT_CUDA_CALL);
}

static struct gpu_row *count(struct collector *c, enum gpu_table table, const char *name,
			     uint64_t ns)
{
	struct gpu_row *row = gpu_rows_find(&c->s->tables[table], (struct gpu_row){ name });

	gpu_row_count(row, ns);
	return row;
}

static struct usage *usage_of(struct collector *c, uint32_t pid, uint32_t device)
{
	const struct program *program = c->resolver.who.program;
	uint64_t since = program ? program->from : 0;

	/* An exec ends all that the process had on a GPU. */
	return map_find_or_add(&c->usages,
			       ((uint64_t)pid << 32 | device) ^ since * 0x9e3779b97f4a7c15ULL,
			       sizeof(struct usage));
}

static const struct cpu_stack *stack_of_launch(struct collector *c, const struct item *item)
{
	const struct launch *launch = item->launch;
	uint64_t key, known;

	if (!launch || !launch->frames)
		return NULL;
	key = (uintptr_t)launch->frames ^ item->client->pid * 0x9e3779b97f4a7c15ULL;
	known = map_get(&c->stacks, key);
	if (!known) {
		known = (uintptr_t)cpu_stack_of_call(
			&c->resolver,
			&(struct client_record){ .frames = launch->frames,
						 .frame_count = launch->frame_count });
		map_put(&c->stacks, key, known ? known : NO_STACK);
	}
	return known == NO_STACK ? NULL : (const struct cpu_stack *)known;
}

/* A gap counts if the work that ends it passes the filters, and only as far as --time reaches. */
static void take_gap(struct collector *c, struct gpu_device *device, const struct item *item)
{
	struct gpu_gap gap = { device,
			       MAX(item->time - item->gpu->idle_ns, c->filter->times.first),
			       item->time,
			       .after = item->gpu->last_work,
			       .before = gpu_work_name(item),
			       .tid = client_thread(item->client) };

	if (gap.start >= gap.end)
		return;
	device->gaps++;
	device->idle_ns += gap.end - gap.start;
	if (!c->s->most_gaps)
		return;
	gap.offset_ns = recording_offset(c->resolver.analysis->r, gap.start);
	gap.start -= item->gpu->skew_ns;
	gap.end -= item->gpu->skew_ns;
	gap.stack = stack_of_launch(c, item);
	idle_add_gap(&c->idle, device, &gap);
	*array_push(&c->s->gaps) = gap;
	if (c->s->gaps.len / 4 > c->s->most_gaps)
		gpu_summary_prune(c->s);
}

static void take_busy_time(struct collector *c, const struct item *item)
{
	const struct client_record *r = item->client;
	struct usage *u = usage_of(c, r->pid, r->work.device);
	const struct program *program = c->resolver.who.program;
	uint64_t start = MAX(MAX(r->time, u->busy_until), c->filter->times.first);
	uint64_t end = MIN(r->time + r->work.duration, c->filter->times.last);

	if (!u->device) {
		u->device = xmemdup(&(struct gpu_device){ c->file, program ? program->name : NULL,
							  NULL, r->pid, r->work.device },
				    sizeof(*u->device));
		*array_push(&c->s->devices) = u->device;
	}
	u->device->name = item->gpu->name;
	u->device->busy_ns += end - MIN(start, end);
	u->busy_until = MAX(u->busy_until, end);
	take_gap(c, u->device, item);
}

static void take_work(struct collector *c, const struct item *item)
{
	const struct client_record *r = item->client;
	const struct cpu_stack *stack = stack_of_launch(c, item);
	uint64_t ns = r->work.duration, skew = item->gpu->skew_ns;
	struct gpu_row *row;

	if (r->type == CLIENT_KERNEL) {
		count(c, GPU_KERNELS, item->kernel, ns)->in_graphs += r->kernel.graph != 0;
	} else if (r->type == CLIENT_MEMSET) {
		count(c, GPU_COPIES, gpu_work_name(item), ns)->bytes += r->fill.bytes;
	} else {
		row = count(c, GPU_COPIES, copy_kind_name(r->copy.kind), ns);
		row->bytes += r->copy.bytes;
		if (r->copy.from_memory == MEMORY_PAGEABLE || r->copy.to_memory == MEMORY_PAGEABLE)
			row->pageable_bytes += r->copy.bytes;
	}
	if (item->marker)
		count(c, GPU_RANGES, item->marker, ns);
	if (stack)
		gpu_row_count(
			gpu_rows_find(&c->s->tables[GPU_LAUNCHES],
				      (struct gpu_row){ gpu_work_name(item), .stack = stack }),
			ns);
	c->s->work++;
	c->s->skew_ns = MAX(c->s->skew_ns, MIN(skew, -skew));
	c->s->work_without_launch += !item->launch;
	take_busy_time(c, item);
}

/* Pinned memory belongs to no device, so it is all counted with the CPU's. */
static void take_memory(struct collector *c, const struct client_record *r)
{
	const struct gpu_memory_values *m = &r->memory;
	uint64_t kind = m->memory < MEMORY_KINDS ? m->memory : 0;
	struct usage *u = usage_of(c, r->pid, kind == MEMORY_PINNED ? DEVICE_CPU : m->device);
	uint64_t *live = &u->live_bytes[kind];
	struct gpu_row *row;

	*live -= MIN(*live, map_get(&u->blocks, m->address));
	map_remove(&u->blocks, m->address);
	if (m->frees || !m->bytes)
		return;
	map_put(&u->blocks, m->address, m->bytes);
	*live += m->bytes;
	row = count(c, GPU_MEMORY, gpu_memory_name(kind), 0);
	row->bytes += m->bytes;
	row->peak_bytes = MAX(row->peak_bytes, *live);
}

static void take_record(struct collector *c, const struct item *item)
{
	const struct client_record *r = item->client;

	if (client_is_gpu_work(r))
		take_work(c, item);
	else if (r->type == CLIENT_CUDA_CALL && cuda_call_is_outermost(&c->call_ends, r))
		count(c, GPU_CALLS, cuda_call_name(c->resolver.analysis, r), r->call.duration)
			->failed += r->call.result != 0;
	else if (r->type == CLIENT_SYNC)
		count(c, GPU_WAITS, sync_kind_name(r->sync.kind), r->sync.duration);
	else if (r->type == CLIENT_GPU_MEMORY)
		take_memory(c, r);
}

bool gpu_collect(struct gpu_summary *s, const struct analysis *a, const struct filter *filter)
{
	struct collector c = { s,
			       filter,
			       { .analysis = a },
			       symbolizer_intern(a->symbolizer, a->r->name, strlen(a->r->name)) };
	struct timeline *timeline;

	if (!has_work_or_calls(a->r))
		return false;
	timeline = timeline_open(&c.resolver, filter, WANT_CLIENTS | WANT_MARKERS | WANT_LAUNCHES);
	for (const struct item *item; (item = timeline_next(timeline));) {
		if (item->client)
			take_record(&c, item);
	}
	timeline_close(timeline);
	gpu_summary_prune(s);
	if (c.idle.lanes.len)
		idle_explain(&c.idle, s, a, c.file);
	idle_free(&c.idle);
	map_for_each (slot, &c.usages)
		map_free(&((struct usage *)slot->ptr)->blocks);
	map_free_values(&c.usages);
	map_free(&c.stacks);
	map_free(&c.call_ends);
	resolver_free(&c.resolver);
	return true;
}
