#include "record/clients/client_reader.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/units.h"
#include "record/clients/sources/lines.h"

/* Clients make no system call to wake the reader, so it polls their rings after these pauses. */
#define PRESSED_PAUSE_NS 50000
#define BUSY_PAUSE_NS NS_PER_MS
#define LONGEST_PAUSE_NS (8 * NS_PER_MS)
#define CHECKPOINT_NS (500 * NS_PER_MS)

/* A record is dated when its call begins, and published when that ends. */
#define WATERMARK_SLACK_NS (100 * NS_PER_MS)

static void close_source(struct client_reader *r, size_t index)
{
	struct source *s = r->sources.items[index];

	if (s->close)
		s->close(s);
	if (s->account)
		s->account->closed = true;
	free(s);
	r->sources.items[index] = r->sources.items[--r->sources.len];
}

/* A source may add others to the list, and they get their turn in the same pass. */
static enum drain_result drain_sources(struct client_reader *r, bool all)
{
	enum drain_result highest = DRAIN_IDLE;

	accounts_tick(&r->accounts);
	for (size_t i = 0; i < r->sources.len; i++) {
		enum drain_result result = r->sources.items[i]->drain(r->sources.items[i], all);

		highest = MAX(highest, result);
		if (result == DRAIN_ENDED)
			close_source(r, i--);
	}
	return highest;
}

static uint64_t next_pause_ns(enum drain_result result, uint64_t last_ns)
{
	if (result >= DRAIN_PRESSED)
		return result == DRAIN_PRESSED ? PRESSED_PAUSE_NS : 0;
	if (result == DRAIN_BUSY || last_ns < BUSY_PAUSE_NS)
		return BUSY_PAUSE_NS;
	return MIN(last_ns + last_ns / 8, LONGEST_PAUSE_NS);
}

static void acknowledge(struct client_reader *r)
{
	uint32_t serial = r->options->request->serial;

	if (serial == r->acked)
		return;
	if (r->options->request->output != sink_output(r->accounts.sink)) {
		drain_sources(r, true);
		accounts_redirect(&r->accounts, r->options->request->output);
		hit_set_end_part(&r->accounts.hits);
	}
	r->acked = serial;
	eventfd_write(r->options->notify_fd, 1);
}

static void finish(struct client_reader *r)
{
	drain_sources(r, true);
	while (r->sources.len)
		close_source(r, r->sources.len - 1);
	accounts_checkpoint(&r->accounts);
	hit_set_end_part(&r->accounts.hits);
	while (!sink_is_idle(r->accounts.sink))
		sink_wait(r->accounts.sink);
	array_free(&r->sources);
}

void *client_reader_main(void *reader)
{
	struct client_reader *r = reader;
	struct pollfd fds[] = { { r->options->stop_fd, POLLIN, 0 },
				{ r->sockets->fds[SOCKET_INHERITED], POLLIN, 0 },
				{ r->sockets->fds[SOCKET_NAMED], POLLIN, 0 } };
	uint64_t checkpointed = clock_ns(CLOCK_MONOTONIC), drained_at = 0;
	struct timespec pause = { 0 };

	pthread_setname_np(pthread_self(), "umrec-clients");
	accounts_open(&r->accounts);
	if (r->trace_marker)
		trace_marker_source_add(&r->sources, &r->accounts, r->trace_marker);
	lines_source_add(&r->sources, &r->accounts, r->sockets);
	while (ppoll(fds, ARRAY_LEN(fds), &pause, NULL) < 0 || !r->options->request->stop) {
		uint64_t began = record_clock_now(r->accounts.clock);

		pause.tv_nsec = (long)next_pause_ns(drain_sources(r, false), pause.tv_nsec);
		drained_at = pause.tv_nsec ? began : drained_at;
		acknowledge(r);
		sink_advance(r->accounts.sink);
		if (clock_ns(CLOCK_MONOTONIC) - checkpointed < CHECKPOINT_NS)
			continue;
		accounts_checkpoint(&r->accounts);
		r->watermark = drained_at - MIN(drained_at, WATERMARK_SLACK_NS);
		hit_set_tick(&r->accounts.hits);
		checkpointed = clock_ns(CLOCK_MONOTONIC);
	}
	finish(r);
	atomic_store(&r->done, true);
	eventfd_write(r->options->notify_fd, 1);
	return NULL;
}
