#include "events/open.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"

int event_open(const struct perf_event_attr *attr, int pid, int cpu, int group_fd,
	       unsigned long flags)
{
	struct perf_event_attr copy = *attr; /* the kernel may write to it */
	int fd = syscall(SYS_perf_event_open, &copy, pid, cpu, group_fd,
			 flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int event_read(int fd, struct event_reading *reading)
{
	ssize_t got;

	reading->lost = UNKNOWN;
	got = read(fd, reading, sizeof(*reading));
	if (got < 0)
		return -errno;
	return got ? 0 : -ENODATA;
}

/* No clock has branch stacks, so it cannot stand in for cycles that are to have them. */
static bool is_cycles(const struct event *e)
{
	return e->attr.type == PERF_TYPE_HARDWARE && !e->attr.branch_sample_type &&
	       (uint32_t)e->attr.config == PERF_COUNT_HW_CPU_CYCLES;
}

static void use_cpu_clock(struct event *e)
{
	const char *modifiers = strchr(e->name, ':');
	char *name = xasprintf("cpu-clock%s", modifiers ? modifiers : "");

	notice("this machine cannot sample %s (no PMU), so umrec samples cpu-clock instead.",
	       e->name);
	free(e->name);
	e->name = name;
	e->attr.type = PERF_TYPE_SOFTWARE;
	e->attr.config = PERF_COUNT_SW_CPU_CLOCK;
	e->attr.precise_ip = e->attr.exclude_guest = 0;
	e->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_DATA_SRC;
	e->max_precise = false;
}

struct trial {
	int pid, cpu, group_fd;
};

/*
 * Recent Intel cores offer precision 3 on one counter only, which loads and stores would then take
 * in turns. Precision 2 already gives the very instruction.
 */
static unsigned int highest_precision(const struct event *e)
{
	return e->attr.type == PERF_TYPE_SOFTWARE ? 0 : e->memory_only ? 2 : 3;
}

static int try_precisions(struct event *e, const struct trial *t)
{
	unsigned int asked = e->attr.precise_ip;
	int fd;

	if (e->max_precise)
		e->attr.precise_ip = highest_precision(e);
	for (;;) {
		struct perf_event_attr attr = e->attr;

		attr.disabled = 1;
		fd = event_open(&attr, t->pid, t->cpu, t->group_fd, 0);
		if (fd == -EINVAL && attr.exclude_guest && attr.precise_ip) {
			/* Intel's precise events want this bit, and AMD's refuse it. */
			attr.exclude_guest = 0;
			fd = event_open(&attr, t->pid, t->cpu, t->group_fd, 0);
			e->attr.exclude_guest = fd < 0;
		}
		/* Without any precision a memory sample has no address. */
		if (fd >= 0 || e->attr.precise_ip <= e->memory_only ||
		    !(e->max_precise || (fd == -EOPNOTSUPP && is_cycles(e))))
			break;
		e->attr.precise_ip--;
	}
	if (fd < 0 && !e->max_precise)
		e->attr.precise_ip = asked;
	else if (!e->max_precise && e->attr.precise_ip < asked)
		notice("this machine cannot sample %s that precisely, so umrec samples it at "
		       "precision %u.",
		       e->name, (unsigned int)e->attr.precise_ip);
	return fd;
}

static int try_event(struct event *e, const struct trial *t)
{
	for (;;) {
		int fd;

		/* Newer kernels count a kernel call chain as kernel access even then. */
		if (e->attr.exclude_kernel && (e->attr.sample_type & PERF_SAMPLE_CALLCHAIN))
			e->attr.exclude_callchain_kernel = 1;
		fd = try_precisions(e, t);
		if ((fd == -EACCES || fd == -EPERM) && !e->modes_given && !e->attr.exclude_kernel)
			e->attr.exclude_kernel = e->attr.exclude_hv = 1;
		else if ((fd == -ENOENT || fd == -EOPNOTSUPP || fd == -ENXIO) && is_cycles(e))
			use_cpu_clock(e);
		else
			return fd;
	}
}

/* Gives up the newest feature still in use, for all events. False when none is left. */
static bool drop_newest_feature(struct event_list *list)
{
	struct perf_event_attr *sideband = &list->items[list->len - 1].attr;

	if (sideband->read_format & READ_FORMAT_LOST) {
		array_for_each (e, list)
			e->attr.read_format &= ~(uint64_t)READ_FORMAT_LOST;
		return true;
	}
	if (!sideband->build_id)
		return false;
	/* Build ids and split weights came with Linux 5.12, and page sizes one release earlier. */
	sideband->build_id = 0;
	array_for_each (e, list) {
		if (e->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT)
			e->attr.sample_type ^= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT;
		if (e->role == ROLE_COMPLETION || event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS))
			e->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_DATA_PAGE_SIZE;
	}
	return true;
}

/* The side-band event uses every optional feature and no PMU, so EINVAL means an old kernel. */
static int settle_features(struct event_list *list, const struct trial *t)
{
	int fd;

	do
		fd = try_event(&list->items[list->len - 1], t);
	while (fd == -EINVAL && drop_newest_feature(list));
	return fd;
}

int event_list_negotiate(struct event_list *list, const struct cpumask *cpus, bool cpu_wide,
			 size_t *failed)
{
	struct trial t = { .pid = cpu_wide ? -1 : 0, .cpu = cpumask_next(cpus, 0), .group_fd = -1 };
	int leader_fd = settle_features(list, &t), fd = leader_fd;

	*failed = 0;
	for (size_t i = 0; fd >= 0 && i + 1 < list->len; i++) {
		struct event *e = &list->items[i];
		struct cpumask where = *cpus;

		if (e->cpus)
			cpumask_intersect(&where, e->cpus);
		t.cpu = cpumask_next(&where, 0);
		/* Closing a tracepoint takes tens of milliseconds, and one speaks for all. */
		if (t.cpu < 0 ||
		    (i && e->leader == i && e[1].leader != i &&
		     e->attr.type == PERF_TYPE_TRACEPOINT &&
		     e[-1].attr.type == PERF_TYPE_TRACEPOINT && !e[-1].attr.exclude_kernel))
			continue;
		t.group_fd = e->leader == i ? -1 : leader_fd;
		fd = try_event(e, &t);
		*failed = i;
		if (fd >= 0 && e->leader == i) {
			close(leader_fd);
			leader_fd = fd;
		} else if (fd >= 0) {
			close(fd);
		}
	}
	if (leader_fd >= 0)
		close(leader_fd);
	return MIN(fd, 0);
}
