/*
 * Which file each process has mapped where, as far as its stacks have needed it.
 *
 * A range must die with its mapping. Each fork and exec makes an address space with a new id, and
 * that id is part of each range's check. Code that replaces other code cannot run before a page
 * fault has mapped it, so a fault within a known range makes the program look it up afresh. A
 * change in the amount of code forgets them all.
 *
 * Threads share their process's table without a lock. A half-written range fails its check.
 */
#pragma once

#include "record/capture/bpf/kernel/maps.h"

#define PROCESS_TABLES 2048
#define RANGES 32
#define VDSO_KEY 0x7664736fULL

struct range {
	__u64 start, end;
	__u64 salt; /* 0 for code that is in no file */
	__u64 check;
};

struct process {
	__u64 identity, added;
	struct range ranges[RANGES];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PROCESS_TABLES);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct process));
} processes SEC(".maps");

struct bpf_control control;

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0xff51afd7ed558ccdULL;
	return hash ^ hash >> 32;
}

static __always_inline __u64 check_of(__u64 identity, __u64 start, __u64 end, __u64 salt)
{
	return mix(identity + start, end) + salt;
}

static __always_inline struct process *own_process(void)
{
	__u32 index = bpf_get_current_task_btf()->mm->context.ctx_id % PROCESS_TABLES;

	return bpf_map_lookup_elem(&processes, &index);
}

/* Sets the walk's identity, which is 0 if no range can be trusted. */
static __always_inline void enter_process(struct bpf_walk *w)
{
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	struct process *p = own_process();
	__u64 epoch = READ_ONCE(control.epoch);

	w->identity = 0;
	/* After mlockall(), new code is mapped without a fault. */
	if (!p || !epoch || (mm->def_flags & VM_LOCKED))
		return;
	w->identity = mix(mix(mm->context.ctx_id, epoch << 40), mm->exec_vm) | 1;
	if (p->identity != w->identity) {
		p->identity = w->identity;
		p->added = 0;
	}
}

/* Returns whether any range overlapped the addresses from @start up to @end. */
__noinline int forget_ranges(__u64 start, __u64 end)
{
	struct process *p = own_process();
	int found = 0;

	for (__u32 i = 0; p && i < RANGES && i < READ_ONCE(p->added); i++) {
		struct range *r = &p->ranges[i];

		if (start < r->end && r->start < end) {
			r->end = 0;
			found = 1;
		}
	}
	return found;
}

/* Makes the known range around @address the walk's. Returns whether there is one. */
__noinline int enter_range(__u64 address)
{
	struct bpf_ring *ring = own_ring();
	struct process *p = own_process();

	for (__u32 i = 0; ring && p && i < RANGES && i < READ_ONCE(p->added); i++) {
		struct range *r = &p->ranges[i];
		__u64 start = READ_ONCE(r->start), end = READ_ONCE(r->end), salt;

		if (address - start >= end - start || !end)
			continue;
		salt = READ_ONCE(r->salt);
		if (r->check != check_of(ring->walk.identity, start, end, salt))
			return 0;
		ring->walk.start = start;
		ring->walk.end = end;
		ring->walk.salt = salt;
		return 1;
	}
	return 0;
}

static __always_inline __u64 file_key(struct inode *inode)
{
	__u64 key = mix(mix(inode->i_sb->s_dev, inode->i_ino << 20), inode->i_generation);

	key = mix(key, inode->i_size);
	if (bpf_core_field_exists(inode->i_ctime_sec))
		return mix(mix(key, inode->i_ctime_sec), inode->i_ctime_nsec & 0x3fffffff);
	if (bpf_core_field_exists(inode->__i_ctime))
		return mix(mix(key, inode->__i_ctime.tv_sec), inode->__i_ctime.tv_nsec);
	return mix(mix(key, inode->i_ctime.tv_sec), inode->i_ctime.tv_nsec);
}

/* Returns the first place that a forgotten range has left, or else the next in turn. */
__noinline int free_place(void)
{
	struct process *p = own_process();

	for (__u32 i = 0; p && i < RANGES && i < READ_ONCE(p->added); i++) {
		if (!p->ranges[i].end)
			return i;
	}
	return p ? p->added++ % RANGES : 0;
}

/* The kernel holds the address space's lock meanwhile, so the mapping cannot go first. */
static long add_range(struct task_struct *task, struct vm_area_struct *vma, void *unused)
{
	__u64 start = vma->vm_start, end = vma->vm_end, salt = 0;
	struct bpf_ring *ring = own_ring();
	struct process *p = own_process();
	struct file *file = vma->vm_file;

	(void)unused;
	if (!ring || !p || !(vma->vm_flags & VM_EXEC))
		return 0;
	if (file)
		salt = file_key(file->f_inode) -
		       (start - vma->vm_pgoff * PAGE_BYTES) * BPF_KEY_FACTOR;
	else if (start == (__u64)task->mm->context.vdso)
		salt = VDSO_KEY - start * BPF_KEY_FACTOR;
	forget_ranges(start, end);
	p->ranges[free_place() & (RANGES - 1)] =
		(struct range){ start, end, salt, check_of(ring->walk.identity, start, end, salt) };
	return 0;
}

/* It fails while the address space is locked, and with interrupts off it works once a sample. */
__noinline int learn_range(__u64 address)
{
	return !bpf_find_vma(bpf_get_current_task_btf(), address, add_range, (void *)0, 0);
}
