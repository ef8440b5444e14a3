/* The BPF program, loaded, with its rings mapped. Only descriptors hold it: nothing is pinned. */
#pragma once

#include <stddef.h>

#include "base/cpumask.h"
#include "base/message.h"
#include "record/capture/bpf/abi.h"

struct bpf_program_options {
	const struct cpumask *cpus; /* each gets a ring */
	uint64_t ring_bytes;
	bool has_chains, unwinds, needs_page_sizes;
};

struct loaded_bpf {
	bool is_loaded;
	int program_fd, wakeups_fd;
	struct bpf_settings *settings;
	uint8_t *rings;
	size_t ring_stride, ring_count;
	struct bpf_rule_set *rules; /* these two only with the unwinder */
	struct bpf_control *control;
};

/* On failure it leaves nothing, and @why completes "BPF capture is not possible, because". */
int bpf_program_load(struct loaded_bpf *b, const struct bpf_program_options *options,
		     struct error *why);
void bpf_program_unload(struct loaded_bpf *b);

/* Makes the program wake @cpu's reader through event @fd. Returns 0 or a negative errno. */
int bpf_program_set_wakeup(const struct loaded_bpf *b, int cpu, int fd);

static inline struct bpf_ring *bpf_ring_at(const struct loaded_bpf *b, size_t index)
{
	return (struct bpf_ring *)(b->rings + index * b->ring_stride);
}

/* Returns NULL for a CPU that has no ring. */
static inline struct bpf_ring *bpf_ring_of(const struct loaded_bpf *b, int cpu)
{
	return b->is_loaded && b->settings->rings[cpu] ? bpf_ring_at(b, b->settings->rings[cpu] - 1)
						       : NULL;
}
