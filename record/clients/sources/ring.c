#include "record/clients/sources/ring.h"

#include <sys/resource.h>

#include "base/units.h"
#include "record/clients/sources/allowance.h"
#include "record/clients/sources/death.h"
#include "record/clients/sources/writers.h"
#include "ringbuf/client_ring_reader.h"

#define TURN_WORDS (128 * KIB)
#define MAX_SOURCES 4096
#define MAX_WRITERS 65536

/* Each ring takes a descriptor. Beyond the first few rings, these stay free for other uses. */
#define SPARE_DESCRIPTORS 32

/* A grant lasts so long, and longer if checking the process's threads was much work. */
#define GRANT_NS (100 * NS_PER_MS)
#define GRANT_NS_PER_THREAD NS_PER_MS

/* A ring that has been empty for so long is trimmed. The first applies while memory is short. */
#define SHORT_REST_NS (10 * NS_PER_MS)
#define LONG_REST_NS NS_PER_S

/* An empty ring is visited less and less often. Among many rings, the pauses may be longer. */
#define VISIT_NS (6 * NS_PER_MS)
#define VISIT_NS_PER_SOURCE 50000
#define LONGEST_VISIT_NS (50 * NS_PER_MS)

struct grant {
	uint64_t ends;
	uint32_t allowance;
	struct death_watch watch; /* The process may install a filter while the grant lasts. */
};

struct ring_source {
	struct source source;
	uint64_t next_visit, next_check, active_at;
	struct sources *sources;
	struct writers writers;
	enum client_source kind;
	struct thread_ids founder; /* This process made the ring. */
	uint64_t seccomp_filters, held_bytes;
	struct map grants; /* It maps the index of a slot to its grant. */
	struct client_ring_reader ring;
};

/* Only the founder's pid comes from the kernel. The others are believed within its namespace. */
static struct writer *writer_of(struct ring_source *s, uint64_t word)
{
	uint32_t pid = CLIENT_WRITER_PID(word);
	struct writer *w = map_get_ptr(&s->writers.by_key, CLIENT_SERIAL(word));

	if (w)
		return w;
	if (CLIENT_SERIAL(word) == CLIENT_FOUNDER)
		return writers_get(&s->writers, CLIENT_FOUNDER, s->kind, s->founder);
	if (!pid || s->founder.pid != s->founder.inner_pid || s->writers.by_key.len >= MAX_WRITERS)
		return NULL;
	return writers_get(&s->writers, CLIENT_SERIAL(word), s->kind,
			   (struct thread_ids){ pid, pid });
}

static void note_invalid(struct ring_source *s)
{
	account_note_invalid(writer_of(s, CLIENT_FOUNDER)->account);
}

/* The words that were @seen before are walked again, only to learn who wrote the next ones. */
static void take_block(struct ring_source *s, const uint64_t *words, size_t len, size_t seen)
{
	struct client_record skipped;
	uint64_t word = 0;
	struct writer *w = NULL;

	for (size_t at = 0, step = 1; at < len && step; at += step) {
		if ((uint8_t)words[at] == CLIENT_WRITER_TAG) {
			word = words[at];
			w = NULL;
			step = 1;
		} else if (at < seen) {
			step = client_wire_parse(words + at, len - at, &skipped);
		} else if (w || (w = writer_of(s, word))) {
			step = writer_take(&s->writers, w, words + at, len - at);
		} else {
			note_invalid(s);
			return;
		}
	}
}

static size_t take_blocks(struct ring_source *s, bool all)
{
	uint64_t words[CLIENT_BLOCK_WORDS];
	uint32_t left = s->ring.blocks;
	size_t taken = 0, seen;

	for (int len; (all || taken < TURN_WORDS) &&
		      (len = client_ring_reader_read(&s->ring, &left, words, &seen));) {
		if (len < 0) {
			note_invalid(s);
			continue;
		}
		accounts_tick(s->source.accounts);
		take_block(s, words, len, seen);
		taken += len - seen;
	}
	return taken;
}

static void hold(struct ring_source *s, uint64_t bytes)
{
	s->sources->ring_bytes += bytes - s->held_bytes;
	s->held_bytes = bytes;
}

