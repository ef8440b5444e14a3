#include "read/passes/gpu/um.h"

#include "read/file/merge.h"
#include "read/passes/gpu/residency.h"

/* A copy is timed on the GPU, and can seem to start this long before the fault that caused it. */
#define SKEW_NS 20000ULL

/* How long after a CPU fault its copies can start, and after a perf sample its record can come. */
#define CPU_FAULT_NS (100 * NS_PER_MS)

/* Bounds a search among kernels or faults that overlap in time. */
#define MAX_OVERLAPPING 256

const char *const size_source_names[SIZE_SOURCES] = {
	[SIZE_MODELLED] = "modelled",
	[SIZE_COPIES] = "copies",
	[SIZE_POPULATED] = "populated",
};

struct um_process {
	struct identity who;
	const struct program *program;
	struct residency residency;
	struct map last_gpu_faults; /* by device, to an id */
};

struct waiting_copy {
	uint64_t time;
	uint32_t pid;
	size_t index; /* in links */
	struct um_values um;
};

struct running_kernel {
	uint64_t start, end;
	uint32_t pid, device;
	const char *name;
};

struct um {
	const struct analysis *a;
	struct intern_pool page_sets;
	ARRAY(struct um_fault) faults; /* in time order */
	ARRAY(uint64_t) links;	       /* for each CLIENT_UM record, its fault's id or 0 */

	/* While it is built. */
	struct map processes;
	ARRAY(uint64_t) earlier; /* for each fault, the id of the last one before it on its GPU */
	ARRAY(struct waiting_copy) copies;
	size_t next_copy;

	/* While it follows a timeline. */
	size_t next_link, next_fault;
	ARRAY(struct running_kernel) running;
};

static void empty_process(struct um_process *p)
{
	residency_free(&p->residency);
	map_free(&p->last_gpu_faults);
	*p = (struct um_process){ .residency.driver = UM_DRIVER_DEFAULTS };
}

static struct um_process *process_of(struct um *um, uint32_t pid)
{
	return map_get_ptr(&um->processes, pid);
}

/* After an exec, or when a pid is used again, the same addresses are other memory. */
static void follow_program(struct um *um, const struct client_record *r)
{
	bool is_new = !process_of(um, r->pid);
	struct um_process *p = map_find_or_add(&um->processes, r->pid, sizeof(*p));
	struct identity who = p->who;

	model_identify(um->a->model, r->pid, r->pid, r->time, &who);
	if (is_new || (who.program && p->program && who.program != p->program))
		empty_process(p);
	p->who = who;
	p->program = who.program ? who.program : p->program;
}

static void split_size(const struct um *um, struct um_fault *f, uint64_t bytes)
{
	f->demanded_bytes = MIN(bytes, recording_page_bytes(um->a->r));
	f->extra_bytes = bytes - f->demanded_bytes;
}

static uint64_t add_fault(struct um *um, const struct client_record *r)
{
	struct um_process *p = process_of(um, r->pid);
	struct prediction predicted = residency_fault(&p->residency, r->time, &r->um);
	uint64_t *recent = residency_block(&p->residency, r->um.address)->recent;
	struct um_fault *f = array_push(&um->faults);

	*f = (struct um_fault){
		.id = um->faults.len,
		.time = r->time,
		.duration = r->um.duration,
		.address = r->um.address,
		.pid = r->pid,
		.processor = um_processor(&r->um),
		.migrated_bytes = page_set_count(predicted.migrated) * UM_PAGE_BYTES,
		.predicted =
			intern(&um->page_sets, &predicted.migrated, sizeof(predicted.migrated)),
		.latency_ns = UNKNOWN,
	};
	f->modelled_bytes = f->migrated_bytes + page_set_count(predicted.fresh) * UM_PAGE_BYTES;
	split_size(um, f, f->modelled_bytes);
	memmove(recent + 1, recent, (RECENT_FAULTS - 1) * sizeof(*recent));
	recent[0] = f->id;
	*array_push(&um->earlier) = map_get(&p->last_gpu_faults, f->processor);
	if (f->processor != DEVICE_CPU)
		map_put(&p->last_gpu_faults, f->processor, f->id);
	return f->id;
}

static bool may_have_caused(const struct um_fault *f, const struct waiting_copy *c)
{
	uint64_t lasts = f->processor == DEVICE_CPU ? CPU_FAULT_NS : f->duration + SKEW_NS;

	return f->processor == um_processor(&c->um) && c->time <= f->time + lasts;
}

static bool holds_fault(const struct waiting_copy *c, const struct um_fault *f)
{
	return f->address - c->um.address < c->um.value;
}

/* How well a fault explains a copy in its block, weakest first. */
enum fit {
	FIT_NONE,
	FIT_ORDER,     /* it came before */
	FIT_HOLDS,     /* the copy has its page, among others */
	FIT_PREDICTED, /* the model expects the copy of it */
	FIT_SURPRISE,  /* its page is copied, or is next, though the model had it there already */
	FIT_DEMAND,    /* the copy is for its page */
};

