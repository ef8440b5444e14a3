#include "record/capture/watcher.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/file.h"
#include "record/capture/priority.h"

/*
 * A storm of faults fills the second half of a default ring in twice the first of these. The
 * watcher looks that often at the start, and for a while after any ring was BUSY_FILL full.
 */
#define BUSY_PERIOD_MS 10
#define IDLE_PERIOD_MS 40
#define BUSY_FILL 0.3
#define BUSY_PERIODS 50

/* A real-time reader is woken at half a ring at the latest, and then runs within microseconds. */
#define OVERDUE_FILL 0.56

/* Any other sign of starvation must last this many periods. */
#define PATIENT_PERIODS 25

/* This number grows with every event of a device, which includes a CPU's going and coming. */
#define DEVICE_EVENTS "/sys/kernel/uevent_seqnum"

struct observation {
	uint32_t steps, periods; /* for which the reader has had work and has not run */
	struct timespec cpu_time;
};

bool watcher_can_follow_cpus(bool cpu_wide)
{
	return !cpu_wide || file_read_number(-1, DEVICE_EVENTS) >= 0;
}

static void displace(struct reader *r)
{
	struct cpumask others = topology_housekeeping(r->shared->topology, r->place->node),
		       now = { 0 };

	if (pthread_getaffinity_np(r->thread, sizeof(now), (cpu_set_t *)&now))
		return;
	cpumask_subtract(&others, &now);
	if (!cpumask_count(&others)) {
		others = r->shared->topology->housekeeping;
		cpumask_subtract(&others, &now);
	}
	if (!cpumask_count(&others))
		return;
	r->is_displaced = true;
	/* The first call moves it. After the second, the kernel keeps it away from such programs.
	 */
	pthread_setaffinity_np(r->thread, sizeof(others), (cpu_set_t *)&others);
	cpumask_unite(&others, &now);
	pthread_setaffinity_np(r->thread, sizeof(others), (cpu_set_t *)&others);
}

/* One step can be long, as when a reader stops the events of a whole node. */
static bool has_run(const struct reader *r, struct observation *seen)
{
	struct timespec before = seen->cpu_time;
	clockid_t clock;

	if (!pthread_getcpuclockid(r->thread, &clock))
		clock_gettime(clock, &seen->cpu_time);
	return seen->cpu_time.tv_sec != before.tv_sec || seen->cpu_time.tv_nsec != before.tv_nsec;
}

/* Another CPU is no help to a reader that waits for a lock in the kernel. */
static bool is_asleep(const struct reader *r)
{
	char *status = file_read_text("/proc/self/task/%d/status", r->tid);
	bool asleep = status && !strstr(status, "\nState:\tR");

	free(status);
	return asleep;
}

static bool is_starved(const struct reader *r, struct observation *seen, double fill)
{
	enum reader_activity activity = r->activity;
	const struct request *request = r->shared->request;
	bool is_asked = request->stop || request->serial != r->acked;
	uint32_t steps = r->steps;

	if (steps != seen->steps || activity == READER_WAITING ||
	    (activity == READER_POLLING && fill < OVERDUE_FILL && !is_asked))
		*seen = (struct observation){ steps, 0 };
	else if (has_run(r, seen) || (++seen->periods >= PATIENT_PERIODS && is_asleep(r)))
		seen->periods = 0;
	return seen->periods >= PATIENT_PERIODS ||
	       (r->shared->priority && activity == READER_POLLING && fill >= OVERDUE_FILL);
}

/* Returns the share in use of the reader's fullest ring. */
static double look_after(struct reader *r, struct observation *seen, bool is_punctual, bool wake)
{
	uint64_t now = record_clock_now(r->shared->clock);
	bool is_parked = false;
	double fill = 0;

	/* A starved reader may hold the lock, and must be moved all the same. */
	if (!pthread_mutex_trylock(&r->lock)) {
		array_for_each (cpu, &r->cpus)
			fill = MAX(fill, cpu_events_fill(cpu));
		is_parked = r->is_parked;
		if (is_parked && !fill && now > WATERMARK_SLACK_NS)
			atomic_store_explicit(&r->watermark, now - WATERMARK_SLACK_NS,
					      memory_order_release);
		pthread_mutex_unlock(&r->lock);
	}
	if (is_parked && (fill || wake))
		reader_wake(r);
	if (is_starved(r, seen, fill) && is_punctual) {
		displace(r);
		seen->periods = 0;
	}
	return fill;
}

static void *watcher_main(void *arg)
{
	struct watcher *w = arg;
	const struct reader_shared *shared = w->readers->shared;
	struct observation *seen = xcalloc(w->count, sizeof(*seen));
	uint64_t last = clock_ns(CLOCK_MONOTONIC);
	int64_t devices = 0;

	pthread_setname_np(pthread_self(), "umrec-watch");
	priority_raise_fair(shared->priority);
	for (int busy_periods = BUSY_PERIODS;; busy_periods -= busy_periods > 0) {
		int period_ms = busy_periods ? BUSY_PERIOD_MS : IDLE_PERIOD_MS;
		bool stops = poll(&(struct pollfd){ w->stop_fd, POLLIN, 0 }, 1, period_ms) > 0;
		uint64_t now = clock_ns(CLOCK_MONOTONIC);
		/* After the whole recorder was stopped, a full ring says nothing about its reader.
		 */
		bool is_punctual = now - last < 3 * NS_PER_MS * period_ms, wake = false;

		if (stops)
			break;
		if (shared->setup->target->cpu_wide &&
		    now / (IDLE_PERIOD_MS * NS_PER_MS) != last / (IDLE_PERIOD_MS * NS_PER_MS)) {
			int64_t before = devices;

			devices = file_read_number(0, DEVICE_EVENTS);
			wake = devices != before;
		}
		for (size_t i = 0; i < w->count; i++) {
			if (reader_state(&w->readers[i]) != READER_DONE &&
			    look_after(&w->readers[i], &seen[i], is_punctual, wake) >= BUSY_FILL)
				busy_periods = BUSY_PERIODS;
		}
		last = now;
	}
	free(seen);
	return NULL;
}

int watcher_start(struct watcher *w, struct reader *readers, size_t count, struct error *err)
{
	int rc;

	*w = (struct watcher){ readers, count, .stop_fd = eventfd(0, EFD_CLOEXEC) };
	rc = w->stop_fd < 0 ? errno : pthread_create(&w->thread, NULL, watcher_main, w);
	if (!rc)
		return 0;
	w->readers = NULL;
	return fail(err, "cannot start a thread: %s. Raise `ulimit -u` or `ulimit -n`.",
		    strerror(rc));
}

void watcher_join(struct watcher *w)
{
	if (!w->readers)
		return;
	for (size_t i = 0; i < w->count; i++) {
		while (reader_state(&w->readers[i]) != READER_DONE)
			usleep(1000);
	}
	eventfd_write(w->stop_fd, 1);
	pthread_join(w->thread, NULL);
	close(w->stop_fd);
}
