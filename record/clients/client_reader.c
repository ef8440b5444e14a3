#include "record/clients/client_reader.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/units.h"
#include "record/clients/sources/lines.h"
#include "record/target/thread_ids.h"
#include "ringbuf/client_ring.h"

/* Clients make no system call to wake us. A ring holds many times what the longest pause brings. */
#define SHORTEST_PAUSE_MS 1
#define LONGEST_PAUSE_MS 16
#define CHECKPOINT_NS (500 * NS_PER_MS)

/* A record is dated when its call begins, and published when that ends. */
#define WATERMARK_SLACK_NS (100 * NS_PER_MS)

/* One turn, after which the others get theirs. */
#define TURN_WORDS (128 * KIB)
#define TURN_MESSAGES 256
#define LAST_TURN_MESSAGES 65536

#define MAX_CLIENTS 4096

struct client {
	struct account *account;
	struct thread_ids ids;
	struct client_ring_reader tap;
};

static void take_words(struct accounts *d, struct client *c, const uint64_t *words, size_t len)
{
	struct client_record r;

	r.pid = c->ids.pid;
	for (size_t taken; len; words += taken, len -= taken) {
		taken = client_wire_parse(words, len, &r);
		if (!taken) {
			c->account->stored.invalid++;
			c->account->changed = true;
			return;
		}
		r.tid = thread_ids_translate(&c->ids, r.tid);
		r.time += d->clock->offset;
		accounts_take(d, c->account, &r);
	}
}

/* Returns the words taken. It stops at the first block past @most. */
static size_t drain(struct accounts *d, struct client *c, size_t most)
{
	uint64_t words[CLIENT_BLOCK_WORDS], first, last, dropped;
	size_t taken = 0;

	for (uint32_t left = client_ring_reader_round(&c->tap); left && taken < most; left--) {
		int len = client_ring_reader_read(&c->tap, words);

		c->account->stored.invalid += len < 0;
		c->account->changed |= len < 0;
		if (len <= 0)
			continue;
		accounts_tick(d);
		take_words(d, c, words, len);
		taken += len;
	}
	dropped = client_ring_reader_drops(&c->tap, &first, &last);
	if (dropped)
		accounts_note_gap(d, c->account, dropped, first + d->clock->offset,
				  last + d->clock->offset);
	return taken;
}

static void dismiss(struct client_reader *r, size_t index)
{
	struct client *c = r->clients.items[index];

	client_ring_reader_shut(&c->tap);
	drain(&r->accounts, c, SIZE_MAX);
	r->accounts.totals.ring_bytes += client_ring_reader_used_bytes(&c->tap);
	client_ring_reader_close(&c->tap);
	c->account->closed = true;
	map_free(&c->ids.known);
	free(c);
	r->clients.items[index] = r->clients.items[--r->clients.len];
}

static void refuse(struct account *account, const char *why)
{
	account->stored.invalid++;
	account->closed = true;
	accounts_note_problem(account, 0, why);
}

static void admit(struct client_reader *r, const struct message *m)
{
	struct account *account = accounts_add(&r->accounts, m->hello.source, m->pid);
	struct client *c = xcalloc(1, sizeof(*c));

	r->accounts.totals.hooked_programs += m->hello.source == SOURCE_ALLOC && !m->hello.forked;
	if (m->ring_fd < 0) {
		refuse(account,
		       "a process could not hand over its ring, and went unrecorded. Check "
		       "its limits on memory, descriptors and file size.");
	} else if (client_ring_reader_open(&c->tap, m->ring_fd)) {
		refuse(account, "a process handed over a ring that could not be mapped safely, and "
				"went unrecorded.");
	} else if (r->clients.len >= MAX_CLIENTS) {
		client_ring_reader_shut(&c->tap);
		client_ring_reader_close(&c->tap);
		refuse(account, "more than 4,096 processes had rings at once, and the later ones "
				"went unrecorded.");
	} else {
		c->account = account;
		c->ids = (struct thread_ids){ m->pid, m->hello.pid };
		*array_push(&r->clients) = c;
		return;
	}
	free(c);
}

static void take_line(struct client_reader *r, struct account *account, char *line,
		      enum marker_scope scope, struct client_record record)
{
	enum line_result result = line_parse(line, scope, &record);

	if (result == LINE_LOST) {
		record.type = CLIENT_NOTE;
		record.note = (struct note_values){ NOTE_DROPPED, 1 };
		accounts_note_problem(
			account, 0,
			"a program could not load libumrec-markers.so (is it static?), so "
			"its tracks and named objects were dropped. Link it dynamically.");
	}
	if (result != LINE_EMPTY)
		accounts_take(&r->accounts, account, &record);
}

static void take_lines(struct client_reader *r, struct message *m)
{
	struct clock_pair now = record_clock_pair(r->accounts.clock);
	struct client_record record = { .pid = m->pid, .tid = m->pid, .time = now.time };

	if (!r->lines)
		r->lines = accounts_add(&r->accounts, SOURCE_LINES, 0);
	if (m->realtime_ns && m->realtime_ns <= now.realtime_ns)
		record.time -= now.realtime_ns - m->realtime_ns;
	r->lines->stored.invalid += m->cut;
	for (char *rest = m->text; rest;)
		take_line(r, r->lines, strsep(&rest, "\n"),
			  m->has_hello ? SCOPE_RECORDING : SCOPE_PROCESS, record);
}

static bool has_ring(uint32_t source)
{
	return source == SOURCE_ALLOC || source == SOURCE_MARKERS || source == SOURCE_CUDA ||
	       source == SOURCE_GPU_COUNTERS;
}

