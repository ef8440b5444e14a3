#include "cli/record_flags.h"

#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "events/branches.h"
#include "events/regs.h"
#include "events/syntax/terms.h"

enum {
	THREADS = FLAG_LONG_ONLY,
	CALL_GRAPH,
	USER_REGS,
	DATA_PAGE_SIZE,
	CODE_PAGE_SIZE,
	PHYS_DATA,
	SAMPLE_CPU,
	ALL_USER,
	ALL_KERNEL,
	BUFFER_BUDGET,
	DISCARD,
	POPULATED,
	LATENCY,
	MEMORY,
	LEAST_LATENCY,
	NO_SYMBOLS,
	ALLOC,
	ALLOC_LEAST,
	CUDA,
	GPU_COUNTERS,
	TRACE_MARKER,
	SCHED,
	CAPTURE,
	STACKS,
	FILTER,
	EXCLUDE_PERF,
	SWITCH_EVENTS,
	PER_THREAD,
	USER_CALLCHAINS,
	KERNEL_CALLCHAINS,
	STRICT_FREQ,
	IGNORED,
};

static const struct flag flags[] = {
	{ 'a', "all-cpus", NULL, "record every CPU" },
	{ 'C', "cpu", "LIST", "record these CPUs, such as 0-3,8" },
	{ 'p', "pid", "LIST", "record these running processes" },
	{ 't', "tid", "LIST", "record these running threads" },
	{ 'u', "uid", "USER", "record the running processes of this user" },
	{ 'G', "cgroup", "NAME", "record this control group; a list gives one for each event" },
	{ 'i', "no-inherit", NULL, "leave out new threads and child processes" },
	{ PER_THREAD, "per-thread", NULL, "the same as -i" },
	{ 'e', "event", "EVENTS",
	  "in perf's syntax; default: every page fault with its completion" },
	{ FILTER, "filter", "TEST",
	  "keep what matches, of the tracepoints of the last -e: 'count > 4096'" },
	{ EXCLUDE_PERF, "exclude-perf", NULL, "leave umrec's own out of those tracepoints" },
	{ 'c', "count", "N", "sample every Nth event; default 1 for faults and tracepoints" },
	{ 'F', "freq", "HZ", "sample at this rate, or max; default 4000 for other events" },
	{ STRICT_FREQ, "strict-freq", NULL, "fail if that is above the kernel's limit" },
	{ LATENCY, "latency", NULL, "record the default events too, beside those of -e" },
	{ POPULATED, "populated", NULL, "record the bytes that each fault mapped" },
	{ MEMORY, "mem", NULL, "sample loads and stores too, with latency and source (PEBS, IBS)" },
	{ LEAST_LATENCY, "ldlat", "CYCLES",
	  "with --mem, only loads that take this long; default 30" },
	{ ALLOC, "alloc", "[=mmap]", "record the command's allocations, or only its mappings" },
	{ ALLOC_LEAST, "alloc-min", "SIZE", "the same, leaving out smaller blocks" },
	{ CUDA, "cuda", NULL,
	  "record the command's CUDA calls, kernels, copies, NVTX and unified memory" },
	{ GPU_COUNTERS, "gpu-counters", NULL, "sample each GPU's load, memory, clocks and PCIe" },
	{ SCHED, "sched", NULL, "record context switches, wake-ups and CPU frequency" },
	{ SWITCH_EVENTS, "switch-events", NULL, "record context switches alone" },
	{ TRACE_MARKER, "trace-marker", NULL, "record what is written to tracefs's trace_marker" },
	{ STACKS, "stacks", NULL,
	  "whole call stacks, unwound while recording; needs no frame pointers" },
	{ 'g', NULL, NULL, "call stacks from frame pointers" },
	{ CALL_GRAPH, "call-graph", "MODE",
	  "fp[,DEPTH], lbr, or dwarf[,BYTES] to dump the stack (8192)" },
	{ USER_CALLCHAINS, "user-callchains", NULL, "only the user's part of each stack" },
	{ KERNEL_CALLCHAINS, "kernel-callchains", NULL, "only the kernel's part of each stack" },
	{ 'b', "branch-any", NULL, "record the last branches with each hardware event (LBR)" },
	{ 'j', "branch-filter", "LIST", "the same, for these branches: any_call,u" },
	{ USER_REGS, "user-regs", "[=LIST]", "record these user registers, or all" },
	{ 'd', "data", NULL, "record data addresses; faults always have them" },
	{ PHYS_DATA, "phys-data", NULL, "record physical addresses" },
	{ DATA_PAGE_SIZE, "data-page-size", NULL, "record the page size of the data address" },
	{ CODE_PAGE_SIZE, "code-page-size", NULL, "record the page size of the code address" },
	{ 'W', "weight", NULL, "record the sample's weight, such as a load's latency" },
	{ 'R', "raw-samples", NULL, "record raw data; tracepoints always have it" },
	{ 'P', "period", NULL, "record each sample's period" },
	{ 'T', "timestamp", NULL, "record times; always on" },
	{ SAMPLE_CPU, "sample-cpu", NULL, NULL },
	{ ALL_USER, "all-user", NULL, "user mode only" },
	{ ALL_KERNEL, "all-kernel", NULL, "kernel mode only" },
	{ 'k', "clockid", "CLOCK",
	  "monotonic_raw (default), monotonic, realtime, boottime, tai, perf" },
	{ 'D', "delay", "MS",
	  "start after this long, or sample within 10-20,30-40; -1 waits for --control" },
	{ CAPTURE, "capture", "HOW", "bpf, perf, or auto (default): BPF where it is possible" },
	{ THREADS, "threads", "[=SPEC]",
	  "readers: N, or one per cpu (default), core, package or numa" },
	{ 'r', "realtime", "PRIO", "the readers' real-time priority; 0 for none; default 1" },
	{ 'm', "mmap-pages", "SIZE", "each CPU's ring, in pages or with a unit: 128, 8M" },
	{ BUFFER_BUDGET, "buffer-budget", "SIZE", "memory for chunks that wait for the output" },
	{ 'z', "compression-level", "[=N]", "compress with zstd at this level (1), not lz4" },
	{ NO_SYMBOLS, "no-symbols", NULL, "do not store the names of the addresses that were hit" },
	{ DISCARD, "discard", NULL, "release records unread, to measure the kernel's share" },
	{ 'N', "no-buildid-cache", NULL, "accepted for perf's sake; there is no cache" },
	{ 'B', "no-buildid", NULL, "accepted for perf's sake; build ids cost nothing" },
	{ IGNORED, "no-bpf-event", NULL, NULL },
	{ IGNORED, "aio", "[=N]", NULL },
	{ 0 },
};

