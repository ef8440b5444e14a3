#include "record/clients/sources/lines.h"

#include <unistd.h>

#include "base/units.h"
#include "record/clients/sources/allowance.h"
#include "record/clients/sources/line_parser.h"
#include "record/clients/sources/ring.h"
#include "record/clients/sources/writers.h"

#define TURN_MESSAGES 256
#define BACKLOG_MESSAGES 65536

struct lines_source {
	struct source source; /* It gets an account with its first line. */
	struct sources *sources;
	struct sockets *sockets;
	struct writers writers; /* These processes have no ring. */
	struct message *message;
};

void lines_take(struct source *s, char *line, enum marker_scope scope, struct client_record record)
{
	enum line_result result = line_parse(line, scope, &record);

	if (result == LINE_LOST) {
		record.type = CLIENT_NOTE;
		record.note = (struct note_values){ NOTE_DROPPED, 1 };
		account_note_problem(
			s->account, 0,
			"a program could not load libumrec-markers.so (is it static?), so "
			"its tracks and named objects were dropped. Link it dynamically.");
	}
	if (result != LINE_EMPTY)
		accounts_take(s->accounts, s->account, &record);
}

static void take_lines(struct source *s, struct message *m)
{
	struct clock_pair now = record_clock_pair(s->accounts->clock);
	struct client_record record = { .pid = m->pid, .tid = m->pid, .time = now.time };

	if (!s->account)
		s->account = accounts_add(s->accounts, SOURCE_LINES, 0);
	if (m->realtime_ns && m->realtime_ns <= now.realtime_ns)
		record.time -= now.realtime_ns - m->realtime_ns;
	s->account->stored.invalid += m->cut;
	for (char *rest = m->text; rest;)
		lines_take(s, strsep(&rest, "\n"), m->has_hello ? SCOPE_RECORDING : SCOPE_PROCESS,
			   record);
}

/*
 * A sender gives up after a second, and reports its drops with its next record. If none follows,
 * its account says that it was cut short.
 */
static void take_record(struct lines_source *s, const struct message *m)
{
	struct writer *w =
		writers_get(&s->writers, (uint64_t)m->hello.source << 32 | m->pid, m->hello.source,
			    (struct thread_ids){ m->pid, m->hello.pid });

	if (!w->account->stored.records)
		account_note_problem(
			w->account, 0,
			"a process could not make a ring, so it sent its records by system calls, "
			"which is slower. Check its `ulimit -n` and `ulimit -f`. If it has a "
			"seccomp filter that allows memfd_create and sendmsg, set "
			"UMREC_TRUST_SECCOMP=1.");
	if (m->hello.source != SOURCE_CUDA)
		w->account->stored.buffering = clock_ns(CLOCK_REALTIME) > m->realtime_ns + NS_PER_S;
	writer_take(&s->writers, w, m->words, m->len / sizeof(*m->words));
}

static void answer(const struct sockets *sockets, const struct message *m)
{
	uint32_t threads;
	struct handover_answer a = { m->words[0],
				     !allowance_has_new_filter(
					     m->pid, sockets->address.seccomp_filters, &threads) };

	send(sockets->fds[SOCKET_INHERITED], &a, sizeof(a), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void take_message(struct lines_source *s, struct message *m)
{
	struct accounts *accounts = s->source.accounts;

	/* umrec.h sends this when it falls back to lines of text. */
	if (!m->has_hello && !m->len && !m->cut) {
		accounts->totals.programs[SOURCE_MARKERS]++;
		return;
	}
	if (!m->has_hello || m->hello.content == HANDOVER_TEXT) {
		take_lines(&s->source, m);
		return;
	}
	if (m->hello.content == HANDOVER_QUESTION) {
		answer(s->sockets, m);
		return;
	}
	if (!m->hello.source || m->hello.source >= SOURCE_COUNT)
		return;
	accounts->totals.programs[m->hello.source] += !m->hello.is_repeat;
	if (m->hello.content == HANDOVER_RING)
		ring_source_add(s->sources, accounts, &s->sockets->address, m);
	else if (m->len)
		take_record(s, m);
}

/* Returns whether more may wait. */
static bool take_messages(struct lines_source *s, enum socket_id id, size_t left)
{
	for (int rc; left && (rc = sockets_receive(s->sockets, id, s->message)); left--) {
		accounts_tick(s->source.accounts);
		if (rc > 0)
			take_message(s, s->message);
		if (s->message->ring_fd >= 0)
			close(s->message->ring_fd);
	}
	return !left;
}

static enum drain_result drain(struct source *source, bool all)
{
	struct lines_source *s = (struct lines_source *)source;
	bool any_ended = writers_sweep(&s->writers), is_behind = false;

	for (int id = 0; id < SOCKET_COUNT; id++)
		is_behind |= take_messages(s, id, all ? BACKLOG_MESSAGES : TURN_MESSAGES);
	if (any_ended && !is_behind)
		writers_remove_ended(&s->writers);
	return is_behind ? DRAIN_BEHIND : DRAIN_IDLE;
}

static void close_lines(struct source *source)
{
	struct lines_source *s = (struct lines_source *)source;

	while (sockets_take_unfinished(s->sockets, s->message))
		take_lines(source, s->message);
	writers_free(&s->writers);
	pages_free(s->message, sizeof(*s->message));
}

void lines_source_add(struct sources *sources, struct accounts *accounts, struct sockets *sockets)
{
	struct lines_source *s = xcalloc(1, sizeof(*s));

	*s = (struct lines_source){ { drain, close_lines, accounts },
				    sources,
				    sockets,
				    { accounts },
				    pages_alloc(sizeof(*s->message)) };
	*array_push(sources) = &s->source;
}
