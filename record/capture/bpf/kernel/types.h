/* The members of the kernel's structs that the program reads. libbpf finds their real offsets. */
#pragma once

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <linux/perf_event.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pid_namespace {
	unsigned int level;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct perf_event_attr___tagged {
	__u32 wakeup_events;
};

struct perf_event {
	struct perf_event_attr___tagged attr;
	struct perf_event *parent;
	struct pid_namespace *ns;
};

struct perf_sample_data {
	__u64 time, data_page_size;
};

struct bpf_perf_event_data_kern {
	struct perf_sample_data *data;
	struct perf_event *event;
};

struct mm_struct {
	void *pgd;
	unsigned long exec_vm, def_flags, start_code, start_stack;
	struct {
		__u64 ctx_id;
		void *vdso;
	} context;
};

struct task_struct {
	unsigned int flags;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct thread_struct {
		unsigned long fsbase;
	} thread;
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct super_block {
	__u32 s_dev;
};

/* The time of the last change has had three forms. */
struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	long long i_size;
	__u32 i_generation;
	struct timespec64 i_ctime, __i_ctime;
	__s64 i_ctime_sec;
	__u32 i_ctime_nsec;
};

struct file {
	struct inode *f_inode;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct file *vm_file;
};

#pragma clang attribute pop

#define VM_EXEC 0x4
#define VM_LOCKED 0x2000
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define USER_64_BIT_CS 0x33
#define PAGE_BYTES 4096

extern void *bpf_cast_to_kern_ctx(void *context) __ksym __weak;

#define READ_ONCE(x) (*(const volatile __typeof__(x) *)&(x))
#define WRITE_ONCE(x, value) (*(volatile __typeof__(x) *)&(x) = (value))
