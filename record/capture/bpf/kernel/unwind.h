/*
 * Unwinds a user stack with the rules that the recorder has cached. Where one is missing, the
 * record gets a dump of the stack instead, from which the recorder unwinds it and learns the rules.
 */
#pragma once

#include "events/chain.h"
#include "record/capture/bpf/kernel/ranges.h"

/* A stack whose top is unknown, such as a goroutine's, is dumped this far. */
#define BLIND_DUMP_BYTES (16 * 1024)
#define LARGEST_STACK_BYTES (1UL << 30)

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1 << BPF_RULE_BITS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct bpf_rule_set));
} rules SEC(".maps");

enum outcome {
	OUTCOME_CUT,
	OUTCOME_WHOLE,
	OUTCOME_MISSED,
};

struct step {
	struct bpf_walk *walk;
	__u64 *frames;
};

static __always_inline union bpf_rule find_rule(__u64 key)
{
	__u32 index = key >> (64 - BPF_RULE_BITS);
	struct bpf_rule_set *set = bpf_map_lookup_elem(&rules, &index);

	for (int i = 0; set && i < BPF_RULE_WAYS; i++) {
		__u64 word = READ_ONCE(set->ways[i].rule.word);

		if ((set->ways[i].check ^ word) == key)
			return (union bpf_rule){ .word = word };
	}
	return (union bpf_rule){ .word = 0 };
}

/* One read of user memory costs as much as dozens of words, so a window of them is kept. */
static __always_inline bool read_word(struct bpf_walk *w, __u64 address, __u64 *word)
{
	if (address - w->window_start >= w->window_bytes) {
		__u64 bytes = PAGE_BYTES - address % PAGE_BYTES;

		if (bytes > BPF_WINDOW_BYTES)
			bytes = BPF_WINDOW_BYTES;
		if (bpf_probe_read_user(w->window, bytes, (void *)address))
			return false;
		w->window_start = address;
		w->window_bytes = bytes;
	}
	*word = w->window[(address - w->window_start) / 8 % (BPF_WINDOW_BYTES / 8)];
	return true;
}

static __always_inline long stop(struct bpf_walk *w, enum outcome outcome)
{
	w->outcome = outcome;
	return 1;
}

static long take_frame(__u32 index, struct step *s)
{
	struct bpf_walk *w = s->walk;
	union bpf_rule rule = { { 16, -16, BPF_RULE_FROM_BP } }; /* for a JIT's code */
	__u64 address = w->ip - (w->frames > 0), base;

	(void)index;
	if (address - w->start >= w->end - w->start && !enter_range(address) &&
	    !(learn_range(address) && enter_range(address))) {
		w->salt = 0;
		return stop(w, OUTCOME_MISSED);
	}
	s->frames[w->frames++ % BPF_UNWOUND_FRAMES] = w->ip;
	if (w->salt)
		rule = find_rule(w->salt + address * BPF_KEY_FACTOR);
	if (rule.kind == BPF_RULE_OUTERMOST || rule.kind == BPF_RULE_NONE)
		return stop(w, rule.kind == BPF_RULE_NONE ? OUTCOME_CUT : OUTCOME_WHOLE);
	if (rule.kind != BPF_RULE_FROM_SP && rule.kind != BPF_RULE_FROM_BP) {
		w->ip = address;
		return stop(w, OUTCOME_MISSED);
	}
	base = (rule.kind == BPF_RULE_FROM_SP ? w->sp : w->bp) + rule.offset;
	if (base <= w->sp || base % 8)
		return stop(w, OUTCOME_CUT);
	/* In an epilogue bp is already back, and its slot lies below the stack pointer. */
	if (rule.saved_bp && base + rule.saved_bp >= w->sp &&
	    !read_word(w, base + rule.saved_bp, &w->bp))
		return stop(w, OUTCOME_CUT);
	if (!read_word(w, base - 8, &w->ip))
		return stop(w, OUTCOME_CUT);
	w->sp = base;
	return w->ip ? 0 : stop(w, OUTCOME_WHOLE);
}

