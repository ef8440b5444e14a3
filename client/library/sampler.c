#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/units.h"
#include "client/library/event_fds.h"
#include "client/library/objects.h"
#include "client/library/quiet.h"
#include "events/memory.h"

#define LISTEN_MS 10

/* Large enough for any sample that is asked for, and for LOST and THROTTLE. */
#define SCRATCH_WORDS 32

/* The first version's, which every later one must go on taking. */
#define LEAST_OPTIONS_BYTES (offsetof(struct umrec_options, ring_bytes) + sizeof(uint64_t))

struct umrec_sampler {
	struct event_fds events;
	struct watcher watcher;
	pid_t pid;
	int stop_fd; /* wakes whoever waits */
	pthread_mutex_t draining;
	_Atomic uint64_t samples, throttled;

	atomic_bool listens, stopped;
	pthread_t listener;
	umrec_sample_fn *take;
	void *context;
};

static __thread struct error last_error;

const char *umrec_error(void)
{
	return last_error.text;
}

static int refuse(int code, const char *why)
{
	error_format(&last_error, false, "%s", why);
	return code;
}

/* A caller that was built against a later header is served unless it uses what that added. */
static int take_options(struct umrec_options *out, const struct umrec_options *given)
{
	if (!given)
		return 0;
	if (given->size < LEAST_OPTIONS_BYTES)
		return refuse(-EINVAL, "the options have no size. Set it to their sizeof.");
	for (size_t i = sizeof(*out); i < given->size; i++) {
		if (((const char *)given)[i])
			return refuse(-E2BIG,
				      "the options are newer than this libumrec. Upgrade it.");
	}
	memcpy(out, given, MIN(given->size, sizeof(*out)));
	if (out->source > UMREC_MEMORY || out->period > INT64_MAX)
		return refuse(-EINVAL, "the source must be UMREC_FAULTS or UMREC_MEMORY, and the "
				       "period below 2^63.");
	return 0;
}

int umrec_open(struct umrec_sampler **sampler, const struct umrec_options *options)
{
	struct umrec_sampler *s;
	int rc;

	if (!sampler)
		return refuse(-EINVAL, "there is nowhere to put the sampler. Pass its address.");
	*sampler = NULL;
	s = calloc(1, sizeof(*s));
	if (!s)
		return refuse(-ENOMEM, "out of memory.");
	s->pid = getpid();
	pthread_mutex_init(&s->draining, NULL);
	s->events.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	s->stop_fd = eventfd(0, EFD_CLOEXEC);
	rc = s->events.epoll_fd < 0 || s->stop_fd < 0 ||
			     epoll_ctl(s->events.epoll_fd, EPOLL_CTL_ADD, s->stop_fd,
				       &(struct epoll_event){ .events = EPOLLIN })
		     ? refuse(-errno, "out of descriptors. Raise `ulimit -n`.")
		     : take_options(&s->events.options, options);
	if (!rc)
		rc = quietly(event_fds_open, &s->events, &last_error);
	if (rc) {
		umrec_close(s);
		return rc;
	}
	objects_watch(&s->watcher);
	event_fds_switch(&s->events, true);
	*sampler = s;
	return 0;
}

static bool is_usable(const struct umrec_sampler *s)
{
	return s && s->pid == getpid();
}

/* False for a record that the caller is not to see. */
static bool decode(struct umrec_sampler *s, const struct perf_event_header *record,
		   struct umrec_sample *out)
{
	const struct umrec_options *o = &s->events.options;
	bool is_fault = o->source == UMREC_FAULTS;
	struct sample in;

