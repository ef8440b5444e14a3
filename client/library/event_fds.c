#include "client/library/event_fds.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "events/configure.h"
#include "events/open.h"
#include "events/syntax/precise.h"

#define DEFAULT_RING_BYTES (512 * KIB)
#define MAX_RING_BYTES (1024 * MIB)

/* After this many, a thread that started in the meantime is left out. */
#define ATTEMPTS 16

static int explain(int code, const char *what, struct error *err)
{
	const char *remedy = "It needs Linux 5.13 or later; `umrec doctor` shows what works here.";

	if (code == -EACCES || code == -EPERM)
		remedy = "Set kernel.perf_event_paranoid to 2 or less, and give a container "
			 "--cap-add PERFMON.";
	else if (code == -EMFILE || code == -ENFILE)
		remedy = "It takes a descriptor for each thread on each CPU: raise `ulimit -n`, or "
			 "open the sampler before starting threads.";
	else if (code == -ENOBUFS)
		remedy = "Raise `ulimit -l`, or ask for smaller rings.";
	error_format(err, false, "cannot sample %s: %s. %s", what, strerror(-code), remedy);
	return code;
}

static int choose_events(struct event_fds *t, const struct cpumask *cpus, struct error *err)
{
	const struct umrec_options *o = &t->options;
	struct sampling sampling = { .period = o->period,
				     .fields = PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD,
				     .clock = CLOCK_MONOTONIC_RAW,
				     .user_only = true };
	size_t failed;
	int rc;

	if (o->source == UMREC_FAULTS) {
		event_list_add(&t->events, "page-faults", PERF_TYPE_SOFTWARE,
			       PERF_COUNT_SW_PAGE_FAULTS);
	} else if (event_list_add_memory(&t->events, "/sys", o->least_latency, !o->period, err)) {
		if (!err->usage)
			error_format(
				err, false,
				"this machine offers neither Intel PEBS nor AMD IBS, as is usual "
				"in a virtual machine. UMREC_FAULTS works on any.");
		return err->usage ? -EINVAL : -EOPNOTSUPP;
	}
	if (event_list_configure(&t->events, &sampling, UINT64_MAX, err))
		return -EINVAL;
	rc = event_list_negotiate(&t->events, cpus, false, &failed);
	if (rc)
		return explain(rc, t->events.items[failed].name, err);
	/* The first event may only lead a group. The last is the side-band's. */
	sample_layout_init(&t->layout, &t->events.items[t->events.len - 2].attr, -1);
	return 0;
}

static int map_ring(struct event_fds *t, struct cpu_ring *r, int fd, size_t bytes)
{
	/* By edge, because a descriptor stays hung up once its thread has ended. */
	struct epoll_event interest = { .events = EPOLLIN | EPOLLET };

	if (r->ring.control)
		return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, r->fd) ? -errno : 0;
	if (perf_ring_map(&r->ring, fd, bytes))
		return -ENOBUFS;
	r->fd = fd;
	return epoll_ctl(t->epoll_fd, EPOLL_CTL_ADD, fd, &interest) ? -errno : 0;
}

static int open_thread(struct event_fds *t, int tid, int cpu, struct cpu_ring *r, size_t bytes)
{
	int leader_fd = -1, rc = 0;

	for (size_t i = 0; !rc && i < t->events.len; i++) {
		const struct event *e = &t->events.items[i];
		struct perf_event_attr attr = e->attr;
		struct event_fd *opened;

		if (e->role == ROLE_SIDEBAND || !event_runs_on(e, cpu))
			continue;
		attr.disabled = e->leader == i;
		attr.inherit = attr.inherit_thread = attr.remove_on_exec = attr.watermark = 1;
		attr.wakeup_watermark = bytes / 4;
		opened = array_push(&t->fds);
		opened->counts = e->role == ROLE_SAMPLES;
		opened->fd = event_open(&attr, tid, cpu, e->leader == i ? -1 : leader_fd, 0);
		leader_fd = e->leader == i ? opened->fd : leader_fd;
		rc = opened->fd < 0 ? opened->fd : map_ring(t, r, opened->fd, bytes);
		t->fds.len -= opened->fd < 0;
	}
	return rc == -ESRCH ? 0 : rc;
}

static void close_fds(struct event_fds *t, bool has_rings)
{
	array_for_each (r, &t->rings) {
		if (has_rings)
			perf_ring_unmap(&r->ring);
	}
	array_for_each (opened, &t->fds)
		close(opened->fd);
	array_free(&t->rings);
	array_free(&t->fds);
}

static bool has_newcomer(const struct names *known)
{
	struct names now = file_list("/proc/self/task");
	size_t at = 0, same = 0;

	/* Both are in the same order. */
	for (; same < now.len && at < known->len; at++)
		same += !strcmp(known->items[at], now.items[same]);
	at = now.len;
	names_free(&now);
	return same < at;
}

/* Returns 1 if a thread started meanwhile: nothing tells whether it has inherited the events. */
static int open_threads(struct event_fds *t, const struct cpumask *cpus, size_t bytes)
{
	struct names threads = file_list("/proc/self/task");
	int rc = threads.len ? 0 : -errno;

	close_fds(t, true);
	cpumask_for_each (cpu, cpus) {
		struct cpu_ring *r = array_push(&t->rings);

		for (size_t i = 0; !rc && i < threads.len; i++)
			rc = open_thread(t, (int)strtol(threads.items[i], NULL, 10), cpu, r, bytes);
		t->rings.len -= !r->ring.control;
	}
	if (!rc)
		rc = has_newcomer(&threads);
	names_free(&threads);
	return rc;
}

int event_fds_open(void *event_fds, struct error *err)
{
	struct event_fds *t = event_fds;
	size_t asked = t->options.ring_bytes ? t->options.ring_bytes : DEFAULT_RING_BYTES;
	size_t least = getpagesize(), bytes = least;
	struct cpumask cpus;
	int rc;

	while (bytes < MIN(asked, MAX_RING_BYTES))
		bytes *= 2;
	if (!cpumask_read(&cpus, "/sys/devices/system/cpu/online"))
		cpumask_get_affinity(&cpus);
	rc = choose_events(t, &cpus, err);
	if (rc)
		return rc;
	for (int attempts = 0; attempts<ATTEMPTS; attempts += rc> 0) {
		rc = open_threads(t, &cpus, bytes);
		if (rc == -ENOBUFS && !t->options.ring_bytes && bytes > least)
			bytes /= 2;
		else if (rc <= 0)
			break;
	}
	return rc < 0 ? explain(rc, t->events.items[0].name, err) : 0;
}

/* Twice, because one request can miss a thread that is just being created. */
void event_fds_switch(const struct event_fds *t, bool on)
{
	for (int round = 0; round < 2; round++) {
		if (round)
			nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
		array_for_each (opened, &t->fds)
			ioctl(opened->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	}
}

int event_fds_read(const struct event_fds *t, struct umrec_ledger *ledger)
{
	ledger->counted = ledger->lost = 0;
	array_for_each (opened, &t->fds) {
		struct event_reading reading;
		int rc;

		if (!opened->counts)
			continue;
		rc = event_read(opened->fd, &reading);
		if (rc)
			return rc;
		ledger->counted += reading.count;
		ledger->lost = sum_known(ledger->lost, reading.lost);
	}
	return 0;
}

void event_fds_close(struct event_fds *t, bool has_rings)
{
	close_fds(t, has_rings);
	event_list_free(&t->events);
}