/* A main thread's stack ends at its arguments, and another thread's at its control block. */
static __always_inline __u64 stack_bytes(struct task_struct *task, __u64 sp)
{
	__u64 bytes = task->mm->start_stack - sp;

	if (bytes > task->thread.fsbase - sp)
		bytes = task->thread.fsbase - sp;
	if (bytes > LARGEST_STACK_BYTES)
		return BLIND_DUMP_BYTES;
	return (bytes < BPF_DUMP_BYTES ? bytes : BPF_DUMP_BYTES) & ~7UL;
}

/* Adds a dump to the record at the ring's head, if @room allows. Returns whether it did. */
__noinline int add_dump(__u64 room)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	struct bpf_ring *ring = own_ring();
	struct bpf_record *record;
	struct bpf_dump *dump;
	__u64 sp, bytes;

	if (!ring)
		return 0;
	record = record_at(ring, ring->head);
	dump = (void *)((__u64 *)(record + 1) + record->chain_words % 256);
	sp = regs->rsp;
	bytes = stack_bytes(task, sp);
	if (bytes + BPF_CHAIN_BYTES > room)
		return 0;
	bpf_probe_read_kernel(dump->regs, sizeof(dump->regs), regs);
	dump->missed = ring->walk.ip;
	dump->salt = ring->walk.salt;
	/* A page can be absent below a return address, as in a large frame that is not yet used. */
	dump->absent = 0;
	WRITE_ONCE(ring->walk.window_start, 0);
	for (int i = 0; i <= BPF_DUMP_BYTES / PAGE_BYTES; i++) {
		__u64 done = READ_ONCE(ring->walk.window_start);
		__u64 step = PAGE_BYTES - (sp + done) % PAGE_BYTES;

		if (done >= bytes || done >= BPF_DUMP_BYTES)
			break;
		if (step > bytes - done)
			step = bytes - done;
		dump->absent |= (__u64)bpf_probe_read_user((__u8 *)dump->stack + done,
							   ((step - 1) % PAGE_BYTES) + 1,
							   (void *)(sp + done)) >>
				63 << i;
		WRITE_ONCE(ring->walk.window_start, done + step);
	}
	record->flags |= BPF_RECORD_DUMP;
	record->words = (sizeof(*dump) + bytes) / 8;
	return 1;
}

/* Appends the user's frames to the chain of the record at the ring's head, or else a dump. */
__noinline int add_user_stack(__u64 room)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	struct bpf_ring *ring = own_ring();
	struct bpf_record *record;
	struct bpf_walk *w;
	struct step step;

	/* Within exec, the registers are the old program's and the memory is the new one's. */
	if (!ring || (task->flags & (PF_KTHREAD | PF_IO_WORKER)) || !task->mm ||
	    !task->mm->start_code)
		return 0;
	record = record_at(ring, ring->head);
	w = &ring->walk;
	step = (struct step){ w, (__u64 *)(record + 1) + record->chain_words % 256 + 1 };
	if (room < BPF_CHAIN_BYTES || (__u16)regs->cs != USER_64_BIT_CS) {
		step.frames[-1] = CHAIN_MISSING;
		record->chain_words++;
		return 0;
	}
	w->ip = regs->rip;
	w->sp = regs->rsp;
	w->bp = regs->rbp;
	w->start = w->end = w->salt = w->window_bytes = w->frames = 0;
	w->outcome = w->identity ? OUTCOME_CUT : OUTCOME_MISSED;
	if (w->identity)
		bpf_loop(BPF_UNWOUND_FRAMES, take_frame, &step, 0);
	if (w->outcome == OUTCOME_MISSED && add_dump(room))
		return 1;
	step.frames[-1] = w->frames ? PERF_CONTEXT_USER : CHAIN_MISSING;
	step.frames[w->frames % (2 * BPF_UNWOUND_FRAMES)] = CHAIN_CUT;
	record->chain_words += 1 + w->frames + (w->frames && w->outcome != OUTCOME_WHOLE);
	return 0;
}
