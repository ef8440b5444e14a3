#include "read/passes/gpu/replay.h"

#include <math.h>

#include "read/passes/gpu/join.h"
#include "read/passes/gpu/owners.h"
#include "read/passes/gpu/shares.h"
#include "read/passes/gpu/skew.h"

#define STEP_VALUES VALUE_COUNT(struct um_values)

/* A step is a record that moves pages, or changes how they move. */
struct step {
	uint64_t time, cpu_time;
	size_t order, link;
	uint8_t type, place;
	union {
		uint64_t values[STEP_VALUES];
		struct um_values um;
	};
};

struct device {
	struct owners owners;
	struct page_stamps to_cpu;
	struct skew skew;
	uint64_t last_cpu_time;
};

struct replay {
	struct um_result *result;
	ARRAY(struct step) steps;
	ARRAY(struct um_allocation *) allocations;
	ARRAY(size_t) fault_links;
	struct map devices;
	struct page_stamps cpu_faults;
	struct residency residency;
	struct join join;
	struct first_touch first_touch;
	struct sharer sharer;
	size_t next_copy; /* among the steps */
};

struct replay *replay_new(struct um_result *result, uint64_t page_bytes)
{
	struct replay *p = xcalloc(1, sizeof(*p));

	p->result = result;
	p->residency.driver = UM_DRIVER_DEFAULTS;
	p->join = (struct join){ &result->faults, &p->residency, page_bytes };
	p->first_touch = (struct first_touch){ &result->faults, &p->residency };
	p->sharer = (struct sharer){ &result->shares, NULL, page_bytes };
	return p;
}

static struct device *device_of(struct replay *p, uint32_t device)
{
	return map_find_or_add(&p->devices, device, sizeof(struct device));
}

void replay_add_work(struct replay *p, const struct client_record *r, const char *kernel)
{
	owners_add(&device_of(p, r->work.device)->owners, r, kernel);
}

void replay_add_call(struct replay *p, const struct client_record *r)
{
	struct step *e = array_push(&p->steps);

	*e = (struct step){ r->time, r->time, p->steps.len, p->result->links.len, r->type };
	memcpy(e->values, r->values, sizeof(e->values));
}

void replay_add_allocation(struct replay *p, const struct client_record *r,
			   struct um_allocation *allocation, bool predates)
{
	replay_add_call(p, r);
	*array_push(&p->allocations) = allocation;
	if (predates)
		p->first_touch.joins_from = p->allocations.len + 1;
}

void replay_add_um(struct replay *p, const struct client_record *r, enum um_place place)
{
	struct page_stamp stamp = { r->um.address / p->sharer.page_bytes, r->time };
	struct um_faults *faults = &p->result->faults;
	struct um_link link = { .is_fault = um_is_fault(&r->um) };

	replay_add_call(p, r);
	p->steps.items[p->steps.len - 1].place = place;
	if (r->um.kind == UM_CPU_FAULT)
		*array_push(&p->cpu_faults) = stamp;
	if (r->um.kind == UM_DTOH && (r->um.flags == CAUSE_DEMAND || r->um.flags == CAUSE_UNKNOWN))
		*array_push(&device_of(p, r->um.from)->to_cpu) = stamp;
	if (link.is_fault) {
		link.fault_id = faults->len + 1;
		*array_push(&p->fault_links) = p->result->links.len;
		*array_push(faults) = (struct um_fault){
			.id = link.fault_id,
			.time = r->time,
			.duration = r->um.duration,
			.address = r->um.address,
			.pid = r->pid,
			.processor = um_processor(&r->um),
			.is_batch = r->um.kind == UM_GPU_FAULT && r->um.value > 1,
			.latency_ns = UNKNOWN,
		};
	}
	*array_push(&p->result->links) = link;
}

static bool is_copy(const struct step *e)
{
	return e->type == CLIENT_UM && um_is_migration(&e->um);
}

static int compare_steps(const void *one, const void *other)
{
	const struct step *a = one, *b = other;

	return a->cpu_time != b->cpu_time ? COMPARE(a->cpu_time, b->cpu_time)
					  : COMPARE(a->order, b->order);
}

