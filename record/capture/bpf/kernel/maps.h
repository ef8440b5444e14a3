/* The program's maps and settings. The recorder gives the first two maps their sizes. */
#pragma once

#include "record/capture/bpf/abi.h"
#include "record/capture/bpf/kernel/types.h"

const volatile struct bpf_settings settings;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
} rings SEC(".maps");

/* Writing to a CPU's event in this map wakes that CPU's reader. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} wakeups SEC(".maps");

/* Returns NULL on a CPU that is not recorded. */
static __always_inline struct bpf_ring *own_ring(void)
{
	__u32 index = settings.rings[bpf_get_smp_processor_id() % 8192] - 1;

	return bpf_map_lookup_elem(&rings, &index);
}

static __always_inline struct bpf_record *record_at(struct bpf_ring *ring, __u64 position)
{
	return (struct bpf_record *)(ring->data + (position & (settings.ring_bytes - 8)));
}
