#include "record/plan/plan.h"

#include <inttypes.h>

#include "base/units.h"
#include "events/configure.h"
#include "writer/sink.h"
#include "writer/uring.h"

#define SIDEBAND_RING_BYTES (512 * KIB)
#define SIDEBAND_RING_SQUEEZED (128 * KIB)
#define SIDEBAND_RING_LEAST (8 * KIB) /* holds a mapping with the longest path */

/* A sampled event that goes through BPF writes only THROTTLE records to its perf ring. */
#define THROTTLE_RING_BYTES (16 * KIB)

/* A stack is left out where it would reach into the last quarter of a BPF ring. */
#define BPF_UNWINDING_RING_LEAST (32 * KIB)

/* When fewer recorders share a user's allowance, each can take what it wants of it. */
#define MANY_RECORDERS 3

#define BUDGET_PER_READER (4 * MIB)
#define BUDGET_LEAST (64 * MIB)

/* The output, signals, wake-ups, the child's pipes, and files in /proc while they are read. */
#define SPARE_DESCRIPTORS 12

/* The program, its maps and its types. */
#define BPF_DESCRIPTORS 8

static uint64_t round_up_pow2(uint64_t value)
{
	return value <= 1 ? 1 : 1ULL << (64 - __builtin_clzll(value - 1));
}

static uint64_t largest_stack(const struct plan_request *r)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < r->events->len; i++) {
		const struct event *e = &r->events->items[i];
		bool dumps = e->unwinds && route_of(&r->routes, r->events, i) == ROUTE_PERF;

		bytes = MAX(bytes, dumps ? UNWOUND_DUMP_BYTES : e->attr.sample_stack_user);
	}
	return bytes;
}

/* A real-time reader runs as soon as it is woken; any other may wait for many time slices. */
static uint64_t default_ring_bytes(const struct plan *plan, const struct plan_request *r)
{
	uint64_t bytes = largest_stack(r) ? 4 * MIB : 2 * MIB;

	if (!plan->priority)
		bytes *= largest_stack(r) ? 8 : 4;
	while (bytes > 512 * KIB && bytes * plan->sampled_cpus > r->machine->memory_bytes / 32)
		bytes /= 2;
	return bytes;
}

struct ring_sizes plan_ring_sizes(const struct plan *plan, bool is_bound)
{
	unsigned int shift = is_bound ? 0 : plan->unbound_shift;
	uint64_t least = MAX(SIDEBAND_RING_LEAST, plan->page_bytes),
		 bytes = plan->ring_bytes >> shift;
	bool only_faults = plan->needs.dumps && bytes < plan->least_ring_bytes;

	/* On a CPU that the target is not expected on, faults may go without their stacks. */
	bytes = MAX(bytes, only_faults ? plan->page_bytes : plan->least_ring_bytes);
	return (struct ring_sizes){
		.sideband = MAX(plan->sideband_ring_bytes >> shift, least),
		.perf = plan->needs.perf ? bytes : MAX(THROTTLE_RING_BYTES, plan->page_bytes),
		.bpf = plan->needs.bpf * plan->ring_bytes,
		.dumps = only_faults ? 0 : plan->needs.dumps * bytes,
	};
}

/* The kernel does not count the BPF program's rings as locked, but they cannot be swapped either.
 */
static uint64_t locked_bytes(const struct plan *plan)
{
	uint64_t page = plan->page_bytes, sum = (plan->readers.len + 1) * URING_LOCKED_PAGES * page;

	for (int is_bound = 0; is_bound < 2; is_bound++) {
		struct ring_sizes s = plan_ring_sizes(plan, is_bound);
		uint64_t sampled =
			is_bound ? plan->bound_cpus : plan->sampled_cpus - plan->bound_cpus;
		uint64_t watched =
			sampled + (is_bound ? plan->watched_cpus - plan->sampled_cpus : 0);

		sum += watched * (s.sideband + page) +
		       sampled * (plan->needs.perf * (s.perf + page) + (s.bpf ? s.bpf + page : 0) +
				  (s.dumps ? s.dumps + page : 0));
	}
	return sum;
}

