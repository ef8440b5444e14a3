#include "read/passes/gpu/launches.h"

#include "read/file/merge.h"
#include "read/passes/gpu/fault.h"
#include "read/passes/gpu/kernel_name.h"

/* A launch blocks once its queue has about a thousand entries, so this covers a thousand queues. */
#define MAX_LAUNCHES (1 << 20)

/* When the GPU's clock is behind, work can be stamped before its launch. */
#define LOOKAHEAD_NS (20 * NS_PER_MS)

struct entry {
	struct launch launch;
	uint64_t key;
};

struct device {
	struct gpu_state state;
	uint64_t busy_until;
	const char *last_work;
};

struct launches {
	const struct analysis *a;
	struct identity who;
	ARRAY(struct entry) latest; /* a ring once it is full */
	uint64_t count;
	struct map ids;	    /* by program and correlation id */
	struct map devices; /* by program and device */
	struct intern_pool stacks;
	struct merge *ahead; /* NULL until some work lacks its launch */
	uint64_t ahead_time;
};

struct launches *launches_new(const struct analysis *a)
{
	struct launches *l = xcalloc(1, sizeof(*l));

	l->a = a;
	return l;
}

void launches_free(struct launches *l)
{
	if (!l)
		return;
	if (l->ahead)
		merge_close(l->ahead);
	array_free(&l->latest);
	map_free(&l->ids);
	map_free_values(&l->devices);
	intern_free(&l->stacks);
	free(l);
}

void launches_forget(struct launches *l)
{
	l->who = (struct identity){ 0 };
}

/* The numbers start again after an exec. */
static uint64_t key_of(struct launches *l, const struct client_record *r, uint32_t number)
{
	model_identify(l->a->model, r->pid, r->pid, r->time, &l->who);
	return ((uint64_t)r->pid << 32 | number) ^
	       (l->who.program ? l->who.program->from : 0) * 0x9e3779b97f4a7c15ULL;
}

static struct launch *find(struct launches *l, uint64_t key)
{
	uint64_t id = map_get(&l->ids, key);

	return id && l->latest.items ? &l->latest.items[(id - 1) % MAX_LAUNCHES].launch : NULL;
}

static struct launch *add(struct launches *l, uint64_t key, uint32_t tid)
{
	struct entry *e;

	if (l->latest.len < MAX_LAUNCHES)
		(void)array_push(&l->latest);
	e = &l->latest.items[l->count % MAX_LAUNCHES];
	if (e->launch.id)
		map_remove(&l->ids, e->key);
	*e = (struct entry){ { ++l->count, tid }, key };
	map_put(&l->ids, key, l->count);
	return &e->launch;
}

/* A call without a name is from an unknown libcupti, and may be anything. */
static bool may_start_work(const struct client_record *r)
{
	const char *name = client_string(r, 0);

	if (r->type != CLIENT_CUDA_CALL)
		return r->type == CLIENT_LAUNCH;
	return !*name || strstr(name, "Launch") || strstr(name, "Memcpy") || strstr(name, "Memset");
}

/* The runtime's call, the driver's call within it, and their stack all have one id. */
static struct launch *take_call(struct launches *l, const struct client_record *r)
{
	uint64_t key = key_of(l, r, r->call.correlation);
	struct launch *launch = find(l, key);

	launch = launch ? launch : add(l, key, r->tid);
	if (r->frame_count && !launch->frames) {
		launch->frames = intern(&l->stacks, r->frames, r->frame_count * sizeof(*r->frames));
		launch->frame_count = r->frame_count;
	}
	return launch;
}

static void look_ahead(struct launches *l, uint64_t now)
{
	if (!l->ahead)
		l->ahead = merge_open(l->a->r, KIND_BIT(CHUNK_CLIENT), now, UINT64_MAX);
	for (struct merged m; l->ahead_time <= now + LOOKAHEAD_NS && merge_next(l->ahead, &m);) {
		l->ahead_time = m.client->time;
		if (m.client->time >= now && may_start_work(m.client))
			take_call(l, m.client);
	}
}

static struct launch *launch_of(struct launches *l, const struct client_record *r,
				uint64_t correlation)
{
	const struct recording *recording = l->a->r;
	uint64_t key = key_of(l, r, correlation);
	struct launch *launch = find(l, key);
	bool has_stacks = recording_has(recording, CLIENT_LAUNCH);

	if (launch ? launch->frames || !has_stacks || r->type != CLIENT_KERNEL
		   : !has_stacks && !recording_has(recording, CLIENT_CUDA_CALL))
		return launch;
	if (!recording->live)
		look_ahead(l, r->time);
	return find(l, key);
}

const char *gpu_work_name(const struct item *work)
{
	const struct client_record *r = work->client;

	if (r->type == CLIENT_KERNEL)
		return work->kernel;
	return r->type == CLIENT_COPY ? copy_label(r->copy.kind) : gpu_record_name(r);
}

static struct device *device_of(struct launches *l, const struct client_record *r, uint32_t device)
{
	return map_find_or_add(&l->devices, key_of(l, r, device), sizeof(struct device));
}

static void take_work(struct launches *l, struct item *item)
{
	struct client_record *r = (struct client_record *)item->client;
	struct device *d = device_of(l, r, r->work.device);

	item->launch = launch_of(l, r, r->work.correlation);
	if (item->launch && item->launch->tid)
		item->tid = r->tid = item->launch->tid;
	item->kernel = kernel_name(l->a->symbolizer, r);
	item->gpu = &d->state;
	d->state.idle_ns = d->last_work && r->time > d->busy_until ? r->time - d->busy_until : 0;
	d->state.last_work = d->last_work;
	if (r->time + r->work.duration >= d->busy_until) {
		d->busy_until = r->time + r->work.duration;
		d->last_work = gpu_work_name(item);
	}
}

void launches_take(struct launches *l, struct item *item)
{
	const struct client_record *r = item->client;
	const char *text = client_string(r, 0);

	if (client_is_gpu_work(r))
		take_work(l, item);
	else if (may_start_work(r))
		item->launch = take_call(l, r);
	else if (item->fault && item->fault->kernel)
		item->launch = launch_of(l, r, item->fault->correlation);
	else if (r->type == CLIENT_GPU_DEVICE)
		device_of(l, r, r->device.device)->state.name =
			symbolizer_intern(l->a->symbolizer, text, strlen(text));
}

bool launches_place(struct item *item, bool within_marker)
{
	struct launch *launch = (struct launch *)item->launch;
	bool is_call =
		item->client->type == CLIENT_CUDA_CALL || item->client->type == CLIENT_LAUNCH;

	/* CUPTI stamps calls and ranges with one clock, and umrec stamps stacks with its own. */
	if (is_call && !launch->is_placed_by_call) {
		launch->is_placed = true;
		launch->is_placed_by_call = item->client->type == CLIENT_CUDA_CALL;
		launch->within_marker = within_marker;
		launch->marker = item->marker;
	}
	if (is_call || !launch->is_placed)
		return within_marker;
	item->marker = launch->marker;
	return launch->within_marker;
}
