#include "record/plan/machine.h"

#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

#define SYSCTL "/proc/sys/kernel/perf_event_"

static uint64_t raise_limit(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return UNLIMITED;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
	getrlimit(resource, &limit);
	return limit.rlim_cur == RLIM_INFINITY ? UNLIMITED : limit.rlim_cur;
}

/* A capability that is held only inside a user namespace does not count for perf events. */
static bool in_user_namespace(void)
{
	char *map = file_read_text("/proc/self/uid_map");
	bool inside = map && !strstr(map, "4294967295");

	free(map);
	return inside;
}

static void load_capabilities(struct machine *m)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2];
	uint64_t held;

	if (in_user_namespace() || syscall(SYS_capget, &header, sets))
		return;
	held = sets[0].effective | (uint64_t)sets[1].effective << 32;
	m->cap_sys_admin = held >> CAP_SYS_ADMIN & 1;
	m->cap_perfmon = held >> CAP_PERFMON & 1;
	m->cap_bpf = held >> CAP_BPF & 1;
	m->cap_ipc_lock = held >> CAP_IPC_LOCK & 1;
}

/* Only trying tells: control groups can refuse even root. */
bool machine_allows_priority(int priority)
{
	struct sched_param before, wanted = { .sched_priority = priority };
	int policy = sched_getscheduler(0);

	if (policy < 0 || sched_getparam(0, &before) ||
	    sched_setscheduler(0, SCHED_FIFO | (policy & SCHED_RESET_ON_FORK), &wanted))
		return false;
	sched_setscheduler(0, policy, &before);
	return true;
}

uint64_t machine_max_sample_rate(void)
{
	return file_read_number(100000, SYSCTL "max_sample_rate");
}

/* Open MPI, MPICH and Intel MPI, MVAPICH and Slurm each have a variable for it. */
static uint64_t count_local_ranks(void)
{
	static const char *const names[] = { "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
					     "MV2_COMM_WORLD_LOCAL_SIZE",
					     "SLURM_STEP_TASKS_PER_NODE" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		const char *value = getenv(names[i]);

		if (value)
			return strtoull(value, NULL, 10);
	}
	return 0;
}

void machine_prepare(struct machine *m)
{
	int64_t paranoid = file_read_number(INT_MIN, SYSCTL "paranoid");
	struct names descriptors = file_list("/proc/self/fd");

	*m = (struct machine){
		.has_perf_events = paranoid != INT_MIN,
		.paranoid = paranoid == INT_MIN ? 2 : (int)paranoid,
		.max_sample_rate = machine_max_sample_rate(),
		.page_bytes = getpagesize(),
		.memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize(),
		.free_lock_bytes = file_read_number(516, SYSCTL "mlock_kb") * KIB,
		.lock_limit = raise_limit(RLIMIT_MEMLOCK),
		.descriptor_limit = raise_limit(RLIMIT_NOFILE),
		.open_descriptors = descriptors.len,
		.local_ranks = count_local_ranks(),
	};
	names_free(&descriptors);
	load_capabilities(m);
	raise_limit(RLIMIT_RTPRIO);
	m->realtime = machine_allows_priority(1);
}

static const struct {
	int level; /* the highest that allows it */
	const char *what;
} accesses[] = {
	[ACCESS_OWN_USER_MODE] = { 2, "recording" },
	[ACCESS_KERNEL_MODE] = { 1, "kernel-mode samples and physical addresses" },
	[ACCESS_WHOLE_CPUS] = { 0, "recording whole CPUs (-a, -C, -G)" },
	[ACCESS_TRACEPOINTS] = { -1, "tracepoints" },
};

bool machine_permits(const struct machine *m, enum access access)
{
	return m->cap_sys_admin || (m->cap_perfmon && m->paranoid <= 2) ||
	       m->paranoid <= accesses[access].level;
}

char *machine_access_advice(const struct machine *m, enum access access)
{
	const char *origin = m->paranoid == 3 ? " (Debian's default)" : " (Ubuntu's default)";

	if (m->paranoid > 2)
		return xasprintf(
			"kernel.perf_event_paranoid is %d%s, which forbids all recording "
			"without CAP_SYS_ADMIN; CAP_PERFMON may not be enough. Use sudo, or "
			"run: sudo sysctl kernel.perf_event_paranoid=%d",
			m->paranoid, m->paranoid <= 4 ? origin : "", accesses[access].level);
	return xasprintf("kernel.perf_event_paranoid is %d, which forbids %s without CAP_PERFMON. "
			 "Use sudo, or run: sudo sysctl kernel.perf_event_paranoid=%d",
			 m->paranoid, accesses[access].what, accesses[access].level);
}
