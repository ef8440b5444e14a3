#include "client/core/link.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ringbuf/handover.h"

static struct link before_first_use, outside_recording = { .state = LINK_OFF };

struct link *_Atomic link_current = &before_first_use;
clockid_t link_clock = CLOCK_MONOTONIC_RAW;
THREAD_LOCAL struct link_thread link_thread;

/* A child keeps these, though the program may have cleared its environment by then. */
static struct handover_address address;
static pthread_key_t ending_key;
static bool has_connected, has_key;

static THREAD_LOCAL bool connecting;

/* The C library still frees memory after this, so from here on each record gives its block up. */
static void end_thread(void *unused)
{
	(void)unused;
	link_thread.ending = true;
	if (link_current->state == LINK_READY && link_thread.ring == link_current->ring.shared)
		client_ring_leave(&link_current->ring, &link_thread.lane);
}

static void note_fork(void)
{
	if (link_current != &before_first_use)
		link_current->pid = (int)syscall(SYS_getpid);
}

static __attribute__((constructor)) void watch_forks(void)
{
	pthread_atfork(NULL, NULL, note_fork);
}

static struct link *make_link(void)
{
	struct link *expected = &before_first_use, *l = &outside_recording;
	struct handover_address found;
	long page = -1;

	if (handover_find(&found))
		page = syscall(SYS_mmap, 0, sizeof(*l), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (page != -1 && !madvise((void *)page, sizeof(*l), MADV_WIPEONFORK))
		l = (struct link *)page;
	return atomic_compare_exchange_strong(&link_current, &expected, l) ? l : expected;
}

/* A parent's ring stays mapped: a fork from a signal handler may have been in mid-record. */
static bool open_ring(struct link *l)
{
	struct handover_hello hello = { .source = link_source, .forked = has_connected };
	int fd = has_connected || handover_find(&address)
			 ? client_ring_create(&l->ring, CLIENT_MAX_BLOCKS)
			 : -1;
	bool sent;

	/* Without a ring, the hello still tells the recorder that something is missing. */
	sent = address.secret && !handover_send(&address, hello, NULL, fd) && fd >= 0;
	if (fd >= 0)
		syscall(SYS_close, fd);
	if (!sent)
		client_ring_destroy(&l->ring);
	link_clock = (clockid_t)address.clock;
	has_key = has_key || !pthread_key_create(&ending_key, end_thread);
	has_connected = true;
	return sent;
}

static bool join(void)
{
	struct link *l = link_current == &before_first_use ? make_link() : link_current;
	enum link_state state = LINK_NEW;
	int pid = (int)syscall(SYS_getpid);

	if (l->pid && l->pid != pid)
		return false;
	l->pid = pid;
	if (atomic_compare_exchange_strong(&l->state, &state, LINK_CONNECTING))
		l->state = open_ring(l) ? LINK_READY : LINK_OFF;
	while (l->state == LINK_CONNECTING)
		syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = 50000 }, NULL);
	if (l->state != LINK_READY)
		return false;
	link_thread = (struct link_thread){ .ring = l->ring.shared,
					    .tid = syscall(SYS_gettid),
					    .ending = link_thread.ending };
	if (has_key)
		pthread_setspecific(ending_key, &link_thread);
	return !client_ring_is_closed(&l->ring);
}

bool link_connect(void)
{
	int saved;
	bool up;

	/* A sanitizer allocates before the C library has its environment. */
	if (link_current->state == LINK_OFF || connecting ||
	    (!environ && link_current == &before_first_use))
		return false;
	saved = errno;
	connecting = true;
	up = join();
	connecting = false;
	errno = saved;
	return up;
}

uint64_t link_offset_from_raw(void)
{
	struct timespec raw;

	if (link_clock == CLOCK_MONOTONIC_RAW)
		return 0;
	clock_gettime(CLOCK_MONOTONIC_RAW, &raw);
	return link_now() - (raw.tv_sec * 1000000000ULL + raw.tv_nsec);
}

void link_send(const struct client_record *record)
{
	size_t words = client_wire_words(record);
	uint64_t *room = link_reserve(words, record->time);

	if (!room)
		return;
	client_wire_put(record, room);
	link_commit(words);
}

void link_send_text(struct client_record *record, const char *text)
{
	char cut[CLIENT_MAX_TEXT];
	size_t len = text ? strnlen(text, sizeof(cut) - 1) : 0;

	*(char *)mempcpy(cut, text ? text : "", len) = '\0';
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