static void take_drops(struct ring_source *s, struct client_slot *slot, struct writer *w)
{
	struct accounts *accounts = s->source.accounts;
	uint64_t dropped = atomic_exchange(&slot->dropped, 0);
	uint64_t first = atomic_exchange(&slot->first_drop, 0) + accounts->clock->offset;
	uint64_t last = slot->last_drop + accounts->clock->offset;

	accounts_note_gap(accounts, (w ? w : writer_of(s, CLIENT_FOUNDER))->account, dropped, first,
			  last);
	if (w)
		return;
	/* The shared slot does not tell whose they were, so every process gets the gap. */
	map_for_each (other, &s->writers.by_key)
		accounts_note_gap(accounts, ((struct writer *)other->ptr)->account, 0, first, last);
}

static void note_problem(struct ring_source *s, const char *text)
{
	account_note_problem(writer_of(s, CLIENT_FOUNDER)->account, 0, text);
}

static void end_grant(struct ring_source *s, uint32_t index)
{
	struct grant *g = map_remove(&s->grants, index);

	s->ring.shared->slots[index].grant = 0;
	if (g && death_watch_end(&g->watch))
		note_problem(
			s,
			"a process died of SIGSYS just after its ring was full. " SECCOMP_REMEDY);
	free(g);
}

/* A ring grows fourfold when a writer that could use more has found all of it full. */
static void answer(struct ring_source *s, uint32_t index, uint32_t asks, uint32_t pid)
{
	struct grant *g = map_find_or_add(&s->grants, index, sizeof(*g));
	uint32_t larger = 4 * (MAX(s->ring.blocks, CLIENT_FIRST_BLOCKS) + 2) - 2, threads;
	uint64_t now = s->source.accounts->now, others = s->sources->ring_bytes - s->held_bytes;

	if (!g->ends)
		g->watch = death_watch_begin(pid);
	if (now >= g->ends) {
		g->allowance = allowance_of_process(pid, s->seccomp_filters, &threads);
		g->ends = now + GRANT_NS + threads * GRANT_NS_PER_THREAD;
	}
	larger = MIN(larger, g->allowance);
	if (asks >= s->ring.blocks && larger > s->ring.blocks &&
	    others + client_ring_bytes(larger) <= s->sources->ring_budget &&
	    client_ring_reader_grow(&s->ring, larger))
		hold(s, client_ring_bytes(larger));
	s->ring.shared->slots[index].grant = MIN(g->allowance, s->ring.blocks);
}

static void serve_slots(struct ring_source *s)
{
	uint32_t used = s->ring.shared->used_slots;

	for (uint32_t i = 0; i < MIN(MAX(used, 1), CLIENT_SLOTS); i++) {
		struct client_slot *slot = &s->ring.shared->slots[i];
		uint32_t asks = slot->asks ? atomic_exchange(&slot->asks, 0) : 0;
		struct writer *w = i && (asks || slot->dropped) ? writer_of(s, slot->writer) : NULL;
		const struct grant *g = map_get_ptr(&s->grants, i);

		if (slot->dropped)
			take_drops(s, slot, w);
		if (asks && w) {
			answer(s, i, asks, w->ids.pid);
		} else if (g && s->source.accounts->now >= g->ends) {
			end_grant(s, i);
		}
	}
}

static void forget_ended(struct ring_source *s)
{
	uint32_t used = s->ring.shared->used_slots;

	for (uint32_t i = 0; i < s->ring.blocks; i++) {
		struct writer *w =
			map_get_ptr(&s->writers.by_key, client_ring_reader_locker(&s->ring, i));

		if (w && w->has_ended)
			client_ring_reader_unlock(&s->ring, i);
	}
	take_blocks(s, true);
	serve_slots(s);
	for (uint32_t i = 1; i < MIN(used, CLIENT_SLOTS); i++) {
		struct client_slot *slot = &s->ring.shared->slots[i];
		struct writer *w = map_get_ptr(&s->writers.by_key, CLIENT_SERIAL(slot->writer));

		if (w && w->has_ended) {
			end_grant(s, i);
			slot->writer = 0;
		}
	}
	writers_remove_ended(&s->writers);
}

/* An empty ring costs less and less: it is visited and checked more rarely, and then trimmed. */
static enum drain_result rest(struct ring_source *s, uint64_t now)
{
	uint64_t rested = now - s->active_at;
	uint64_t pause = MIN(VISIT_NS + s->sources->len * VISIT_NS_PER_SOURCE, LONGEST_VISIT_NS);
	bool is_short = 2 * s->sources->ring_bytes > s->sources->ring_budget;