static enum fit fit(const struct um *um, const struct um_fault *f, const struct waiting_copy *c)
{
	uint64_t page = recording_page_bytes(um->a->r);
	bool is_demand = c->um.flags == CAUSE_DEMAND ||
			 (c->um.flags == CAUSE_UNKNOWN && c->um.value <= page);
	bool awaits_page = !f->copies || !f->demanded_bytes;
	bool awaits_more =
		!f->copies || f->migrated_bytes < page_set_count(*f->predicted) * UM_PAGE_BYTES;

	if (!may_have_caused(f, c))
		return FIT_NONE;
	if (awaits_page && is_demand && holds_fault(c, f))
		return f->modelled_bytes ? FIT_DEMAND : FIT_SURPRISE;
	if (awaits_page && !is_demand && !f->modelled_bytes && f->time <= c->time &&
	    c->um.address + c->um.value == f->address / page * page)
		return FIT_SURPRISE;
	if (awaits_more && page_set_has(f->predicted, page_in_block(c->um.address)))
		return FIT_PREDICTED;
	if (!f->copies && holds_fault(c, f))
		return FIT_HOLDS;
	return f->copies || f->time <= c->time ? FIT_ORDER : FIT_NONE;
}

/* The latest of those that fit best. A GPU's record can stand for a batch, in any blocks. */
static struct um_fault *cause_of(struct um *um, struct um_process *p, const struct waiting_copy *c)
{
	const uint64_t *recent = residency_block(&p->residency, c->um.address)->recent;
	uint64_t batch = map_get(&p->last_gpu_faults, um_processor(&c->um)), served = 0;
	enum fit best_fit = FIT_NONE;
	struct um_fault *best = NULL;

	/* A block serves one fault or batch at a time, so those before one with copies are over. */
	for (int i = 0; i < RECENT_FAULTS && recent[i]; i++) {
		struct um_fault *f = &um->faults.items[recent[i] - 1];
		enum fit own_fit = f->time < served ? FIT_NONE : fit(um, f, c);

		best = own_fit > best_fit ? f : best;
		best_fit = MAX(best_fit, own_fit);
		served = own_fit && f->copies ? f->time : served;
	}
	for (int i = 0; !best && batch && i < MAX_OVERLAPPING; i++) {
		struct um_fault *f = &um->faults.items[batch - 1];

		if (f->time <= c->time)
			return may_have_caused(f, c) ? f : NULL;
		batch = um->earlier.items[batch - 1];
	}
	return best;
}

static void add_copy(const struct um *um, struct um_fault *f, const struct waiting_copy *c)
{
	uint64_t demanded = 0;

	if (!f->copies++)
		f->migrated_bytes = f->demanded_bytes = f->extra_bytes = 0;
	if (c->um.flags == CAUSE_DEMAND)
		demanded = c->um.value;
	else if (c->um.flags == CAUSE_UNKNOWN && holds_fault(c, f))
		demanded = MIN(c->um.value, recording_page_bytes(um->a->r));
	f->source = SIZE_COPIES;
	f->migrated_bytes += c->um.value;
	f->demanded_bytes += demanded;
	f->extra_bytes += c->um.value - demanded;
}

static void join_copy(struct um *um, const struct waiting_copy *c)
{
	struct um_process *p = process_of(um, c->pid);
	bool for_fault = c->um.flags == CAUSE_UNKNOWN || c->um.flags == CAUSE_DEMAND ||
			 c->um.flags == CAUSE_DRIVER_PREFETCH;
	struct um_fault *f = for_fault ? cause_of(um, p, c) : NULL;

	if (f) {
		um->links.items[c->index] = f->id;
		add_copy(um, f, c);
	}
	/* What the model foresaw is done already, and later faults may have moved it on since. */
	if (!f || f->address / UM_BLOCK_BYTES != c->um.address / UM_BLOCK_BYTES ||
	    f->migrated_bytes > f->modelled_bytes ||
	    !page_set_has(f->predicted, page_in_block(c->um.address)))
		residency_move(&p->residency, c->um.address, c->um.value, um_processor(&c->um));
}

static void join_copies_before(struct um *um, uint64_t time)
{
	while (um->next_copy < um->copies.len &&
	       um->copies.items[um->next_copy].time + SKEW_NS < time)
		join_copy(um, &um->copies.items[um->next_copy++]);
	if (um->next_copy == um->copies.len)
		um->next_copy = um->copies.len = 0;
}

static void take_record(struct um *um, const struct client_record *r)
{
	bool is_um = r->type == CLIENT_UM;

	if (r->type == CLIENT_MARKER ||
	    ((r->type == CLIENT_ALLOC || r->type == CLIENT_FREE) && r->alloc.call != CALL_MANAGED))
		return;
	join_copies_before(um, r->time);
	follow_program(um, r);
	if (is_um && um_is_migration(&r->um))
		*array_push(&um->copies) =
			(struct waiting_copy){ r->time, r->pid, um->links.len, r->um };
	else
		residency_take(&process_of(um, r->pid)->residency, r);
	if (is_um) {
		uint64_t id = um_is_fault(&r->um) ? add_fault(um, r) : 0;

		*array_push(&um->links) = id;
	}
}

