#include "client/core/link.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ringbuf/handover.h"

/* After a write to the socket has timed out, records are dropped for so long. */
#define RETRY_NS 4000000000ULL

enum {
	LINK_NEW,
	LINK_CONNECTING,
	LINK_READY,
};

/* This one serves until the wiped page exists, and for good where madvise() is not safe. */
static struct link_process unwiped;

struct link link_state = { .process = &unwiped, .clock = CLOCK_MONOTONIC_RAW };
THREAD_LOCAL struct link_thread link_thread;

/* A child keeps these, though the program may have cleared its environment by then. */
static struct handover_address address;
static uint32_t epochs;
static atomic_bool is_off, has_said_hello;
static bool has_stale_tid; /* The process began with a fork that the C library did not see. */

static _Atomic uint64_t socket_drops, first_socket_drop, retry_at;

static THREAD_LOCAL bool connecting;
static THREAD_LOCAL uint32_t forking_tid; /* It is set from before a fork until after it. */
static THREAD_LOCAL uint64_t clock_skew_at_fork;

/* The C library keeps each thread's id, and gives it away as part of the id of its CPU clock. */
static uint32_t own_tid(void)
{
	clockid_t clock = 0;

	if (has_stale_tid || pthread_getcpuclockid(pthread_self(), &clock))
		return syscall(SYS_gettid);
	return ~clock >> 3;
}

/* The result changes only with the time namespace, or when somebody sets the date. */
static uint64_t clock_skew(void)
{
	uint64_t real, monotonic;

	do {
		real = process_clock_ns(CLOCK_REALTIME_COARSE);
		monotonic = process_clock_ns(CLOCK_MONOTONIC_COARSE);
	} while (real != process_clock_ns(CLOCK_REALTIME_COARSE));
	return monotonic - real;
}

static void before_fork(void)
{
	forking_tid = own_tid();
	clock_skew_at_fork = clock_skew();
}

static void in_parent(void)
{
	forking_tid = 0;
}

/* A handler that the program registered earlier may allocate, so join() can come here first. */
static void in_child(void)
{
	if (!forking_tid)
		return;
	forking_tid = 0;
	has_stale_tid = false;
	*link_state.process = (struct link_process){ .pid = (int)own_tid() };
	link_state.has_other_pids |= link_state.process->pid == 1;
	if (link_state.clock == CLOCK_MONOTONIC_RAW || link_state.clock == CLOCK_MONOTONIC)
		link_state.clock_offset += (int64_t)(clock_skew() - clock_skew_at_fork);
}

/* This is what glibc's pthread_atfork() calls. musl has only that function itself. */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
		      void *library) __attribute__((weak));

static __attribute__((constructor(101))) void watch_forks(void)
{
	__typeof__(&__register_atfork) add = __register_atfork;

	if (!add)
		add = (__typeof__(add))dlsym(RTLD_DEFAULT, "pthread_atfork");
	if (add)
		add(before_fork, in_parent, in_child, NULL);
}

static struct handover_hello hello_with(enum handover_content content)
{
	return (struct handover_hello){ .source = link_source,
					.pid = link_state.process->pid,
					.is_repeat = atomic_exchange(&has_said_hello, true),
					.content = content };
}

static bool write_record(const struct client_record *record)
{
	uint64_t message[HANDOVER_HELLO_WORDS + CLIENT_MAX_WORDS];

	if (record)
		client_wire_put(record, message + HANDOVER_HELLO_WORDS);
	switch (handover_write(&address, hello_with(HANDOVER_RECORD), message,
			       record ? client_wire_words(record) : 0)) {
	case 0:
		return true;
	case -EAGAIN:
		retry_at = link_now() + RETRY_NS;
		return false;
	default:
		link_disconnect();
		return false;
	}
}

static __attribute__((noinline)) void send_to_socket(const struct client_record *record)
{
	uint64_t now = link_now(), dropped = now < retry_at ? 0 : atomic_exchange(&socket_drops, 0);
	struct client_record note = { .type = CLIENT_NOTE,
				      .value_count = VALUE_COUNT(struct note_values),
				      .time = now,
				      .note = { NOTE_DROPPED, dropped, now - first_socket_drop } };
	int saved = errno;

	if (dropped && write_record(&note))
		dropped = 0;
	if ((now < retry_at || !write_record(record)) &&
	    !atomic_fetch_add(&socket_drops, dropped + 1) && !dropped)
		first_socket_drop = now;
	errno = saved;
}

/* A parent's ring stays mapped: a fork from a signal handler may have been in mid-record. */
static bool open_ring_or_socket(int pid)
{
	int fd = link_is_sandboxed() ? -1 : client_ring_create(&link_state.ring, pid), rc;

	if (fd < 0) {
		link_state.ring.shared = NULL;
		socket_drops = 0;
		return write_record(NULL);
	}
	rc = handover_send(&address, hello_with(HANDOVER_RING), NULL, fd);
	syscall(SYS_close, fd);
	if (rc)
		client_ring_destroy(&link_state.ring);
	return !rc;
}

/* The recorder learns a pid in another namespace only from a message of that process. */
static bool needs_own_link(int pid)
{
	return link_state.has_other_pids || pid == 1 || !link_state.ring.shared;
}

