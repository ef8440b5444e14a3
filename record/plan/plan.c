#include "record/plan/plan.h"

#include <inttypes.h>

#include "base/units.h"
#include "writer/sink.h"
#include "writer/uring.h"

#define SIDEBAND_RING_BYTES (512 * KIB)
#define SIDEBAND_RING_SQUEEZED (128 * KIB)
#define SIDEBAND_RING_LEAST (8 * KIB) /* holds a mapping with the longest path */

#define BUDGET_PER_READER (4 * MIB)
#define BUDGET_LEAST (64 * MIB)

/* The output, signals, wake-ups, the child's pipes, and files in /proc while they are read. */
#define SPARE_DESCRIPTORS 12

static uint64_t round_up_pow2(uint64_t value)
{
	return value <= 1 ? 1 : 1ULL << (64 - __builtin_clzll(value - 1));
}

static uint64_t largest_stack(const struct event_list *events)
{
	uint64_t bytes = 0;

	array_for_each (e, events)
		bytes = MAX(bytes, e->attr.sample_stack_user);
	return bytes;
}

/* A real-time reader runs as soon as it is woken; any other may wait for many time slices. */
static uint64_t default_ring_bytes(const struct plan *plan, const struct plan_request *r)
{
	uint64_t bytes = largest_stack(r->events) ? 4 * MIB : 2 * MIB;

	if (!plan->priority)
		bytes *= largest_stack(r->events) ? 8 : 4;
	while (bytes > 512 * KIB && bytes * plan->sampled_cpus > r->machine->memory_bytes / 32)
		bytes /= 2;
	return bytes;
}

static uint64_t locked_bytes(const struct plan *plan)
{
	return plan->sampled_cpus * (plan->ring_bytes + plan->page_bytes) +
	       plan->watched_cpus * (plan->sideband_ring_bytes + plan->page_bytes) +
	       (plan->readers.len + 1) * URING_LOCKED_PAGES * plan->page_bytes;
}

/* Takes the largest rings, from the current size down, that fit the allowance. */
static int fit_rings(struct plan *plan, struct error *err)
{
	for (;; plan->ring_bytes /= 2) {
		uint64_t least = MAX(MIN(SIDEBAND_RING_SQUEEZED, plan->ring_bytes / 2),
				     MAX(SIDEBAND_RING_LEAST, plan->page_bytes));

		for (uint64_t bytes = SIDEBAND_RING_BYTES; bytes >= least; bytes /= 2) {
			plan->sideband_ring_bytes = bytes;
			plan->locked_bytes = locked_bytes(plan);
			if (plan->locked_bytes <= plan->lock_allowance)
				return 0;
		}
		if (plan->ring_bytes <= plan->least_ring_bytes)
			break;
	}
	return fail(err,
		    "the smallest rings for %zu CPUs need %s of locked memory, which is more than "
		    "this user has left. Run `ulimit -l %" PRIu64 "`, raise "
		    "kernel.perf_event_mlock_kb, or end this user's other recordings.",
		    plan->watched_cpus, format_memory(plan->locked_bytes).text,
		    plan->locked_bytes / KIB);
}

static int plan_rings(struct plan *plan, const struct plan_request *r, struct error *err)
{
	const struct machine *m = r->machine;
	uint64_t stack = largest_stack(r->events), asked = r->options.ring_bytes;

	plan->page_bytes = m->page_bytes;
	plan->least_ring_bytes = MAX(m->page_bytes, stack ? round_up_pow2(stack + 2 * KIB) : 0);
	plan->wanted_ring_bytes = asked ? round_up_pow2(asked) : default_ring_bytes(plan, r);
	plan->ring_bytes = MAX(plan->wanted_ring_bytes, plan->least_ring_bytes);
	/* The kernel would let root lock the whole machine. */
	plan->lock_allowance = m->memory_bytes / 2;
	if (!m->cap_ipc_lock && m->paranoid >= 0 && m->lock_limit < plan->lock_allowance)
		plan->lock_allowance = m->lock_limit + m->free_lock_bytes * plan->watched_cpus;
	return fit_rings(plan, err);
}

int plan_shrink(struct plan *plan, struct error *err)
{
	plan->lock_allowance = plan->locked_bytes - 1;
	return fit_rings(plan, err);
}