/* Returns whether more may wait. */
static bool serve_sockets(struct client_reader *r, enum socket_id id, size_t most)
{
	struct message m;
	int rc;

	for (; most && (rc = sockets_receive(r->sockets, id, &m)); most--) {
		accounts_tick(&r->accounts);
		if (rc > 0 && m.has_hello && has_ring(m.hello.source))
			admit(r, &m);
		else if (rc > 0)
			take_lines(r, &m);
		if (m.ring_fd >= 0)
			close(m.ring_fd);
	}
	return !most;
}

/* A thread that has ended is taken for a process's first; readers of the file know better. */
static uint32_t process_of(struct client_reader *r, uint32_t tid)
{
	if (!map_get(&r->processes, tid)) {
		char *status = file_read_text("/proc/%u/status", tid);

		map_put(&r->processes, tid, file_field(status, "Tgid", tid));
		free(status);
	}
	return map_get(&r->processes, tid);
}

static bool serve_trace_marker(struct client_reader *r, size_t most)
{
	struct clock_pair now = record_clock_pair(r->accounts.clock);
	uint64_t from_raw =
		r->accounts.clock->id == CLOCK_MONOTONIC_RAW ? 0 : now.time - now.monotonic_raw_ns;
	struct traced_line line;

	for (; most && trace_marker_next(&r->sockets->trace_marker, &line); most--) {
		if (line.text)
			take_line(r, r->traced, line.text, SCOPE_THREAD,
				  (struct client_record){ .pid = process_of(r, line.tid),
							  .tid = line.tid,
							  .time = line.raw_time + from_raw });
		else
			accounts_take(
				&r->accounts, r->traced,
				&(struct client_record){ .type = CLIENT_NOTE,
							 .time = now.time,
							 .note = { NOTE_DROPPED, line.lost } });
	}
	return !most;
}

/* Returns how long to sleep. */
static int take_turns(struct client_reader *r, int last_pause_ms)
{
	bool behind = r->traced && serve_trace_marker(r, 16 * TURN_MESSAGES), busy = false;

	for (int id = 0; id < SOCKET_COUNT; id++)
		behind |= serve_sockets(r, id, TURN_MESSAGES);
	for (size_t i = r->clients.len; i--;) {
		struct client *c = r->clients.items[i];
		size_t taken = drain(&r->accounts, c, TURN_WORDS);

		behind |= taken >= TURN_WORDS;
		busy |= taken > 0;
		if (!taken && c->ids.pid && kill((int)c->ids.pid, 0) && errno == ESRCH)
			dismiss(r, i);
	}
	if (behind)
		return 0;
	return busy || !last_pause_ms ? SHORTEST_PAUSE_MS
				      : MIN(2 * last_pause_ms, LONGEST_PAUSE_MS);
}

static void take_backlog(struct client_reader *r)
{
	for (int id = 0; id < SOCKET_COUNT; id++)
		serve_sockets(r, id, LAST_TURN_MESSAGES);
	if (r->traced)
		serve_trace_marker(r, 16 * LAST_TURN_MESSAGES);
	array_for_each (c, &r->clients)
		drain(&r->accounts, *c, SIZE_MAX);
}

static void report_hits(struct client_reader *r)
{
	r->reported_hits = r->accounts.hits;
	r->accounts.hits = (struct hit_set){ .limit = r->accounts.hits.limit };
}

static void acknowledge(struct client_reader *r)
{
	uint32_t serial = r->request->serial;

	if (serial == r->acked)
		return;
	if (r->request->output != sink_output(r->accounts.sink)) {
		take_backlog(r);
		accounts_redirect(&r->accounts, r->request->output);
		report_hits(r);
	}
	r->acked = serial;
	eventfd_write(r->notify_fd, 1);
}

static void finish(struct client_reader *r)
{
	take_backlog(r);
	while (r->clients.len)
		dismiss(r, 0);
	array_for_each (account, &r->accounts.accounts)
		(*account)->closed = true;
	accounts_checkpoint(&r->accounts);
	report_hits(r);
	while (!sink_is_idle(r->accounts.sink))
		sink_wait(r->accounts.sink);
	array_free(&r->clients);
	map_free(&r->processes);
}

void *client_reader_main(void *reader)
{
	struct client_reader *r = reader;
	struct pollfd fds[] = { { r->stop_fd, POLLIN, 0 },
				{ r->sockets->fds[SOCKET_INHERITED], POLLIN, 0 },
				{ r->sockets->fds[SOCKET_NAMED], POLLIN, 0 } };
	uint64_t checkpointed = clock_ns(CLOCK_MONOTONIC), drained_at = 0;
	int pause_ms = 0;

	pthread_setname_np(pthread_self(), "umrec-clients");
	accounts_open(&r->accounts);
	if (!r->accounts.index && r->sockets->trace_marker.path)
		r->traced = accounts_add(&r->accounts, SOURCE_TRACE_MARKER, 0);
	while (poll(fds, ARRAY_LEN(fds), pause_ms) < 0 || !r->request->stop) {
		uint64_t began = record_clock_now(r->accounts.clock);

		accounts_tick(&r->accounts);
		pause_ms = take_turns(r, pause_ms);
		drained_at = pause_ms ? began : drained_at;
		acknowledge(r);
		sink_advance(r->accounts.sink);
		if (clock_ns(CLOCK_MONOTONIC) - checkpointed < CHECKPOINT_NS)
			continue;
		accounts_checkpoint(&r->accounts);
		r->watermark = drained_at - MIN(drained_at, WATERMARK_SLACK_NS);
		map_free(&r->processes);
		checkpointed = clock_ns(CLOCK_MONOTONIC);
	}
	finish(r);
	atomic_store(&r->done, true);
	eventfd_write(r->notify_fd, 1);
	return NULL;
}
