#include "perf-bench/suite/replay.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include "base/units.h"
#include "read/file/merge.h"
#include "read/file/open.h"
#include "record/capture/perf_source.h"

#define CORPUS_BYTES (192 * MIB)
/* Each ring is filled before it is drained, with as much as a reader finds when it wakes. */
#define RING_BYTES (1 * MIB)
#define SINK_BYTES (4 * MIB)

int corpus_load(struct corpus *c, const char *path, struct error *err)
{
	struct merge *merge;
	struct merged m;

	*c = (struct corpus){ 0 };
	if (recording_open(&c->recording, path, err))
		return -1;
	merge = merge_open(c->recording, KIND_BIT(CHUNK_SAMPLES), 0, UINT64_MAX);
	/* A ring has the samples of one CPU, so take those of the CPU with the middle chunk. */
	for (size_t i = c->recording->chunks.len / 2; i < c->recording->chunks.len; i++) {
		const struct chunk_ref *ref = &c->recording->chunks.items[i];

		while (ref->kind == CHUNK_SAMPLES && c->records.len < CORPUS_BYTES &&
		       merge_next(merge, &m)) {
			const struct perf_event_header *record = m.decoded.record;

			if (record->type != PERF_RECORD_SAMPLE || m.chunk->stream != ref->stream)
				continue;
			*array_push(&c->offsets) = c->records.len;
			buffer_append(&c->records, record, record->size);
			map_put(&c->events_by_id, record_field(record, 1), m.decoded.event + 1);
		}
	}
	merge_close(merge);
	return c->offsets.len ? 0 : fail(err, "the recording for the replay has no samples.");
}

void corpus_free(struct corpus *c)
{
	recording_close(c->recording);
	buffer_free(&c->records);
	array_free(&c->offsets);
	map_free(&c->events_by_id);
}

struct lane {
	void *memory;
	struct perf_source perf;
	struct cpu_ledger ledger;
	size_t next; /* in the corpus */
	uint64_t left;
};

struct worker {
	const struct corpus *corpus;
	struct drain drain;
	struct lane *lanes, *end;
	uint64_t fill_ns, raw_bytes;
	pthread_t thread;
};

static void fill(struct worker *w, struct lane *lane)
{
	const struct corpus *c = w->corpus;
	uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (; lane->left; lane->left--) {
		const struct perf_event_header *record =
			(const void *)(c->records.data + c->offsets.items[lane->next]);

		if (perf_ring_write(lane->memory, RING_BYTES, record))
			break;
		w->raw_bytes += record->size;
		lane->next = lane->next + 1 < c->offsets.len ? lane->next + 1 : 0;
	}
	w->fill_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void *work(void *arg)
{
	struct worker *w = arg;
	struct sink *sink = w->drain.sink;

	for (bool more = true; more;) {
		more = false;
		for (struct lane *lane = w->lanes; lane < w->end; lane++) {
			fill(w, lane);
			while (perf_source_ops.drain(&lane->perf.source))
				sink_wait(sink);
			more |= lane->left > 0;
		}
	}
	for (struct lane *lane = w->lanes; lane < w->end; lane++) {
		while (stream_flush(&lane->perf.source.stream))
			sink_wait(sink);
	}
	while (!sink_is_idle(sink))
		sink_wait(sink);
	return NULL;
}

struct slow_sink {
	int fd;
	_Atomic uint64_t cpu_ns;
	pthread_t thread;
};

static void *read_slowly(void *arg)
{
	struct slow_sink *s = arg;
	uint8_t block[64 * KIB];
	uint64_t due = 0;

	for (ssize_t got; (got = read(s->fd, block, sizeof(block))) > 0;) {
		/* A millisecond's credit makes up for late wake-ups; idle time earns no more. */
		due = MAX(due, clock_ns(CLOCK_MONOTONIC) - NS_PER_MS) +
		      got * NS_PER_S / SLOW_SINK_BYTES_PER_S;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ due / NS_PER_S, due % NS_PER_S }, NULL);
		s->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	}
	return NULL;
}

static int open_destination(const struct workdir *workdir, bool slow, struct destination *d,
			    struct slow_sink *sink, struct error *err)
{
	char *path = workdir_path(workdir, "out/replay");
	int fds[2], rc = slow ? 0 : destination_open(d, path, err);

	free(path);
	if (!slow)
		return rc;
	if (pipe2(fds, O_CLOEXEC))
		return fail(err, "out of file descriptors. Raise `ulimit -n`.");
	*d = (struct destination){ .fd = fds[1], .path = xstrdup("the slow sink") };
	sink->fd = fds[0];
	if (!pthread_create(&sink->thread, NULL, read_slowly, sink))
		return 0;
	close(sink->fd);
	destination_close(d);
	return fail(err, "cannot start a thread. Raise `ulimit -u`.");
}

static uint64_t resident_bytes(void)
{
	char *status = file_read_text("/proc/self/status");
	uint64_t bytes = file_field(status, "VmRSS", 0) * KIB;

	free(status);
	return bytes;
}

