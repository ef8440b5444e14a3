#include "record/clients/sources/ring.h"

#include <errno.h>
#include <signal.h>

#include "record/target/thread_ids.h"
#include "ringbuf/client_ring.h"

#define TURN_WORDS (128 * KIB)
#define MAX_SOURCES 4096

struct ring_source {
	struct source source;
	struct thread_ids ids;
	struct client_ring_reader ring;
};

static void take_words(struct ring_source *s, const uint64_t *words, size_t len)
{
	struct client_record r;

	r.pid = s->ids.pid;
	for (size_t taken; len; words += taken, len -= taken) {
		taken = client_wire_parse(words, len, &r);
		if (!taken) {
			account_note_invalid(s->source.account);
			return;
		}
		r.tid = thread_ids_translate(&s->ids, r.tid);
		r.time += s->source.accounts->clock->offset;
		accounts_take(s->source.accounts, s->source.account, &r);
	}
}

static enum drain_result drain(struct source *source, bool all)
{
	struct ring_source *s = (struct ring_source *)source;
	uint64_t words[CLIENT_BLOCK_WORDS], first, last, dropped;
	uint64_t offset = source->accounts->clock->offset;
	size_t taken = 0;

	for (uint32_t left = client_ring_reader_round(&s->ring);
	     left && (all || taken < TURN_WORDS); left--) {
		int len = client_ring_reader_read(&s->ring, words);

		if (len < 0)
			account_note_invalid(source->account);
		if (len <= 0)
			continue;
		accounts_tick(source->accounts);
		take_words(s, words, len);
		taken += len;
	}
	dropped = client_ring_reader_drops(&s->ring, &first, &last);
	if (dropped)
		accounts_note_gap(source->accounts, source->account, dropped, first + offset,
				  last + offset);
	if (taken)
		return taken >= TURN_WORDS ? DRAIN_BEHIND : DRAIN_BUSY;
	return s->ids.pid && kill((int)s->ids.pid, 0) && errno == ESRCH ? DRAIN_ENDED : DRAIN_IDLE;
}

static void close_ring(struct source *source)
{
	struct ring_source *s = (struct ring_source *)source;

	client_ring_reader_shut(&s->ring);
	drain(source, true);
	source->accounts->totals.ring_bytes += client_ring_reader_used_bytes(&s->ring);
	client_ring_reader_close(&s->ring);
	map_free(&s->ids.known);
}

/* Returns NULL, or why the process goes unrecorded. */
static const char *open_ring(struct client_ring_reader *ring, int fd, size_t sources)
{
	if (fd < 0)
		return "a process could not hand over its ring, and went unrecorded. Check its "
		       "limits on memory, descriptors and file size.";
	if (client_ring_reader_open(ring, fd))
		return "a process handed over a ring that could not be mapped safely, and went "
		       "unrecorded.";
	if (sources <= MAX_SOURCES)
		return NULL;
	client_ring_reader_shut(ring);
	client_ring_reader_close(ring);
	return "more than 4,096 processes had rings at once, and the later ones went unrecorded.";
}

void ring_source_add(struct sources *sources, struct accounts *accounts, const struct message *m)
{
	struct account *account = accounts_add(accounts, m->hello.source, m->pid);
	struct ring_source *s = xcalloc(1, sizeof(*s));
	const char *refusal = open_ring(&s->ring, m->ring_fd, sources->len);

	accounts->totals.hooked_programs += m->hello.source == SOURCE_ALLOC && !m->hello.forked;
	if (refusal) {
		account_note_invalid(account);
		account_note_problem(account, 0, refusal);
		account->closed = true;
		free(s);
		return;
	}
	s->source = (struct source){ drain, close_ring, accounts, account };
	s->ids = (struct thread_ids){ m->pid, m->hello.pid };
	*array_push(sources) = &s->source;
}