/* A GPU's faults and copies keep their order among themselves. */
static void remove_skew(struct replay *p)
{
	struct um_skew *largest = &p->result->skew;
	bool has_skew = false;

	page_stamps_sort(&p->cpu_faults);
	map_for_each (slot, &p->devices) {
		struct device *d = slot->ptr;

		skew_estimate(&d->skew, &p->cpu_faults, &d->to_cpu, p->steps.items[0].time);
		has_skew |= d->skew.largest_ns > 0;
		if (d->skew.largest_ns > largest->ns || (!largest->ns && !isnan(d->skew.drift_ppm)))
			*largest = (struct um_skew){ d->skew.largest_ns, d->skew.drift_ppm };
	}
	if (!has_skew)
		return;
	array_for_each (e, &p->steps) {
		bool on_gpu = is_copy(e) || (e->type == CLIENT_UM && e->um.kind == UM_GPU_FAULT);
		uint32_t device = e->um.kind == UM_DTOH ? e->um.from : um_processor(&e->um);
		struct device *d = on_gpu ? map_get_ptr(&p->devices, device) : NULL;
		uint64_t corrected = d ? skew_correct(&d->skew, e->time) : 0;

		if (d)
			e->cpu_time = d->last_cpu_time = MAX(d->last_cpu_time, corrected);
	}
	array_sort(&p->steps, compare_steps);
}

static const struct owner *find_owner(struct replay *p, uint32_t device, uint64_t start,
				      uint64_t duration, bool *is_guess)
{
	const struct device *d = map_get_ptr(&p->devices, device);

	return d ? owners_find(&d->owners, start, start + duration, is_guess) : NULL;
}

/* Returns the GPU whose kernel a record without a fault is charged to, or DEVICE_CPU for none. */
static uint32_t device_at_work(const struct um_values *v)
{
	if (um_is_migration(v) && v->flags == CAUSE_USER_PREFETCH)
		return DEVICE_CPU;
	if (um_is_migration(v))
		return v->flags == CAUSE_EVICTION ? v->from : um_processor(v);
	if (v->kind == UM_THRASHING)
		return v->from ? (uint32_t)__builtin_ctzll(v->from) : DEVICE_CPU;
	return v->kind == UM_THROTTLING && (v->flags & 1) ? DEVICE_CPU : v->from;
}

static void name_kernel(struct replay *p, const struct step *e)
{
	bool is_guess;
	const struct owner *owner = find_owner(p, device_at_work(&e->um), e->time, 0, &is_guess);

	p->result->links.items[e->link].kernel = owner ? owner->name : NULL;
}

/* Without any allocation's record to go by, only a mapping shows that memory is not managed. */
static bool is_managed(struct replay *p, const struct step *e)
{
	return extents_find(p->residency.allocations, e->um.address) ||
	       extents_find(p->residency.allocations, e->um.address & -UM_BLOCK_BYTES) ||
	       residency_block(&p->residency, e->um.address)->allocations ||
	       e->place == PLACE_DRIVER || (e->place == PLACE_UNKNOWN && !p->allocations.len);
}

static void take_fault(struct replay *p, const struct step *e)
{
	struct um_result *result = p->result;
	struct um_fault *f = &result->faults.items[result->links.items[e->link].fault_id - 1];
	const struct owner *owner =
		find_owner(p, f->processor, f->time, f->duration, &f->kernel_is_guess);
	struct prediction made = { 0 };

	if (is_managed(p, e))
		made = residency_fault(&p->residency, e->cpu_time, &e->um);
	else
		f->source = SIZE_UNKNOWN;
	f->cpu_time = e->cpu_time;
	f->predicted = intern(&result->page_sets, &made.migrated, sizeof(made.migrated));
	f->fresh = intern(&result->page_sets, &made.fresh, sizeof(made.fresh));
	f->modelled_bytes =
		(page_set_count(made.migrated) + page_set_count(made.fresh)) * UM_PAGE_BYTES;
	f->kernel = owner ? owner->name : NULL;
	f->correlation = owner ? owner->correlation : 0;
	f->kernel_start = owner ? owner->start : 0;
	join_add_fault(&p->join, f);
	first_touch_fault(&p->first_touch, f);
}

