#include "record/clients/sources/lines.h"

#include <unistd.h>

#include "record/clients/sources/line_parser.h"
#include "record/clients/sources/ring.h"

#define TURN_MESSAGES 256
#define BACKLOG_MESSAGES 65536

struct lines_source {
	struct source source; /* It gets an account with its first line. */
	struct sources *sources;
	const struct sockets *sockets;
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

static bool has_ring(uint32_t source)
{
	return source == SOURCE_ALLOC || source == SOURCE_MARKERS || source == SOURCE_CUDA ||
	       source == SOURCE_GPU_COUNTERS;
}

static enum drain_result drain(struct source *source, bool all)
{
	struct lines_source *s = (struct lines_source *)source;
	enum drain_result result = DRAIN_IDLE;
	struct message m;

	for (int id = 0, rc; id < SOCKET_COUNT; id++) {
		size_t left = all ? BACKLOG_MESSAGES : TURN_MESSAGES;

		for (; left && (rc = sockets_receive(s->sockets, id, &m)); left--) {
			accounts_tick(source->accounts);
			if (rc > 0 && m.has_hello && has_ring(m.hello.source))
				ring_source_add(s->sources, source->accounts, &m);
			else if (rc > 0)
				take_lines(source, &m);
			if (m.ring_fd >= 0)
				close(m.ring_fd);
		}
		result = left ? result : DRAIN_BEHIND;
	}
	return result;
}

void lines_source_add(struct sources *sources, struct accounts *accounts,
		      const struct sockets *sockets)
{
	struct lines_source *s = xcalloc(1, sizeof(*s));

	*s = (struct lines_source){ { drain, NULL, accounts }, sources, sockets };
	*array_push(sources) = &s->source;
}