	if (record->type == PERF_RECORD_THROTTLE)
		s->throttled++;
	if (record->type != PERF_RECORD_SAMPLE ||
	    (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER ||
	    !sample_parse(&s->events.layout, record, &in))
		return false;
	*out = (struct umrec_sample){ .time = in.time,
				      .ip = in.ip,
				      .address = in.addr,
				      .tid = in.tid,
				      .cpu = in.cpu,
				      .period = is_fault ? MAX(o->period, 1) : in.period,
				      .weight = in.weight,
				      .operation = is_fault ? "fault" : "load" };
	/* Hardware that gives no source samples only loads. */
	if (s->events.layout.type & PERF_SAMPLE_DATA_SRC) {
		out->operation = memory_operation(in.data_src);
		out->level = memory_level(in.data_src);
	}
	return out->operation;
}

/* One pass, so that a callback which faults cannot keep it going. */
static int drain(struct umrec_sampler *s, umrec_sample_fn *take, void *context)
{
	uint64_t scratch[SCRATCH_WORDS], began;
	int count = 0;

	pthread_mutex_lock(&s->draining);
	began = clock_ns(CLOCK_MONOTONIC_RAW);
	array_for_each (r, &s->events.rings) {
		const struct perf_event_header *record;

		perf_ring_refresh(&r->ring);
		while ((record = perf_ring_peek(&r->ring, scratch))) {
			struct umrec_sample sample;
			bool wanted = decode(s, record, &sample);

			perf_ring_consume(&r->ring, record);
			perf_ring_release(&r->ring);
			if (!wanted)
				continue;
			objects_charge(&sample);
			s->samples++;
			count += count < INT32_MAX;
			if (take)
				take(&sample, context);
		}
	}
	objects_advance(&s->watcher, began);
	pthread_mutex_unlock(&s->draining);
	return count;
}

static void wait_for_samples(const struct umrec_sampler *s, int timeout_ms)
{
	struct epoll_event ready[64];

	while (epoll_wait(s->events.epoll_fd, ready, ARRAY_LEN(ready), timeout_ms) ==
	       ARRAY_LEN(ready))
		timeout_ms = 0;
}

int umrec_poll(struct umrec_sampler *s, int timeout_ms, umrec_sample_fn *take, void *context)
{
	int count;

	if (!is_usable(s))
		return -EINVAL;
	wait_for_samples(s, 0);
	count = drain(s, take, context);
	if (count || !timeout_ms || s->stopped)
		return count;
	wait_for_samples(s, timeout_ms);
	return drain(s, take, context);
}

int umrec_fd(const struct umrec_sampler *s)
{
	return is_usable(s) ? s->events.epoll_fd : -EINVAL;
}

static void *listen_until_stopped(void *sampler)
{
	struct umrec_sampler *s = sampler;

	pthread_setname_np(pthread_self(), "umrec-listen");
	while (!s->stopped) {
		wait_for_samples(s, LISTEN_MS);
		drain(s, s->take, s->context);
	}
	drain(s, s->take, s->context);
	return NULL;
}

int umrec_listen(struct umrec_sampler *s, umrec_sample_fn *take, void *context)
{
	sigset_t blocked, old;
	int rc;

	if (!is_usable(s) || s->stopped)
		return -EINVAL;
	if (atomic_exchange(&s->listens, true))
		return -EBUSY;
	s->take = take;
	s->context = context;
	/* The program's signals are not for this thread, but a callback's own faults are. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &old);
	rc = pthread_create(&s->listener, NULL, listen_until_stopped, s);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	s->listens = !rc;
	return -rc;
}

int umrec_stop(struct umrec_sampler *s)
{
	if (!is_usable(s))
		return -EINVAL;
	if (!s->stopped)
		event_fds_switch(&s->events, false);
	s->stopped = true;
	eventfd_write(s->stop_fd, 1);
	if (atomic_exchange(&s->listens, false))
		pthread_join(s->listener, NULL);
	return 0;
}

int umrec_read_ledger(struct umrec_sampler *s, struct umrec_ledger *ledger)
{
	if (!is_usable(s) || !ledger)
		return -EINVAL;
	ledger->samples = s->samples;
	ledger->throttled = s->throttled;
	return event_fds_read(&s->events, ledger);
}

void umrec_close(struct umrec_sampler *s)
{
	if (!s)
		return;
	umrec_stop(s);
	objects_unwatch(&s->watcher);
	event_fds_close(&s->events, is_usable(s));
	if (s->events.epoll_fd >= 0)
		close(s->events.epoll_fd);
	if (s->stop_fd >= 0)
		close(s->stop_fd);
	free(s);
}