static void take_copy(struct replay *p, const struct step *e)
{
	struct um_link *link = &p->result->links.items[e->link];
	struct um_fault *f = join_find_cause(&p->join, &e->um, e->cpu_time);

	link->fault_id = f ? f->id : 0;
	link->shares = p->result->shares.len;
	if (!f)
		name_kernel(p, e);
	shares_of_copy(&p->sharer, p->residency.allocations, &e->um, f);
	first_touch_copy(&p->first_touch, &e->um);
	/* What the model foresaw is done already, and later faults may have moved it on since. */
	if (!f || f->address / UM_BLOCK_BYTES != e->um.address / UM_BLOCK_BYTES ||
	    f->migrated_bytes > f->modelled_bytes ||
	    !page_set_has(f->predicted, page_in_block(e->um.address)))
		residency_move(&p->residency, e->um.address, e->um.value, um_processor(&e->um));
}

/* A copy waits for the faults that are stamped just after it. */
static void take_copies_before(struct replay *p, size_t end, uint64_t time)
{
	for (; p->next_copy < end; p->next_copy++) {
		const struct step *e = &p->steps.items[p->next_copy];

		if (is_copy(e) && e->cpu_time + JITTER_NS >= time && time != UINT64_MAX)
			return;
		if (is_copy(e))
			take_copy(p, e);
	}
}

static void end_allocation(struct replay *p, const struct extent *allocation)
{
	p->allocations.items[allocation->object.serial - 1]->is_lower_bound =
		first_touch_end_allocation(&p->first_touch, allocation);
}

static void take_other(struct replay *p, const struct step *e)
{
	struct client_record r = { .type = e->type, .time = e->cpu_time };
	const struct extent *freed;

	memcpy(r.values, e->values, sizeof(e->values));
	freed = r.type == CLIENT_FREE ? extents_find(p->residency.allocations, r.alloc.address)
				      : NULL;
	if (freed)
		end_allocation(p, freed);
	if (r.type == CLIENT_UM)
		name_kernel(p, e);
	residency_take(&p->residency, &r);
}

static void place_on_cpus_clock(struct replay *p, const struct step *e)
{
	struct um_link *link = &p->result->links.items[e->link];
	const struct extent *allocation =
		e->cpu_time != e->time ? extents_find(p->residency.allocations, e->um.address)
				       : NULL;

	link->cpu_time = e->cpu_time;
	if (allocation)
		link->object = &p->allocations.items[allocation->object.serial - 1]->object;
}

static void take_steps(struct replay *p)
{
	const struct extent *left;

	for (size_t i = 0; i < p->steps.len; i++) {
		const struct step *e = &p->steps.items[i];

		take_copies_before(p, i, e->type == CLIENT_FREE ? UINT64_MAX : e->cpu_time);
		if (e->type == CLIENT_UM)
			place_on_cpus_clock(p, e);
		if (e->type == CLIENT_UM && um_is_fault(&e->um))
			take_fault(p, e);
		else if (!is_copy(e))
			take_other(p, e);
	}
	take_copies_before(p, p->steps.len, UINT64_MAX);
	for (uint64_t at = 0; (left = extents_next(p->residency.allocations, at)); at = left->end) {
		end_allocation(p, left);
		if (left->end <= at)
			break;
	}
}

static int compare_claims(const void *one, const void *other)
{
	return COMPARE(((const struct claim *)one)->fault_id,
		       ((const struct claim *)other)->fault_id);
}

static void settle_sizes(struct replay *p)
{
	const struct first_touch *t = &p->first_touch;
	size_t end = 0;

	array_sort(&p->first_touch.claims, compare_claims);
	array_for_each (index, &p->fault_links) {
		struct um_link *link = &p->result->links.items[*index];
		size_t first = end;

		while (end < t->claims.len && t->claims.items[end].fault_id == link->fault_id)
			end++;
		link->shares = p->result->shares.len;
		shares_of_fault(&p->sharer, &p->result->faults.items[link->fault_id - 1],
				end > first ? &t->claims.items[first] : NULL, end - first);
	}
}

static void free_device(void *device)
{
	struct device *d = device;

	array_free(&d->owners);
	array_free(&d->to_cpu);
	skew_free(&d->skew);
	free(d);
}

void replay_finish(void *replay)
{
	struct replay *p = replay;

	p->sharer.allocations = p->allocations.items;
	if (p->steps.len)
		remove_skew(p);
	take_steps(p);
	array_free(&p->steps);
	settle_sizes(p);
	first_touch_free(&p->first_touch);
	join_free(&p->join);
	residency_free(&p->residency);
	map_free_with(&p->devices, free_device);
	array_free(&p->cpu_faults);
	array_free(&p->fault_links);
	array_free(&p->allocations);
	free(p);
}