static void init_worker(struct worker *w, struct output *out, struct lane *all)
{
	const struct recording *r = w->corpus->recording;
	const struct map *ids = &w->corpus->events_by_id;

	w->drain = (struct drain){
		.layouts = r->layouts,
		.event_count = r->meta.events.len,
		.sink = sink_open(
			&(struct sink_options){ .output = out, .bytes = SINK_BYTES, .node = -1 }),
		.chunk_bytes = sink_chunk_bytes(SINK_BYTES),
		.scratch = pages_alloc(RECORD_MAX_BYTES),
	};
	for (struct lane *lane = w->lanes; lane < w->end; lane++) {
		cpu_ledger_init(&lane->ledger, (int)(lane - all), w->drain.event_count);
		for (size_t i = 0; i < ids->cap; i++) {
			if (ids->slots[i].value)
				map_put(&lane->ledger.events_by_id, ids->slots[i].key,
					ids->slots[i].value);
		}
		stream_init(&lane->perf.source.stream, &w->drain, &lane->ledger, false, 0);
	}
}

static void finish_worker(struct worker *w, struct replay_result *result)
{
	result->cpu_ns -= w->fill_ns;
	result->raw_bytes += w->raw_bytes;
	for (struct lane *lane = w->lanes; lane < w->end; lane++) {
		result->samples += lane->perf.source.stream.samples;
		stream_fini(&lane->perf.source.stream);
		cpu_ledger_fini(&lane->ledger);
	}
	sink_close(w->drain.sink);
	pages_free(w->drain.scratch, RECORD_MAX_BYTES);
}

/* Sends @samples through each ring. Returns false if a thread could not start. */
static bool run_pass(struct worker *workers, size_t count, uint64_t samples, struct output *out,
		     struct replay_result *result)
{
	uint64_t wall = clock_ns(CLOCK_MONOTONIC), cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	uint64_t bytes = output_bytes(out);
	size_t started = 0;

	for (struct worker *w = workers; w < workers + count; w++) {
		w->fill_ns = w->raw_bytes = 0;
		for (struct lane *lane = w->lanes; lane < w->end; lane++) {
			lane->left = samples;
			lane->perf.source.stream.samples = 0;
		}
	}
	while (started < count &&
	       !pthread_create(&workers[started].thread, NULL, work, &workers[started]))
		started++;
	for (size_t i = 0; i < started; i++)
		pthread_join(workers[i].thread, NULL);
	*result = (struct replay_result){
		.cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu,
		.wall_ns = clock_ns(CLOCK_MONOTONIC) - wall,
		.file_bytes = output_bytes(out) - bytes,
	};
	return started == count;
}

static bool run_workers(const struct replay_request *rq, size_t count, struct lane *lanes,
			struct output *out, struct slow_sink *slow, struct replay_result *result)
{
	struct worker *workers = xcalloc(count, sizeof(*workers));
	uint64_t resident, slow_ns;
	bool ran;

	malloc_trim(0);
	resident = resident_bytes();
	for (size_t i = 0; i < count; i++) {
		workers[i] = (struct worker){ .corpus = rq->corpus,
					      .lanes = lanes + i * rq->rings / count,
					      .end = lanes + (i + 1) * rq->rings / count };
		init_worker(&workers[i], out, lanes);
	}
	/* A recording faults each ring's buffers in only once, so the first pass is not timed. */
	ran = run_pass(workers, count, rq->samples / REPLAY_MAX_RINGS, out, result);
	slow_ns = slow->cpu_ns;
	ran = ran && run_pass(workers, count, rq->samples / MAX(rq->rings, 1), out, result);
	result->cpu_ns -= slow->cpu_ns - slow_ns;
	result->resident_bytes = MAX(resident_bytes(), resident) - resident;
	for (size_t i = 0; i < count; i++)
		finish_worker(&workers[i], result);
	free(workers);
	return ran;
}

int replay_run(const struct workdir *workdir, const struct replay_request *request,
	       struct replay_result *result, struct error *err)
{
	size_t rings = request->rings, ring_span = getpagesize() + RING_BYTES;
	struct slow_sink slow = { 0 };
	struct destination destination;
	struct output *out;
	struct lane *lanes;
	int rc = 0;

	if (workdir_check_interrupt(err) ||
	    open_destination(workdir, request->slow_sink, &destination, &slow, err))
		return -1;
	lanes = xcalloc(rings, sizeof(*lanes));
	for (size_t i = 0; i < rings; i++) {
		lanes[i].memory = memset(pages_alloc(ring_span), 0, ring_span);
		lanes[i].next = i * request->corpus->offsets.len / rings;
		perf_ring_attach(&lanes[i].perf.ring, lanes[i].memory, RING_BYTES);
	}
	out = output_open(&destination);
	if (!run_workers(request, MIN(rings, workdir->cpus), lanes, out, &slow, result))
		rc = fail(err, "cannot start a thread. Raise `ulimit -u`.");
	else if (output_error(out))
		rc = destination_explain(&destination, output_error(out), err);
	output_close(out);
	destination_close(&destination);
	if (request->slow_sink) {
		pthread_join(slow.thread, NULL);
		close(slow.fd);
	}
	for (size_t i = 0; i < rings; i++)
		pages_free(lanes[i].memory, ring_span);
	free(lanes);
	return rc;
}
