/*
 * A fault's record, its perf sample and its copies can come in any order, because their clocks are
 * a little apart. So one pass collects them, and they are summed when all is known.
 */
#include "report/views/um/charge.h"

#include <xxhash.h>

#include "read/passes/gpu/join.h"
#include "read/passes/objects/extents.h"
#include "read/timeline.h"

/* One unified-memory record. */
struct entry {
	struct um_values um;
	uint64_t time, serial;
	const struct origin *origin;
	const struct um_link *link;
	const struct um_fault *fault;
	const struct um_share *shares; /* of a migration */
	const char *kernel;
	struct um_row *prefetcher; /* the stack of the call that asked for it */
	uint32_t pid;
	bool passes;	     /* every filter but --addr */
	bool passes_address; /* and that one */
	bool during_kernel;
};

/* What a fault's copies take from it. */
struct fault_charge {
	struct um_row *stack;
	bool passes, is_read;
};

struct prefetch_call {
	uint64_t time, device;
	struct extent range; /* its serial is the call's row, or 0 */
};

struct process {
	ARRAY(struct prefetch_call) calls;
	size_t next_call;      /* the earlier ones are in @prefetches */
	struct map prefetches; /* by device, to the calls' ranges */
	uint64_t kernels_end;
	bool knows_driver;
};

struct charger {
	struct um_usage *u;
	const struct filter *filter;
	struct resolver resolver;
	struct map processes;
	struct map stalled_until; /* by figures, process and GPU */
	ARRAY(struct entry) entries;
	ARRAY(struct fault_charge) charges; /* by the fault's id */
	struct moves moves;
};

static struct process *process_of(struct charger *c, uint32_t pid)
{
	return map_find_or_add(&c->processes, pid, sizeof(struct process));
}

static struct fault_charge *charge_of(struct charger *c, const struct um_fault *fault)
{
	while (c->charges.len <= fault->id)
		(void)array_push(&c->charges);
	return &c->charges.items[fault->id];
}

static struct um_row *allocation_row(struct charger *c, const struct origin *origin)
{
	struct um_row *row =
		um_rows_find_or_add(&c->u->tables[UM_ALLOCATIONS], origin ? origin->label : NULL);

	row->name = origin ? origin->label : NULL;
	row->site = origin ? origin->site : NULL;
	return row;
}

static struct um_row *kernel_row(struct charger *c, const char *name)
{
	struct um_row *row = um_rows_find_or_add(&c->u->tables[UM_KERNELS], name);

	row->name = name;
	return row;
}

static struct um_row *stack_row(struct charger *c, const struct cpu_stack *stack)
{
	struct um_row *row = um_rows_find_or_add(&c->u->tables[UM_STACKS], stack);

	row->name = stack ? stack->code : NULL;
	row->stack = stack;
	return row;
}

static void count(struct um_row *row, uint64_t amount, bool is_wanted)
{
	row->count++;
	row->amount += amount;
	row->is_wanted |= is_wanted;
}

static void take_sample(struct charger *c, const struct item *item, bool wanted)
{
	struct fault_charge *v = charge_of(c, item->fault);

	v->passes = wanted;
	v->stack = wanted ? stack_row(c, cpu_stack_of_sample(&c->resolver, item)) : NULL;
}

static void take_prefetch(struct charger *c, const struct client_record *r, bool wanted)
{
	const struct advice_values *a = &r->advice;
	struct um_row *stack = wanted ? stack_row(c, cpu_stack_of_call(&c->resolver, r)) : NULL;
	struct process *p = process_of(c, r->pid);

	*array_push(&p->calls) = (struct prefetch_call){
		r->time,
		a->device,
		{ a->address & -UM_PAGE_BYTES,
		  a->address + a->size,
		  { .serial = (uintptr_t)stack } },
	};
	if (stack)
		count(stack, a->size, true);
}

static void take_um(struct charger *c, const struct item *item, bool wanted)
{
	const struct client_record *r = item->client;

	*array_push(&c->entries) = (struct entry){
		.um = r->um,
		.time = r->time,
		.serial = item->object.serial,
		.origin = item->object.origin,
		.link = item->link,
		.fault = item->fault,
		.shares = item->shares,
		.kernel = item->kernel,
		.pid = r->pid,
		.passes = wanted,
		.passes_address = filter_takes_addresses(c->filter, r),
		.during_kernel = r->time < process_of(c, r->pid)->kernels_end,
	};
}