	s->next_visit = now + MIN(rested / 16, pause);
	if (now < s->next_check)
		return DRAIN_IDLE;
	s->next_check = now + MIN(MAX(rested, 2 * NS_PER_MS), LONG_REST_NS / 2);
	if (client_ring_reader_is_orphaned(&s->ring))
		return DRAIN_ENDED;
	if (s->held_bytes && rested >= (is_short ? SHORT_REST_NS : LONG_REST_NS) &&
	    client_ring_reader_trim(&s->ring))
		hold(s, 0);
	return DRAIN_IDLE;
}

static enum drain_result drain(struct source *source, bool all)
{
	struct ring_source *s = (struct ring_source *)source;
	uint64_t now = source->accounts->now;
	size_t taken;

	/* The first test fails if the recording's clock has been set back. */
	if (s->next_visit - now <= LONGEST_VISIT_NS && now != s->next_visit && !all)
		return DRAIN_IDLE;
	if ((s->ring.shared->slots_changed && atomic_exchange(&s->ring.shared->slots_changed, 0)) ||
	    s->grants.len)
		serve_slots(s);
	taken = take_blocks(s, all);
	client_ring_reader_revoke(&s->ring);
	if (s->writers.by_key.len > 1 && writers_sweep(&s->writers))
		forget_ended(s);
	if (!taken && !s->grants.len)
		return rest(s, now);
	s->next_check = s->active_at = now;
	hold(s, client_ring_bytes(s->ring.blocks));
	if (taken >= TURN_WORDS || taken >= s->ring.blocks * (CLIENT_BLOCK_WORDS / 2))
		return DRAIN_BEHIND;
	return s->grants.len ? DRAIN_PRESSED : DRAIN_BUSY;
}

static void close_ring(struct source *source)
{
	struct ring_source *s = (struct ring_source *)source;
	uint64_t populated = s->ring.shared->populated_bytes;

	client_ring_reader_shut(&s->ring);
	take_blocks(s, true);
	serve_slots(s);
	while (s->grants.len)
		end_grant(s, map_slot_from(&s->grants, 0)->key);
	if (s->ring.shared->connecting)
		note_problem(s, "a forked process ended while it was joining the "
				"recording. " SECCOMP_REMEDY);
	source->accounts->totals.ring_bytes += MIN(populated, UINT64_MAX >> 24);
	hold(s, 0);
	client_ring_reader_close(&s->ring);
	writers_free(&s->writers);
	map_free(&s->grants);
}

/* Returns NULL, or why the program goes unrecorded. */
static const char *open_ring(struct client_ring_reader *ring, int fd, size_t sources)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (fd < 0)
		return "a program's ring did not reach the recorder, so it went unrecorded. Raise "
		       "`ulimit -n`.";
	if (client_ring_reader_open(ring, fd))
		return "a process handed over a ring that could not be mapped safely, and went "
		       "unrecorded.";
	if (sources <= MAX_SOURCES &&
	    (sources < 4 || ring->fd + SPARE_DESCRIPTORS < (int64_t)limit.rlim_cur))
		return NULL;
	client_ring_reader_close(ring);
	return sources > MAX_SOURCES ? "more than 4,096 programs had rings at once, and the later "
				       "ones went unrecorded."
				     : "the recorder had no descriptors for more rings, so some "
				       "programs went unrecorded. Raise `ulimit -n`.";
}

void ring_source_add(struct sources *sources, struct accounts *accounts,
		     const struct handover_address *recorder, const struct message *m)
{
	struct ring_source *s = xcalloc(1, sizeof(*s));
	const char *refusal = open_ring(&s->ring, m->ring_fd, sources->len);

	if (refusal) {
		struct account *account = accounts_add(accounts, m->hello.source, m->pid);

		account_note_invalid(account);
		account_note_problem(account, 0, refusal);
		account->closed = true;
		free(s);
		return;
	}
	s->source = (struct source){ drain, close_ring, accounts };
	s->sources = sources;
	s->writers.accounts = accounts;
	s->kind = m->hello.source;
	s->founder = (struct thread_ids){ m->pid, m->hello.pid };
	s->seccomp_filters = recorder->seccomp_filters;
	s->active_at = accounts->now;
	hold(s, client_ring_bytes(s->ring.blocks));
	/* Any program that includes umrec.h makes a ring, and most of them never use it. */
	if (s->kind != SOURCE_MARKERS)
		writer_of(s, CLIENT_FOUNDER);
	*array_push(sources) = &s->source;
}
