/* The unwinding rules that the recorder has learned, in the form that the BPF program reads. */
#pragma once

#include <linux/types.h>

/* How to get from an instruction to its caller. */
enum bpf_rule_kind {
	BPF_RULE_FROM_SP = 1, /* the frame's base is sp plus @offset */
	BPF_RULE_FROM_BP,
	BPF_RULE_OUTERMOST,
	BPF_RULE_NONE,	  /* nobody knows, so the stack is cut here */
	BPF_RULE_COMPLEX, /* only the recorder can follow it */
};

union bpf_rule {
	struct {
		__s32 offset;
		__s16 saved_bp; /* from the base; 0 if bp is unchanged */
		__u16 kind;
	};
	__u64 word;
};

/* The recorder writes these without a lock. A half-written one fails its check. */
struct bpf_rule_entry {
	__u64 check; /* the key, exclusive-or the rule */
	union bpf_rule rule;
};

#define BPF_RULE_BITS 15
#define BPF_RULE_WAYS 4

struct bpf_rule_set {
	struct bpf_rule_entry ways[BPF_RULE_WAYS];
};

/*
 * A rule's key is its range's salt plus its address times this. The salt is a hash of the file's
 * identity, less the mapping's displacement times this, so that a key stands for a file and an
 * offset in any process.
 */
#define BPF_KEY_FACTOR 0x9e3779b97f4a7c15ULL