static uint64_t fields_of(int id)
{
	switch (id) {
	case 'd':
		return PERF_SAMPLE_ADDR;
	case PHYS_DATA:
		return PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR;
	case DATA_PAGE_SIZE:
		return PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE;
	case CODE_PAGE_SIZE:
		return PERF_SAMPLE_CODE_PAGE_SIZE;
	case 'W':
		return PERF_SAMPLE_WEIGHT;
	case 'R':
		return PERF_SAMPLE_RAW | PERF_SAMPLE_CPU;
	case 'P':
		return PERF_SAMPLE_PERIOD;
	case SAMPLE_CPU:
		return PERF_SAMPLE_CPU;
	default:
		return 0;
	}
}

static int take_rate(struct sampling *s, int id, const char *value, struct error *err)
{
	uint64_t *rate = id == 'c' ? &s->period : &s->frequency;

	if (id == 'F' && !strcasecmp(value, "max"))
		*rate = FREQUENCY_MAX;
	else if (!parse_count(value, rate) || !*rate || *rate > INT64_MAX)
		return fail_usage(err, "bad -%c '%s'. Give a number above 0.", id, value);
	if (s->period && s->frequency)
		return fail_usage(err, "-c and -F both set the sampling rate. Give one of them.");
	return 0;
}

static int take_sampling(struct sampling *s, int id, const char *value, struct error *err)
{
	switch (id) {
	case 'c':
	case 'F':
		return take_rate(s, id, value, err);
	case 'g':
		return s->call_graph.mode ? 0 : call_graph_parse(&s->call_graph, "fp", err);
	case STACKS:
		s->call_graph.mode = CALL_GRAPH_UNWIND;
		return 0;
	case CALL_GRAPH:
		return call_graph_parse(&s->call_graph, value, err);
	case USER_CALLCHAINS:
	case KERNEL_CALLCHAINS:
		*(id == USER_CALLCHAINS ? &s->user_chains_only : &s->kernel_chains_only) = true;
		if (s->user_chains_only && s->kernel_chains_only)
			return fail_usage(err,
					  "--user-callchains and --kernel-callchains each leave "
					  "out the other's part. For both parts, give -g.");
		return 0;
	case 'b':
	case 'j':
		if (s->branches)
			return fail_usage(err, "-b and -j both choose the branches. Give one -j "
					       "with a list, such as -j any_call,u.");
		return branch_filter_parse(id == 'b' ? "any" : value, &s->branches, err);
	case USER_REGS:
		return regs_parse(value, &s->user_regs, err);
	case 'k':
		return record_clock_parse(&s->clock, value, err);
	case ALL_USER:
	case ALL_KERNEL:
		s->user_only = id == ALL_USER;
		s->kernel_only = id == ALL_KERNEL;
		return 0;
	default:
		s->fields |= fields_of(id);
		return 0;
	}
}

