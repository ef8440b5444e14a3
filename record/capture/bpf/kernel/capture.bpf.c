/*
 * The program that runs in place of the kernel's writing of a sample. Each struct that a
 * program reads is looked up at every start, so it is built in three variants, and the smallest
 * that will do is loaded.
 */
#define PORTABLE (VARIANT >= 1) /* it also runs before Linux 6.3, and in a pid namespace */
#define UNWINDS (VARIANT >= 2)

#include "events/chain.h"
#include "record/capture/bpf/kernel/maps.h"
#if UNWINDS
#include "record/capture/bpf/kernel/unwind.h"
#endif

/* The reader is woken after this many dumps, so that rules are learned soon. */
#define DUMPS_PER_WAKEUP 16

#define IS_PREPARED (!PORTABLE || settings.is_prepared)

#define ENTRY_PRESENT 0x1
#define ENTRY_PROTECTED 0x100
#define ENTRY_IS_LEAF 0x80
#define ENTRY_FRAME 0x000ffffffffff000ULL
#define FOUR_LEVEL_KERNEL_START 0xffff800000000000ULL

/* The kernel lets only programs under a GPL-compatible licence read memory. */
char licence[] SEC("license") = "Dual MIT/GPL";

/* Only a kernel that prepares its samples has this. It turns each read into a plain load. */
static __always_inline struct bpf_perf_event_data_kern *kernel_context(void *ctx)
{
	return bpf_cast_to_kern_ctx(ctx);
}

/* Before Linux 6.3 the kernel has not looked the page up yet. */
static __always_inline __u64 walk_page_tables(__u64 address)
{
	__u64 base = 0, entry, table = (__u64)bpf_get_current_task_btf()->mm->pgd;

	bpf_probe_read_kernel(&base, sizeof(base), (void *)settings.direct_map);
	for (int shift = 48; shift >= 12; shift -= 9) {
		if (shift == 48 && base >= FOUR_LEVEL_KERNEL_START)
			continue;
		if (bpf_probe_read_kernel(&entry, sizeof(entry),
					  (__u64 *)table + (address >> shift) % 512) ||
		    !(entry & (ENTRY_PRESENT | ENTRY_PROTECTED)))
			break;
		if (shift == 12 || (entry & ENTRY_IS_LEAF))
			return 1ULL << shift;
		table = base + (entry & ENTRY_FRAME);
	}
	return 0;
}

static __always_inline __u8 page_shift(struct bpf_perf_event_data *ctx)
{
	__u64 bytes = IS_PREPARED ? kernel_context(ctx)->data->data_page_size
				  : walk_page_tables(ctx->addr);

	return bytes >> 30 ? 30 : bytes >> 21 ? 21 : bytes ? 12 : 0;
}

static __always_inline struct perf_event *event_of(struct bpf_perf_event_data *ctx)
{
	struct bpf_perf_event_data_kern *kern = (void *)ctx;

	return BPF_CORE_READ(kern, event);
}

/* As perf does, this gives 0 for a task that the recorder's namespace cannot see. */
static __always_inline __u32 id_in(struct pid_namespace *ns, struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = BPF_CORE_READ(ns, level);
	struct upid *number = (void *)pid->numbers + level * bpf_core_type_size(struct upid);

	if (!pid)
		return -1;
	if (level > BPF_CORE_READ(pid, level) || BPF_CORE_READ(number, ns) != ns)
		return 0;
	return BPF_CORE_READ(number, nr);
}

/* Returns the process's id in the high half, and the thread's in the low. */
static __noinline __u64 ids_in_namespace(struct bpf_perf_event_data *ctx)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct perf_event *event = event_of(ctx), *parent = BPF_CORE_READ(event, parent);
	struct pid_namespace *ns;

	if (parent)
		event = parent;
	ns = BPF_CORE_READ(event, ns);
	return (__u64)id_in(ns, BPF_CORE_READ(task, group_leader)) << 32 | id_in(ns, task);
}

/* Adds the completion to its fault's record, if nothing has come between them on this CPU. */
static __always_inline bool complete(struct bpf_ring *ring, const struct bpf_record *end)
{
	struct bpf_record *fault = record_at(ring, ring->last);
	__u64 latency = end->time - fault->time;
	union bpf_completion c = { { latency, end->slot, end->page_shift, 0, 1 } };

	if (!(fault->flags & BPF_RECORD_AWAITS) || fault->completion.word || ring->unreported ||
	    fault->tid != end->tid || fault->addr != end->addr || fault->ip != end->ip ||
	    latency >> 32)
		return false;
	WRITE_ONCE(fault->completion.word, c.word);
	return true;
}

/* Appends the kernel's or the user's frames. Returns how many there are. */
static __always_inline __u32 add_chain(struct bpf_perf_event_data *ctx, struct bpf_record *record,
				       __u64 context, __u64 depth)
{
	__u64 *mark = (__u64 *)(record + 1) + record->chain_words % 256;
	long bytes = bpf_get_stack(ctx, mark + 1, depth % (BPF_CHAIN_FRAMES + 1) * 8,
				   context == PERF_CONTEXT_USER ? BPF_F_USER_STACK : 0);

	if (bytes <= 0)
		return 0;
	*mark = context;
	record->chain_words += 1 + (__u64)bytes / 8;
	return (__u64)bytes / 8;
}