/* Takes the largest rings, from the current size down, that fit the allowance. */
static int fit_rings(struct plan *plan, struct error *err)
{
	plan->sideband_ring_bytes = SIDEBAND_RING_BYTES;
	/* When memory is short, the other CPUs together get no more than those of the target. */
	while (locked_bytes(plan) > plan->lock_allowance &&
	       plan->sampled_cpus - plan->bound_cpus > plan->bound_cpus << plan->unbound_shift)
		plan->unbound_shift++;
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

/* Each recorder of a job takes its share, so that the last to start does as well as the first. */
static uint64_t lock_allowance(const struct plan *plan, const struct machine *m, bool shares)
{
	uint64_t common = m->free_lock_bytes * plan->request.topology->online_count;
	uint64_t recorders = MAX(m->local_ranks, plan->sampled_cpus / MAX(plan->bound_cpus, 1));

	/* The kernel would let root lock the whole machine. */
	if (m->cap_ipc_lock || m->paranoid < 0 || m->lock_limit >= m->memory_bytes / 2)
		return m->memory_bytes / 2;
	/* The kernel spends a user's common allowance first, so the last may find none of it. */
	if (shares && recorders >= MANY_RECORDERS)
		return MAX(m->lock_limit, common / recorders);
	return m->lock_limit + common;
}

static int plan_rings(struct plan *plan, const struct plan_request *r, struct error *err)
{
	const struct machine *m = r->machine;
	uint64_t stack = largest_stack(r), asked = r->options.ring_bytes;

	plan->page_bytes = m->page_bytes;
	plan->least_ring_bytes = MAX(m->page_bytes, stack ? round_up_pow2(stack + 2 * KIB) : 0);
	if (plan->needs.bpf && event_list_unwinds(r->events))
		plan->least_ring_bytes = MAX(plan->least_ring_bytes, BPF_UNWINDING_RING_LEAST);
	plan->wanted_ring_bytes = asked ? round_up_pow2(asked) : default_ring_bytes(plan, r);
	for (int shares = 1; shares >= 0; shares--) {
		plan->ring_bytes = MAX(plan->wanted_ring_bytes, plan->least_ring_bytes);
		plan->lock_allowance = lock_allowance(plan, m, shares);
		if (!fit_rings(plan, err))
			return 0;
	}
	return -1;
}

int plan_shrink(struct plan *plan, struct error *err)
{
	plan->lock_allowance = plan->locked_bytes - 1;
	return fit_rings(plan, err);
}

/* Returns how many events are opened for each task, and notes which rings they need. */
static uint64_t count_events(struct plan *plan, const struct plan_request *r)
{
	uint64_t count = 0;

	for (size_t i = 0; i < r->events->len; i++) {
		const struct event *e = &r->events->items[i];
		enum route route = route_of(&r->routes, r->events, i);
		bool is_apart = route == ROUTE_PERF && event_dumps_apart(e);

		plan->needs.perf |= route == ROUTE_PERF && e->role != ROLE_SIDEBAND;
		plan->needs.bpf |= route != ROUTE_PERF;
		plan->needs.dumps |= is_apart;
		count += route == ROUTE_BPF_BY_TASK;
		cpumask_for_each (cpu, &r->topology->watched) {
			if (e->role == ROLE_SIDEBAND ||
			    (route != ROUTE_BPF_BY_TASK && cpumask_has(r->sampled, cpu) &&
			     event_runs_on(e, cpu)))
				count += 1 + is_apart;
		}
	}
	if (plan->needs.bpf && event_list_unwinds(r->events))
		count += r->routes.cpu_wide ? plan->sampled_cpus : 1;
	return count;
}

static int plan_descriptors(struct plan *plan, const struct plan_request *r, struct error *err)
{
	uint64_t limit = r->machine->descriptor_limit, rings = plan->readers.len + 1;
	uint64_t events = count_events(plan, r);

	plan->descriptors = events * r->tasks + r->machine->open_descriptors + SPARE_DESCRIPTORS;
	if (plan->needs.bpf)
		plan->descriptors += plan->sampled_cpus + BPF_DESCRIPTORS;
	if (event_list_unwinds(r->events))
		plan->descriptors += 2 * unwinders_needed(plan->sampled_cpus);
	if (plan->descriptors > limit)
		return fail(
			err,
			"this recording needs %" PRIu64 " file descriptors (%" PRIu64 " events on "
			"%zu CPUs x %zu thread%s, and a few more), and the hard limit is %" PRIu64
			". Raise it with `ulimit -n %" PRIu64 "` as root, or record fewer events.",
			plan->descriptors, events, plan->watched_cpus, r->tasks, plural(r->tasks),
			limit, plan->descriptors + rings);
	plan->plain_writes = r->options.avoids_io_uring || plan->descriptors + rings > limit;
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
	const struct cpumask *bound = request->bound ? request->bound : request->sampled;

	*plan = (struct plan){
		.request = *request,
		.bound_cpus = cpumask_count(bound),
		.sampled_cpus = cpumask_count(request->sampled),
		.watched_cpus = request->topology->cpus.len,
		.priority = priority == PRIORITY_DEFAULT ? request->machine->realtime : priority,
	};
	placement_make(&plan->readers, request->topology, bound, request->options.threads);
	if (plan_descriptors(plan, request, err) || plan_buffers(plan, request, err) ||
	    plan_rings(plan, request, err)) {
		plan_free(plan);
		return -1;
	}
	return 0;
}

int plan_fall_back(struct plan *plan, const char *why, struct error *err)
{
	struct plan_request request = plan->request;

	if (routes_fall_back(&request.routes, why, err))
		return -1;
	plan_free(plan);
	return plan_make(plan, &request, err);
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
	if (plan->plain_writes && !options->avoids_io_uring)
		notice("using plain writes: the descriptor limit (ulimit -n) leaves none for "
		       "io_uring.");
	detail("capturing through %s, because %s",
	       plan->request.routes.uses_bpf ? "BPF" : "perf rings", plan->request.routes.why);
	detail("%zu reader%s at %s priority; rings of %s and %s for side-band, %s locked; "
	       "%s of buffers; %" PRIu64 " descriptors",
	       plan->readers.len, plural(plan->readers.len),
	       plan->priority ? "real-time" : "normal", format_memory(plan->ring_bytes).text,
	       format_memory(plan->sideband_ring_bytes).text,
	       format_memory(plan->locked_bytes).text, format_memory(plan->buffer_budget).text,
	       plan->descriptors);
}