static int take_ring_size(uint64_t *bytes, const char *value, struct error *err)
{
	uint64_t pages;

	if (parse_u64(value, &pages))
		*bytes = MIN(pages, UINT32_MAX) * getpagesize();
	else if (!parse_size(value, bytes))
		*bytes = 0;
	if (!*bytes || *bytes > 1024 * MIB)
		return fail_usage(
			err,
			"bad ring size '%s'. Give pages or a size up to 1G, such as -m 128 "
			"or -m 8M.",
			value);
	return 0;
}

static int take_level(int *level, const char *flag, const char *value, uint64_t most,
		      struct error *err)
{
	uint64_t number;

	if (!parse_u64(value, &number) || number > most)
		return fail_usage(err, "bad %s '%s'. Give a number from 0 to %d.", flag, value,
				  (int)most);
	*level = (int)number;
	return 0;
}

static int take_clients(struct client_options *c, int id, const char *value, struct error *err)
{
	c->cuda |= id == CUDA;
	c->gpu_counters |= id == GPU_COUNTERS;
	c->trace_marker |= id == TRACE_MARKER;
	if (id == ALLOC_LEAST && !parse_size(value, &c->alloc_least))
		return fail_usage(err, "bad --alloc-min '%s'. Give a size, such as 4K.", value);
	if (id == ALLOC && value && strcasecmp(value, "mmap") != 0 && strcasecmp(value, "all") != 0)
		return fail_usage(
			err, "bad --alloc '%s'. Give mmap or all; a size goes with --alloc-min.",
			value);
	if (id == ALLOC || (id == ALLOC_LEAST && !c->alloc))
		c->alloc = value && !strcasecmp(value, "mmap") ? ALLOC_MAPPINGS : ALLOC_ALL;
	return 0;
}

/* Reads "10-20,30-40", whose times must rise. */
static bool take_ranges(struct record_options *o, char *list)
{
	uint64_t start, end;

	for (char *range; (range = text_next_item(&list));) {
		const char *first = strsep(&range, "-");

		if (!range || !parse_duration(first, NS_PER_MS, &start) ||
		    !parse_duration(range, NS_PER_MS, &end) || start >= end ||
		    (o->switch_ns.len && start <= o->switch_ns.items[o->switch_ns.len - 1]))
			return false;
		*(o->switch_ns.len ? array_push(&o->switch_ns) : &o->delay_ns) = start;
		*array_push(&o->switch_ns) = end;
	}
	return o->switch_ns.len;
}