static bool open_link(int pid)
{
	if (needs_own_link(pid))
		return open_ring_or_socket(pid);
	client_ring_join(&link_state.ring, pid);
	return true;
}

static bool may_have_new_filter(void)
{
	int64_t filters = process_seccomp_filters("/proc/self/status");

	if (filters >= 0 || address.seccomp_filters == HANDOVER_TRUSTS_FILTERS)
		return filters > (int64_t)address.seccomp_filters;
	return !handover_ask_if_unfiltered(&address, link_now() ^ (uintptr_t)&filters << 16);
}

/* Returns whether the process is being recorded. */
static bool look_around(void)
{
	struct link_process *page = MAP_FAILED;

	if (!handover_find(&address))
		return false;
	link_state.clock = (clockid_t)address.clock;
	link_state.clock_offset =
		process_time_offset(link_state.clock) - (int64_t)address.time_offset;
	link_state.ring.is_sandboxed |= may_have_new_filter();
	if (!link_is_sandboxed()) {
		link_state.has_other_pids |= process_pid_namespace() != address.pid_namespace;
		page = (struct link_process *)syscall(
			SYS_mmap, NULL, sizeof(*page), PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0L);
	}
	/* A sandboxed process may not ask for its pid. The loader runs on the first thread. */
	unwiped.pid = link_is_sandboxed() ? (int)own_tid() : (int)syscall(SYS_getpid);
	if (page != MAP_FAILED && !madvise(page, sizeof(*page), MADV_WIPEONFORK)) {
		*page = (struct link_process){ .state = LINK_CONNECTING, .pid = unwiped.pid };
		link_state.process = page;
	}
	return true;
}

/* If a filter kills a child in between, the count that it leaves tells the recorder. */
static void note_risk(struct client_shared *parents, int change)
{
	if (parents)
		parents->connecting += change;
}

static void join_process(void)
{
	bool is_recorded = epochs || look_around();
	struct link_process *p = link_state.process;
	struct client_shared *parents =
		!p->pid || needs_own_link(p->pid) ? link_state.ring.shared : NULL;

	note_risk(parents, 1);
	if (is_recorded && !p->pid) {
		has_stale_tid = true;
		p->pid = (int)syscall(SYS_getpid);
	}
	if (is_recorded && open_link(p->pid))
		p->epoch = ++epochs;
	else
		is_off = true;
	note_risk(parents, -1);
	p->state = LINK_READY;
}

static long ask_pid(void)
{
	struct client_shared *parents = link_state.ring.shared;
	long pid;

	note_risk(parents, 1);
	pid = syscall(SYS_getpid);
	note_risk(parents, -1);
	return pid;
}

/* Such a child shares its parent's memory, so a ring that it made would pass for the parent's. */
static bool is_vfork_child(void)
{
	int pid = link_state.process->pid;

	return link_state.process->state == LINK_NEW && pid && needs_own_link(pid) &&
	       !link_is_sandboxed() && pid != ask_pid();
}

static bool join(void)
{
	int state = LINK_NEW;

	if (forking_tid && forking_tid != own_tid())
		in_child();
	if (is_vfork_child())
		return false;
	if (atomic_compare_exchange_strong(&link_state.process->state, &state, LINK_CONNECTING))
		join_process();
	while (link_state.process->state == LINK_CONNECTING)
		;
	if (!is_off && link_state.ring.shared && client_ring_is_closed(&link_state.ring)) {
		link_disconnect();
		client_ring_abandon(&link_state.ring);
	}
	if (is_off)
		return false;
	link_thread = (struct link_thread){ link_state.process->epoch, own_tid() };
	link_thread.lane.tid = link_thread.tid;
	return true;
}

bool link_connect(void)
{
	int saved;
	bool up;

	/* A sanitizer allocates before the C library has its environment. */
	if (is_off || connecting || (!environ && !epochs))
		return false;
	saved = errno;
	connecting = true;
	up = join();
	connecting = false;
	errno = saved;
	return up;
}

void link_disconnect(void)
{
	is_off = true;
	link_state.process->epoch = 0;
}

uint64_t link_offset_from_raw(void)
{
	if (link_state.clock == CLOCK_MONOTONIC_RAW)
		return -(uint64_t)link_state.clock_offset;
	return link_now() - process_clock_ns(CLOCK_MONOTONIC_RAW);
}

void link_send(const struct client_record *record)
{
	size_t words = client_wire_words(record);
	uint64_t *room;

	if (!link_state.ring.shared) {
		send_to_socket(record);
	} else if ((room = link_reserve(words, record->time))) {
		client_wire_put(record, room);
		link_commit(words);
	}
}

void link_send_text(struct client_record *record, const char *text)
{
	char cut[CLIENT_MAX_TEXT];
	size_t len = text ? strnlen(text, sizeof(cut) - 1) : 0;

	memcpy(cut, text ? text : "", len);
	cut[len] = '\0';
	record->text = cut;
	record->text_bytes = len ? len + 1 : 0;
	link_send(record);
	record->text = NULL;
}

void link_note(enum note_kind kind, uint64_t number, const char *text)
{
	link_send_text(&(struct client_record){ .type = CLIENT_NOTE,
						.value_count = VALUE_COUNT(struct note_values),
						.tid = link_thread.tid,
						.time = link_now(),
						.note = { kind, number } },
		       text);
}