static void take_client(struct charger *c, const struct item *item, bool wanted)
{
	const struct client_record *r = item->client;
	struct process *p = process_of(c, r->pid);
	bool at_address = filter_takes_addresses(c->filter, r);

	if (r->type == CLIENT_UM) {
		take_um(c, item, wanted);
	} else if (r->type == CLIENT_KERNEL) {
		p->kernels_end = MAX(p->kernels_end, r->time + r->kernel.duration);
		if (wanted)
			count(kernel_row(c, item->kernel), r->kernel.duration, at_address);
	} else if (r->type == CLIENT_ADVICE && !r->advice.advice) {
		take_prefetch(c, r, wanted && at_address);
	} else if (r->type == CLIENT_UM_DRIVER) {
		p->knows_driver = !r->driver.is_assumed;
	} else if (r->type == CLIENT_ALLOC && r->alloc.call == CALL_MANAGED && at_address &&
		   (!c->filter->pids.len || map_get(&c->filter->pids, r->pid))) {
		/* Memory is used by other threads than made it, and later. */
		count(allocation_row(c, item->object.origin), r->alloc.size, wanted);
	}
}

static void collect(struct charger *c, struct timeline *timeline)
{
	for (const struct item *item; (item = timeline_next(timeline));) {
		if (item->client)
			take_client(c, item, !item->rejected);
		else if (item->fault)
			take_sample(c, item, !item->rejected);
	}
}

static struct extents **prefetches_to(struct process *p, uint32_t device)
{
	return map_find_or_add(&p->prefetches, device, sizeof(struct extents *));
}

/* When the GPU's clock is behind, a record comes before its allocation and its prefetch call. */
static void join_to_calls(struct charger *c, struct entry *e)
{
	struct process *p = process_of(c, e->pid);
	const struct extent *call;

	if (e->link->object) {
		e->serial = e->link->object->serial;
		e->origin = e->link->object->origin;
	}
	if (!um_is_migration(&e->um) || e->um.flags != CAUSE_USER_PREFETCH)
		return;
	for (; p->next_call < p->calls.len; p->next_call++) {
		const struct prefetch_call *next = &p->calls.items[p->next_call];

		if (next->time > e->link->cpu_time + (e->link->cpu_time != e->time) * JITTER_NS)
			break;
		extents_put(prefetches_to(p, next->device), &next->range, true);
	}
	call = extents_find(*prefetches_to(p, um_processor(&e->um)), e->um.address);
	if (call) {
		e->prefetcher = (struct um_row *)call->object.serial;
		e->passes = e->prefetcher;
	}
}

/* A CPU fault's sample has decided already, because it knows the thread. */
static void filter_fault(struct charger *c, const struct entry *e)
{
	struct fault_charge *v = charge_of(c, e->fault);

	v->is_read = e->um.flags == ACCESS_READ;
	if (e->fault->has_sample)
		return;
	v->passes = e->passes;
	if (v->passes && e->um.kind == UM_CPU_FAULT) {
		resolver_enter_thread(&c->resolver, e->pid, e->pid, e->time);
		v->stack = stack_row(c, cpu_stack_of_instruction(&c->resolver, e->um.value));
	}
}

/* The faults of one batch are served together, so each moment counts once for each GPU. */
static void add_gpu_stall(struct charger *c, struct um_figures *f, const struct entry *e)
{
	uint64_t identity[] = { (uintptr_t)f, e->pid, e->um.from };
	uint64_t key = XXH3_64bits(identity, sizeof(identity));
	uint64_t start = MAX(e->time, map_get(&c->stalled_until, key));
	uint64_t end = e->time + e->um.duration;

	if (end <= start)
		return;
	f->gpu_stall_ns += end - start;
	map_put(&c->stalled_until, key, end);
}

static void add_fault(struct charger *c, struct um_figures *f, const struct entry *e)
{
	const struct um_fault *fault = e->fault;

	f->sizes[fault->source].faults++;
	if (e->um.kind == UM_GPU_FAULT) {
		f->gpu_faults++;
		f->gpu_fault_groups += e->um.value;
		add_gpu_stall(c, f, e);
		return;
	}
	f->cpu_faults++;
	if (fault->latency_ns != UNKNOWN) {
		f->timed_cpu_faults++;
		f->cpu_stall_ns += fault->latency_ns;
	}
}

