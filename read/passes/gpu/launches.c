#include "read/passes/gpu/launches.h"

#include "read/file/merge.h"
#include "read/passes/gpu/fault.h"
#include "read/passes/gpu/kernel_name.h"
#include "read/passes/gpu/waits.h"
#include "read/passes/slices.h"

/* A launch blocks once its queue has about a thousand entries, so this covers a thousand queues. */
#define MAX_LAUNCHES (1 << 20)

/*
 * When the GPU's clock is behind, work can be stamped before its launch. The search reaches this
 * far, and further by 200 ppm of the time for which the clocks have drifted.
 */
#define LOOKAHEAD_NS (20 * NS_PER_MS)
#define DRIFT_DIVISOR 5000

struct entry {
	struct launch launch;
	uint64_t key;
};

struct device {
	struct gpu_state state;
	uint64_t busy_until;
	const char *last_work;
	struct work_values last; /* that work, and when its launch returned, or 0 */
	uint64_t last_launched;
};

struct launches {
	const struct analysis *a;
	struct identity who;
	ARRAY(struct entry) latest; /* a ring once it is full */
	uint64_t count;
	struct map ids;	    /* by program and correlation id */
	struct map devices; /* by program and device */
	struct map waits;   /* by program */
	struct intern_pool stacks;
	struct merge *ahead;	     /* NULL until some work lacks its launch */
	struct slices *slices_ahead; /* may be NULL */
	uint64_t ahead_time;
};

struct launches *launches_new(const struct analysis *a, const struct names *markers)
{
	struct launches *l = xcalloc(1, sizeof(*l));

	l->a = a;
	l->slices_ahead = markers ? slices_new(a, markers) : NULL;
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
	map_free_values(&l->waits);
	slices_free(l->slices_ahead);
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
static bool may_start_work_or_wait(const struct client_record *r)
{
	const char *name = client_string(r, 0);

	if (r->type != CLIENT_CUDA_CALL)
		return r->type == CLIENT_LAUNCH;
	return !*name || strstr(name, "Launch") || strstr(name, "Memcpy") ||
	       strstr(name, "Memset") || strstr(name, "Synchronize") || strstr(name, "WaitEvent");
}

/* The runtime's call, the driver's call within it, and their stack all have one id. */
static struct launch *take_call(struct launches *l, const struct client_record *r)
{
	uint64_t key = key_of(l, r, r->call.correlation);
	struct launch *launch = find(l, key);

	launch = launch ? launch : add(l, key, r->tid);
	if (r->type == CLIENT_CUDA_CALL && !launch->start) {
		launch->start = r->time;
		launch->end = r->time + r->call.duration;
	}
	if (r->frame_count && !launch->frames) {
		launch->frames = intern(&l->stacks, r->frames, r->frame_count * sizeof(*r->frames));
		launch->frame_count = r->frame_count;
	}
	return launch;
}

/* A range that holds a launch may have begun at any time, so the slices need every record. */
static void look_ahead(struct launches *l, uint64_t now)
{
	const struct recording *r = l->a->r;
	uint64_t until = now + LOOKAHEAD_NS + recording_offset(r, now) / DRIFT_DIVISOR;

	if (!l->ahead)
		l->ahead = merge_open(l->a->r, KIND_BIT(CHUNK_CLIENT), l->slices_ahead ? 0 : now,
				      UINT64_MAX);
	for (struct merged m; l->ahead_time <= until && merge_next(l->ahead, &m);) {
		struct item item = item_of_client(m.client);
		bool within_marker = !l->slices_ahead || slices_take(l->slices_ahead, &item);

		l->ahead_time = item.time;
		if (item.time < now || !may_start_work_or_wait(m.client))
			continue;
		item.launch = take_call(l, m.client);
		launches_place(&item, within_marker);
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

static void give_launch(struct item *item, const struct launch *launch)
{
	item->launch = launch;
	if (launch && launch->tid)
		item->tid = ((struct client_record *)item->client)->tid = launch->tid;
}

static struct waits *waits_of(struct launches *l, const struct client_record *r)
{
	return map_find_or_add(&l->waits, key_of(l, r, 0), sizeof(struct waits));
}

/* The estimate moves no further than the last work's wait, and this work's launch, demand. */
static void follow_skew(struct launches *l, struct device *d, const struct item *work)
{
	uint64_t waited_until = d->last_launched ? waits_first_end(waits_of(l, work->client),
								   &d->last, d->last_launched)
						 : UINT64_MAX;

	if (waited_until != UINT64_MAX)
		d->state.skew_ns = MAX(d->state.skew_ns, (int64_t)(d->busy_until - waited_until));
	if (work->launch && work->launch->start)
		d->state.skew_ns =
			MIN(d->state.skew_ns, (int64_t)(work->time - work->launch->start));
}

static void take_wait(struct launches *l, struct item *item)
{
	const struct client_record *r = item->client;

	give_launch(item, find(l, key_of(l, r, r->sync.correlation)));
	waits_add(waits_of(l, r), r);
}

static void take_work(struct launches *l, struct item *item)
{
	const struct client_record *r = item->client;
	struct device *d = device_of(l, r, r->work.device);

	give_launch(item, launch_of(l, r, r->work.correlation));
	follow_skew(l, d, item);
	item->kernel = kernel_name(l->a->symbolizer, r);
	item->gpu = &d->state;
	d->state.idle_ns = d->last_work && r->time > d->busy_until ? r->time - d->busy_until : 0;
	d->state.last_work = d->last_work;
	if (r->time + r->work.duration >= d->busy_until) {
		d->busy_until = r->time + r->work.duration;
		d->last_work = gpu_work_name(item);
		d->last = r->work;
		d->last_launched = item->launch ? item->launch->end : 0;
	}
}

void launches_take(struct launches *l, struct item *item)
{
	const struct client_record *r = item->client;
	const char *text = client_string(r, 0);

	if (client_is_gpu_work(r))
		take_work(l, item);
	else if (may_start_work_or_wait(r))
		item->launch = take_call(l, r);
	else if (r->type == CLIENT_SYNC)
		take_wait(l, item);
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