static int take_delay(struct record_options *o, const char *value, struct error *err)
{
	char *copy = xstrdup(value);
	bool valid;

	o->delay_ns = UINT64_MAX;
	o->switch_ns.len = 0;
	valid = !strcmp(value, "-1") || parse_duration(value, NS_PER_MS, &o->delay_ns) ||
		take_ranges(o, copy);
	free(copy);
	return valid ? 0
		     : fail_usage(
			       err,
			       "bad -D '%s'. Give milliseconds, such as -D 500, or rising ranges "
			       "of them, such as -D 10-20,30-40.",
			       value);
}

static int take_recorder(struct record_options *o, int id, const char *value, struct error *err)
{
	struct resource_options *r = &o->resources;

	switch (id) {
	case THREADS:
		return thread_spec_parse(&r->threads, value, err);
	case CAPTURE:
		return capture_choice_parse(&r->capture, value, err);
	case 'r':
		return take_level(&r->priority, "-r", value, 99, err);
	case 'z':
		return take_level(&o->zstd_level, "-z", value ? value : "1", 22, err);
	case 'm':
		return take_ring_size(&r->ring_bytes, value, err);
	case BUFFER_BUDGET:
		if (!parse_size(value, &r->buffer_budget) || !r->buffer_budget)
			return fail_usage(
				err, "bad --buffer-budget '%s'. Give a size, such as 64M.", value);
		return 0;
	case 'D':
		return take_delay(o, value, err);
	case LEAST_LATENCY:
		if (!parse_u64(value, &o->least_latency) || !o->least_latency)
			return fail_usage(err, "bad --ldlat '%s'. Give a number of cycles above 0.",
					  value);
		return 0;
	default:
		return take_sampling(&o->sampling, id, value, err);
	}
}

static int take(void *context, int id, const char *value, struct error *err)
{
	struct record_options *o = context;

	o->target.all_cpus |= id == 'a';
	o->target.no_inherit |= id == 'i' || id == PER_THREAD;
	o->sampling.switches |= id == SWITCH_EVENTS;
	o->sampling.strict_frequency |= id == STRICT_FREQ;
	o->resources.avoids_io_uring |= id == EXCLUDE_PERF;
	o->sampling.completions |= id == LATENCY;
	o->sampling.populated |= id == POPULATED;
	o->sampling.scheduling |= id == SCHED;
	o->memory |= id == MEMORY;
	o->clients.stacks |= id == STACKS;
	o->no_symbols |= id == NO_SYMBOLS;
	o->discard |= id == DISCARD;
	switch (id) {
	case 'C':
		o->target.cpus = value;
		return 0;
	case 'G':
		o->target.cgroups = value;
		return 0;
	case 'p':
		return id_list_parse(&o->target.pids, value, "-p", err);
	case 't':
		return id_list_parse(&o->target.tids, value, "-t", err);
	case 'u':
		o->target.user = value;
		return 0;
	case FILTER:
	case EXCLUDE_PERF:
		*array_push(&o->filters) = (struct filter_option){ value, o->events.len };
		return 0;
	case 'e':
		*array_push(&o->events) = value;
		return 0;
	case ALLOC ... TRACE_MARKER:
		return take_clients(&o->clients, id, value, err);
	default:
		return take_recorder(o, id, value, err);
	}
}

struct flag_group record_flag_group(struct record_options *options)
{
	return (struct flag_group){ flags, take, options };
}

bool record_flag_tunes_recorder(int id)
{
	return id == THREADS || id == 'r' || id == 'm' || id == 'z' || id == BUFFER_BUDGET ||
	       id == DISCARD || id == MEMORY || id == LEAST_LATENCY || id == POPULATED ||
	       (id >= NO_SYMBOLS && id <= STACKS);
}