static void add_entry(struct charger *c, struct um_figures *f, const struct entry *e)
{
	const struct um_values *um = &e->um;

	if (um_is_fault(um) && e->fault) {
		add_fault(c, f, e);
	} else if (um_is_migration(um)) {
		f->migrations++;
		f->migration_ns += um->duration;
		f->unjoined_migrations += !e->fault && um_is_for_fault(um);
	} else if (um->kind == UM_THRASHING) {
		f->thrashes++;
	} else if (um->kind == UM_THROTTLING) {
		f->throttles++;
		f->throttled_ns += um->duration;
	} else if (um->kind == UM_REMOTE_MAP) {
		f->remote_maps++;
		f->remote_mapped_bytes += um->value;
	}
}

static void add_share(struct um_figures *f, const struct entry *e, const struct um_share *share)
{
	const struct um_values *um = &e->um;
	enum um_direction direction = um->kind == UM_HTOD   ? TO_GPU
				      : um->kind == UM_DTOH ? TO_CPU
							    : BETWEEN_GPUS;
	struct um_sizes *sizes = e->fault ? &f->sizes[e->fault->source] : NULL;

	if (um_is_migration(um))
		f->migrated_bytes[direction][um->flags < UM_CAUSES ? um->flags : CAUSE_UNKNOWN] +=
			share->bytes;
	if (!sizes) {
		f->unjoined_bytes += um_is_for_fault(um) ? share->bytes : 0;
		return;
	}
	sizes->demanded_bytes += share->demanded_bytes;
	sizes->extra_bytes += share->bytes - share->demanded_bytes;
	sizes->first_touch_bytes += share->kind != SHARE_MIGRATED ? share->bytes : 0;
	f->came_back_bytes += share->kind == SHARE_CAME_BACK ? share->bytes : 0;
}

/* Bytes go to the allocation that holds them, which need not be the one that their record names. */
static void charge_shares(struct charger *c, const struct entry *e, struct um_row *const *rows)
{
	const struct um_fault *f = e->fault;
	const struct um_share *share = um_is_migration(&e->um) ? e->shares : f->shares;
	struct um_share populated[2] = { 0 };

	if (f && f->source == SIZE_POPULATED) {
		populated[0] =
			(struct um_share){ NULL, f->address, f->demanded_bytes + f->extra_bytes,
					   f->demanded_bytes,
					   f->migrated_bytes ? SHARE_MIGRATED : SHARE_FIRST_TOUCH };
		share = populated;
	}
	for (; share->bytes; share++) {
		struct client_record range = { .type = CLIENT_UM,
					       .um = { UM_HTOD, 0, share->address, share->bytes } };

		if (!filter_takes_addresses(c->filter, &range))
			continue;
		add_share(&c->u->total, e, share);
		for (int table = 0; table < UM_TABLES; table++) {
			struct um_row *row =
				table != UM_ALLOCATIONS
					? rows[table]
					: allocation_row(c, share->object ? share->object->origin
									  : e->origin);

			if (row) {
				row->is_wanted = true;
				add_share(&row->figures, e, share);
			}
		}
	}
}

static enum move_reason reason_of(const struct um_values *um)
{
	if (um->kind == UM_THRASHING)
		return MOVE_THRASHING;
	return um->flags == CAUSE_USER_PREFETCH ? MOVE_PREFETCH
	       : um->flags == CAUSE_EVICTION	? MOVE_EVICTION
						: MOVE_ACCESS;
}

static void add_move(struct charger *c, const struct entry *e, const struct um_row *stack)
{
	moves_add(&c->moves,
		  (struct move){
			  .serial = e->serial,
			  .object = e->origin ? e->origin->label : NULL,
			  .time = e->time,
			  .address = e->um.address,
			  .bytes = e->um.value,
			  .pid = e->pid,
			  .from = um_source(&e->um),
			  .to = um_processor(&e->um),
			  .reason = reason_of(&e->um),
			  .code = stack ? stack->name : e->kernel,
			  .for_read = e->fault && charge_of(c, e->fault)->is_read,
			  .contended = e->during_kernel && e->um.kind == UM_DTOH && e->fault,
		  });
}

