/*
 * The memory that the BPF program and the recorder share. Both are compiled from this header, and
 * nothing here reaches a file.
 *
 *   program                         reader
 *   write a record                  (B) acquire head
 *   (A) store head                  read the record
 *   (D) load tail                   (C) release tail
 *
 * A-B: a visible record is complete.  C-D: a record is not overwritten while it is being read.
 * The program runs on x86-64 alone, where plain stores and loads keep these orders. The kernel
 * never runs it twice at once on one CPU, so each ring has one producer.
 */
#pragma once

#include "record/capture/stacks/rule_cache.h"

/* The program tells events apart by a slot, and this many can go through it. */
#define BPF_SLOTS 16

/* Each event's tag tells the program what to do. The slot is in the low bits. */
enum bpf_tag {
	BPF_TAG_SLOT = BPF_SLOTS - 1,
	BPF_TAG_AWAITS = 1 << 4,    /* a fault whose completion is recorded too */
	BPF_TAG_COMPLETES = 1 << 5, /* such a completion */
	BPF_TAG_PAGE_SIZE = 1 << 6, /* record the size of the page at the data address */
	BPF_TAG_KERNEL_CHAIN = 1 << 7,
	BPF_TAG_USER_CHAIN = 1 << 8, /* by frame pointers */
	BPF_TAG_UNWINDS = 1 << 9,    /* by rules */
	BPF_TAG_WATCHES = 1 << 10,   /* its faults reveal code that has been replaced */
	BPF_TAG_SILENT = 1 << 11,    /* it is there only to watch, and gives no records */
	BPF_TAG_DEPTH_SHIFT = 16,    /* the most frames of a chain by frame pointers */
};

enum bpf_record_flag {
	BPF_RECORD_KERNEL = 1,
	BPF_RECORD_AWAITS = 2, /* while it is the ring's last record, its completion may be added */
	BPF_RECORD_DUMP = 4,   /* a struct bpf_dump follows the chain */
	BPF_RECORD_LOST = 8,   /* no sample: @period samples found no room before @time */
};

union bpf_completion {
	struct {
		__u32 latency_ns;
		__u8 slot, page_shift;
		__u8 cause; /* room for what the end of a fault tells about its cause */
		__u8 is_set;
	};
	__u64 word; /* it is stored and loaded whole */
};

/* A sample. Its call chain follows, in the words that a perf sample would have. */
struct bpf_record {
	__u16 words, chain_words;
	__u8 slot, flags, page_shift;
	__u8 cause; /* room for what the start of a fault tells about its cause */
	__u32 pid, tid;
	__u64 time, ip, addr;
	union {
		__u64 period;
		union bpf_completion completion; /* with BPF_RECORD_AWAITS; the period is then 1 */
	};
};

#define BPF_SAVED_REGS 21

/* What the recorder needs to finish a stack for which the program lacked a rule. */
struct bpf_dump {
	__u64 regs[BPF_SAVED_REGS]; /* as the kernel's struct pt_regs has them */
	__u64 missed, salt;	    /* the address that had no rule, and its range's salt or 0 */
	__u64 absent;		    /* a bit for each page of the stack that could not be read */
	__u64 stack[];		    /* from the stack pointer to the end of the record */
};

#define BPF_CHAIN_FRAMES 127
#define BPF_UNWOUND_FRAMES 1024
#define BPF_CHAIN_BYTES ((BPF_CHAIN_FRAMES + BPF_UNWOUND_FRAMES + 3) * 8)
#define BPF_DUMP_BYTES (56 * 1024)

/* A record never wraps. It runs on into this many spare bytes after the ring. */
#define BPF_RING_SPARE_BYTES (72 * 1024)

#define BPF_WINDOW_BYTES 1024

/* The state of one unwinding. It lives here because the verifier does not track a map's contents.
 */
struct bpf_walk {
	__u64 ip, sp, bp;
	__u64 start, end, salt; /* of the range of code that the last frame was in */
	__u64 identity, window_start, window_bytes;
	__u32 frames, outcome;
	__u64 window[BPF_WINDOW_BYTES / 8];
};

struct bpf_ring {
	/* Only the program writes these. */
	__u64 head;
	__u64 last;	  /* where the last record starts */
	__u64 busy;	  /* a sample is counted in @seen, and not yet written or lost */
	__u64 unreported; /* lost since the last record */
	__u64 woke_at, dumps_since_waking, failed_wakeups, unused;
	__u64 seen[BPF_SLOTS], lost[BPF_SLOTS];
	struct bpf_walk walk;

	/* Only the recorder writes these. */
	__u64 tail __attribute__((aligned(64)));
	__u64 wakeup_bytes;

	__u8 data[] __attribute__((aligned(4096)));
};

/* These are fixed when the program is loaded, so the verifier drops the code that they rule out. */
struct bpf_settings {
	__u64 ring_bytes;
	__u64 direct_map;  /* where the kernel keeps page_offset_base, if page tables must be walked
			    */
	__u32 is_prepared; /* the kernel fills in a sample before it runs the program */
	__u32 in_pid_namespace, has_chains;
	__u16 rings[8192]; /* for each CPU, its ring's index plus one */
};

/* The recorder changes this while the program runs. */
struct bpf_control {
	__u64 epoch; /* known ranges of code hold for one epoch; with 0, none is trusted */
};