static int plan_descriptors(struct plan *plan, const struct plan_request *r, struct error *err)
{
	uint64_t counters = 0, limit = r->machine->descriptor_limit, rings = plan->readers.len + 1;

	cpumask_for_each (cpu, &r->topology->online) {
		array_for_each (e, r->events)
			counters += e->role == ROLE_SIDEBAND ||
				    (cpumask_has(r->sampled, cpu) && event_runs_on(e, cpu));
	}
	plan->descriptors = counters * r->tasks + r->machine->open_descriptors + SPARE_DESCRIPTORS;
	if (plan->descriptors > limit)
		return fail(
			err,
			"this recording needs %" PRIu64 " file descriptors (%zu events x %zu CPUs "
			"x %zu thread%s, and a few more), and the hard limit is %" PRIu64 ". Raise "
			"it with `ulimit -n %" PRIu64 "` as root, or record fewer events.",
			plan->descriptors, r->events->len, plan->watched_cpus, r->tasks,
			plural(r->tasks), limit, plan->descriptors + rings);
	plan->plain_writes = plan->descriptors + rings > limit;
	plan->descriptors += plan->plain_writes ? 0 : rings;
	return 0;
}

static int plan_buffers(struct plan *plan, const struct plan_request *r, struct error *err)
{
	size_t readers = plan->readers.len;

	plan->buffer_budget = r->options.buffer_budget;
	if (!plan->buffer_budget)
		plan->buffer_budget = MAX(BUDGET_LEAST, readers * BUDGET_PER_READER);
	plan->sink_bytes = MIN(plan->buffer_budget, r->machine->memory_bytes) / MAX(readers, 1);
	if (plan->sink_bytes < SINK_MIN_BYTES)
		return fail_usage(err,
				  "a buffer budget of %s is too small for %zu reader%s. Give "
				  "--buffer-budget %zuK or more, or fewer --threads.",
				  format_memory(plan->buffer_budget).text, readers, plural(readers),
				  readers * SINK_MIN_BYTES / KIB);
	return 0;
}

int plan_make(struct plan *plan, const struct plan_request *request, struct error *err)
{
	int priority = request->options.priority;

	*plan = (struct plan){
		.sampled_cpus = cpumask_count(request->sampled),
		.watched_cpus = request->topology->cpus.len,
		.priority = priority == PRIORITY_DEFAULT ? request->machine->realtime : priority,
	};
	placement_make(&plan->readers, request->topology, request->sampled,
		       request->options.threads);
	if (plan_descriptors(plan, request, err) || plan_buffers(plan, request, err) ||
	    plan_rings(plan, request, err)) {
		plan_free(plan);
		return -1;
	}
	return 0;
}

void plan_free(struct plan *plan)
{
	array_free(&plan->readers);
}

void plan_announce(const struct plan *plan, const struct resource_options *options)
{
	if (options->threads.count > plan->readers.len)
		notice("--threads=%zu is reduced to %zu, one for each recorded CPU.",
		       options->threads.count, plan->readers.len);
	if (options->ring_bytes && plan->ring_bytes < plan->wanted_ring_bytes)
		notice("rings are reduced from %s to %s to fit the locked memory allowed (ulimit "
		       "-l).",
		       format_memory(plan->wanted_ring_bytes).text,
		       format_memory(plan->ring_bytes).text);
	else if (options->ring_bytes && plan->ring_bytes != options->ring_bytes)
		notice("rings are rounded up to %s: a power of two that holds a sample.",
		       format_memory(plan->ring_bytes).text);
	if (plan->plain_writes)
		notice("using plain writes: the descriptor limit (ulimit -n) leaves none for "
		       "io_uring.");
	detail("%zu reader%s at %s priority; rings of %s and %s for side-band, %s locked; "
	       "%s of buffers; %" PRIu64 " descriptors",
	       plan->readers.len, plural(plan->readers.len),
	       plan->priority ? "real-time" : "normal", format_memory(plan->ring_bytes).text,
	       format_memory(plan->sideband_ring_bytes).text,
	       format_memory(plan->locked_bytes).text, format_memory(plan->buffer_budget).text,
	       plan->descriptors);
}
