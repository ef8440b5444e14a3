/* What this machine allows this user. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define UNLIMITED UINT64_MAX

struct machine {
	bool has_perf_events;
	int paranoid;
	bool cap_perfmon, cap_bpf, cap_sys_admin,
		cap_ipc_lock; /* as the kernel counts them: outside containers */
	uint64_t max_sample_rate;
	uint64_t page_bytes, memory_bytes;
	uint64_t free_lock_bytes; /* for each online CPU, before the lock limit is touched */
	uint64_t lock_limit, descriptor_limit; /* the hard limits */
	uint64_t open_descriptors;
	uint64_t local_ranks; /* of the MPI job that this process belongs to; 0 if none is known */
	bool realtime;	      /* the lowest real-time priority is allowed */
};

/* Raises this process's soft limits to the hard ones, and fills @m. Fork any child first. */
void machine_prepare(struct machine *m);

uint64_t machine_max_sample_rate(void);

/* Returns whether the calling thread may take real-time @priority, and leaves it as it was. */
bool machine_allows_priority(int priority);

/* What a recording wants to see, from the least privileged to the most. */
enum access {
	ACCESS_OWN_USER_MODE,
	ACCESS_KERNEL_MODE,
	ACCESS_WHOLE_CPUS,
	ACCESS_TRACEPOINTS,
};

/* Returns whether the paranoid level and the user's capabilities allow @access. */
bool machine_permits(const struct machine *m, enum access access);

/* Says why @access is refused, and which commands would allow it. The caller frees the text. */
char *machine_access_advice(const struct machine *m, enum access access);

static inline bool machine_permits_bpf(const struct machine *m)
{
	return m->cap_sys_admin || (m->cap_bpf && m->cap_perfmon);
}