struct um *um_build(const struct analysis *a)
{
	struct um *um = xcalloc(1, sizeof(*um));
	struct merge *merge = merge_open(a->r, KIND_BIT(CHUNK_CLIENT), 0, UINT64_MAX);

	um->a = a;
	for (struct merged m; merge_next(merge, &m);)
		take_record(um, m.client);
	merge_close(merge);
	join_copies_before(um, UINT64_MAX);
	map_for_each (slot, &um->processes)
		empty_process(slot->ptr);
	map_free_values(&um->processes);
	array_free(&um->copies);
	array_free(&um->earlier);
	return um;
}

void um_free(struct um *um)
{
	if (!um)
		return;
	intern_free(&um->page_sets);
	array_free(&um->faults);
	array_free(&um->links);
	array_free(&um->running);
	free(um);
}

/* Threads that fault on one page together are told apart by the order of their records. */
static struct um_fault *fault_of_sample(struct um *um, const struct item *item)
{
	uint64_t lasts = item->completion.known ? item->completion.latency_ns : NS_PER_MS;
	uint64_t page = recording_page_bytes(um->a->r);

	while (um->next_fault < um->faults.len &&
	       um->faults.items[um->next_fault].time + SKEW_NS < item->time)
		um->next_fault++;
	for (size_t i = um->next_fault; i < um->faults.len; i++) {
		struct um_fault *f = &um->faults.items[i];

		if (f->time > item->time + MIN(lasts, CPU_FAULT_NS) + SKEW_NS)
			break;
		if (f->processor == DEVICE_CPU && !f->has_sample && f->pid == item->sample.pid &&
		    f->address / page == item->sample.addr / page)
			return f;
	}
	return NULL;
}

static void take_sample(struct um *um, struct item *item)
{
	struct um_fault *f = fault_of_sample(um, item);

	item->fault = f;
	if (!f)
		return;
	f->has_sample = true;
	f->tid = item->sample.tid;
	f->latency_ns = item->completion.known ? item->completion.latency_ns : UNKNOWN;
	/* A kernel that cannot see the driver's pages reports none, which is no measurement. */
	if (!f->copies && item->populated.source == POPULATED_MEASURED && item->populated.bytes) {
		f->source = SIZE_POPULATED;
		split_size(um, f, item->populated.bytes);
		/* The driver calls a fault major if it copied anything. */
		f->migrated_bytes = item->completion.major ? item->populated.bytes : 0;
	}
}

static void start_kernel(struct um *um, struct item *item)
{
	const struct client_record *r = item->client;
	size_t kept = 0;

	item->kernel = symbolizer_demangle(um->a->symbolizer, client_string(r, 0));
	array_for_each (k, &um->running) {
		if (k->end >= r->time && kept < MAX_OVERLAPPING)
			um->running.items[kept++] = *k;
	}
	um->running.len = kept;
	*array_push(&um->running) =
		(struct running_kernel){ r->time, r->time + r->kernel.duration, r->pid,
					 r->kernel.device, item->kernel };
}

/* Of kernels that overlap, nothing tells which one faulted. The last to start is named. */
static const char *kernel_at(const struct um *um, uint32_t pid, uint32_t device, uint64_t time,
			     bool *is_guess)
{
	const char *name = NULL;

	array_for_each (k, &um->running) {
		if (k->pid != pid || k->device != device || time < k->start || time > k->end)
			continue;
		*is_guess |= name && name != k->name;
		name = k->name;
	}
	return name;
}

/* The GPU whose kernel a record without a fault is charged to, or DEVICE_CPU for none. */
static uint32_t device_at_work(const struct um_values *v)
{
	if (um_is_migration(v))
		return v->flags == CAUSE_EVICTION ? v->from : um_processor(v);
	if (v->kind == UM_THRASHING)
		return v->from ? (uint32_t)__builtin_ctzll(v->from) : DEVICE_CPU;
	return v->kind == UM_THROTTLING && (v->flags & 1) ? DEVICE_CPU : v->from;
}

static void take_um_record(struct um *um, struct item *item)
{
	const struct um_values *v = &item->client->um;
	uint64_t id = um->next_link < um->links.len ? um->links.items[um->next_link++] : 0;
	struct um_fault *f = id ? &um->faults.items[id - 1] : NULL;
	bool is_guess = false;

	item->fault = f;
	if (f && !f->kernel)
		f->kernel = kernel_at(um, f->pid, f->processor, f->time, &f->kernel_is_guess);
	if (f)
		item->kernel = f->kernel;
	else if (!um_is_migration(v) || v->flags != CAUSE_USER_PREFETCH)
		item->kernel =
			kernel_at(um, item->client->pid, device_at_work(v), item->time, &is_guess);
}

void um_take(struct um *um, struct item *item)
{
	if (item->client && item->client->type == CLIENT_UM)
		take_um_record(um, item);
	else if (item->client && item->client->type == CLIENT_KERNEL)
		start_kernel(um, item);
	else if (item->type == ITEM_SAMPLE &&
		 event_is_software(&um->a->r->meta.events.items[item->event],
				   PERF_COUNT_SW_PAGE_FAULTS))
		take_sample(um, item);
}