static __always_inline void publish(struct bpf_ring *ring, struct bpf_record *record)
{
	__u64 head = ring->head;

	record->words += sizeof(*record) / 8 + record->chain_words;
	ring->last = head;
	barrier();
	WRITE_ONCE(ring->head, head + record->words * 8UL); /* A */
}

static __always_inline void wake_if_due(struct bpf_perf_event_data *ctx, struct bpf_ring *ring,
					__u64 tail)
{
	if (ring->head - (tail > ring->woke_at ? tail : ring->woke_at) < ring->wakeup_bytes &&
	    ring->dumps_since_waking < DUMPS_PER_WAKEUP)
		return;
	ring->woke_at = ring->head;
	ring->dumps_since_waking = 0;
	if (bpf_perf_event_output(ctx, &wakeups, BPF_F_CURRENT_CPU, &ring->unused, 4))
		ring->failed_wakeups++;
}

static __always_inline void write_sample(struct bpf_perf_event_data *ctx, struct bpf_ring *ring,
					 const struct bpf_record *sample, __u32 tag)
{
	__u64 tail = READ_ONCE(ring->tail),
	      room = settings.ring_bytes - (ring->head - tail); /* D */
	__u64 depth = tag >> BPF_TAG_DEPTH_SHIFT, needed = 2 * sizeof(*sample) + 8;
	struct bpf_record *record;

	if (tag & BPF_TAG_USER_CHAIN)
		needed += (BPF_CHAIN_FRAMES + 2) * 8;
	if (room < needed) {
		ring->lost[tag & BPF_TAG_SLOT]++;
		ring->unreported++;
		return;
	}
	if (ring->unreported) {
		record = record_at(ring, ring->head);
		*record = (struct bpf_record){ .flags = BPF_RECORD_LOST,
					       .time = sample->time,
					       .period = ring->unreported };
		ring->unreported = 0;
		publish(ring, record);
	}
	record = record_at(ring, ring->head);
	*record = *sample;
	/* Stacks may not use the last quarter of the ring, so faults outlast them. */
	if (tag & BPF_TAG_UNWINDS)
		room = room > settings.ring_bytes / 4 ? room - settings.ring_bytes / 4 : 0;
	if (settings.has_chains && (tag & BPF_TAG_KERNEL_CHAIN) &&
	    (sample->flags & BPF_RECORD_KERNEL) &&
	    (room >= BPF_CHAIN_BYTES || !(tag & BPF_TAG_UNWINDS)))
		depth -= add_chain(ctx, record, PERF_CONTEXT_KERNEL, depth);
	if (settings.has_chains && (tag & BPF_TAG_USER_CHAIN) && depth)
		add_chain(ctx, record, PERF_CONTEXT_USER, depth);
#if UNWINDS
	if (tag & BPF_TAG_UNWINDS)
		ring->dumps_since_waking += add_user_stack(room);
#endif
	publish(ring, record);
	wake_if_due(ctx, ring, tail);
}

SEC("perf_event")
int umrec_capture(struct bpf_perf_event_data *ctx)
{
	struct bpf_ring *ring = own_ring();
	struct bpf_record sample = { 0 };
	struct perf_event *event;
	__u64 ids;
	__u32 tag;

	if (!ring)
		return 0;
	/* An inherited event copies its attributes, and this one is free when no ring is woken. */
	if (IS_PREPARED) {
		tag = kernel_context(ctx)->event->attr.wakeup_events;
		sample.time = kernel_context(ctx)->data->time;
	} else {
		event = event_of(ctx);
		tag = BPF_CORE_READ(event, attr.wakeup_events);
		sample.time = bpf_ktime_get_ns();
	}
	sample.addr = ctx->addr;
#if UNWINDS
	if (tag & (BPF_TAG_WATCHES | BPF_TAG_UNWINDS))
		enter_process(&ring->walk);
	if (tag & BPF_TAG_WATCHES)
		forget_ranges(sample.addr, sample.addr + 1);
	if (tag & BPF_TAG_SILENT)
		return 0;
#endif
	ids = PORTABLE && settings.in_pid_namespace ? ids_in_namespace(ctx)
						    : bpf_get_current_pid_tgid();
	sample.pid = ids >> 32;
	sample.tid = ids;
	sample.ip = ctx->regs.rip;
	sample.slot = tag & BPF_TAG_SLOT;
	sample.flags = ctx->regs.cs & 3 ? 0 : BPF_RECORD_KERNEL;
	if (tag & BPF_TAG_AWAITS)
		sample.flags |= BPF_RECORD_AWAITS;
	else
		sample.period = ctx->sample_period;
	if (tag & BPF_TAG_PAGE_SIZE)
		sample.page_shift = page_shift(ctx);
	WRITE_ONCE(ring->busy, 1);
	barrier();
	ring->seen[tag & BPF_TAG_SLOT]++;
	if (!(tag & BPF_TAG_COMPLETES) || !complete(ring, &sample))
		write_sample(ctx, ring, &sample, tag);
	barrier();
	WRITE_ONCE(ring->busy, 0);
	return 0;
}