static void note_doubts(struct charger *c, const struct entry *e)
{
	const struct um_fault *f = e->fault;

	c->u->unjoined_faults += f->processor == DEVICE_CPU && !f->has_sample;
	c->u->guessed_faults += f->kernel_is_guess;
	c->u->assumes_driver |= f->source == SIZE_MODELLED && !process_of(c, e->pid)->knows_driver;
}

/* A copy passes the filters with the fault or the call that caused it, but for its address. */
static void charge(struct charger *c, const struct entry *e)
{
	const struct fault_charge *v = e->fault ? charge_of(c, e->fault) : NULL;
	struct um_row *rows[UM_TABLES] = { [UM_STACKS] = v ? v->stack : e->prefetcher };

	if (!(v ? v->passes : e->passes))
		return;
	if (e->kernel || (e->fault && e->fault->processor != DEVICE_CPU))
		rows[UM_KERNELS] = kernel_row(c, e->kernel);
	if (e->fault || (e->shares && um_is_migration(&e->um)))
		charge_shares(c, e, rows);
	if (!e->passes_address)
		return;
	rows[UM_ALLOCATIONS] = allocation_row(c, e->origin);
	c->u->untimed_migrations += um_is_migration(&e->um) && !e->um.duration;
	if (e->fault && e->fault->is_lower_bound && um_is_fault(&e->um)) {
		c->u->total.is_lower_bound = true;
		rows[UM_KERNELS]->figures.is_lower_bound = true;
	}
	add_entry(c, &c->u->total, e);
	for (int table = 0; table < UM_TABLES; table++) {
		if (rows[table]) {
			rows[table]->is_wanted = true;
			add_entry(c, &rows[table]->figures, e);
		}
	}
	if (e->fault && um_is_fault(&e->um))
		note_doubts(c, e);
	if (um_is_migration(&e->um) || e->um.kind == UM_THRASHING)
		add_move(c, e, rows[UM_STACKS]);
}

static void free_process(void *process)
{
	struct process *p = process;

	map_for_each (slot, &p->prefetches)
		extents_release(*(struct extents **)slot->ptr);
	map_free_values(&p->prefetches);
	array_free(&p->calls);
	free(p);
}

static void free_charger(struct charger *c)
{
	map_free_with(&c->processes, free_process);
	map_free(&c->stalled_until);
	array_free(&c->entries);
	array_free(&c->charges);
	array_free(&c->moves);
	resolver_free(&c->resolver);
}

static void take_doubts(struct charger *c, const struct um *um)
{
	struct um_skew skew = um ? um_skew(um) : c->u->skew;

	if (skew.ns > c->u->skew.ns || (!c->u->skew.ns && !isnan(skew.drift_ppm)))
		c->u->skew = skew;
	for (size_t i = 0; um && um_allocation(um, i); i++) {
		const struct um_allocation *a = um_allocation(um, i);

		if (a->is_lower_bound)
			allocation_row(c, a->object.origin)->figures.is_lower_bound = true;
	}
}

void um_charge_recording(struct um_usage *u, const struct analysis *a, const struct filter *filter)
{
	struct charger c = { .u = u, .filter = filter, .resolver.analysis = a };
	struct filter all_but_address = *filter; /* it borrows the lists */
	struct timeline *timeline;

	all_but_address.addresses.len = 0;
	timeline =
		timeline_open(&c.resolver, &all_but_address,
			      WANT_CLIENTS | WANT_OBJECTS | WANT_UM | WANT_REJECTED | WANT_WHOLE);
	collect(&c, timeline);
	take_doubts(&c, timeline_um(timeline));
	array_for_each (e, &c.entries) {
		if (e->link)
			join_to_calls(&c, e);
		if (e->fault && um_is_fault(&e->um))
			filter_fault(&c, e);
	}
	array_for_each (e, &c.entries)
		charge(&c, e);
	bounces_find(&u->bounces, &c.moves,
		     symbolizer_intern(a->symbolizer, a->r->name, strlen(a->r->name)));
	timeline_close(timeline);
	free_charger(&c);
}
