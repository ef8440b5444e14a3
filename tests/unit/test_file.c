/* Many threads write one file through the real sinks; the real reader merges it back. */
#include "tests/unit/support.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/file.h"
#include "events/configure.h"
#include "read/file/merge.h"
#include "read/file/open.h"
#include "read/ledger/ledger.h"
#include "record/capture/stream.h"
#include "record/output/meta_writer.h"
#include "report/views/stats.h"

#define THREADS 4
#define STREAMS_EACH 68
#define SAMPLES_EACH 400

struct job {
	struct sink_options sink;
	const struct sample_layout *layouts;
	uint32_t first_cpu;
};

/* Neighbours swap places, as records in one ring do. */
static uint64_t time_of(uint32_t cpu, uint64_t serial)
{
	return 1000 + (serial ^ (cpu % 2)) * 1000 + cpu;
}

static void write_stream(const struct job *job, struct sink *sink, uint32_t cpu)
{
	struct encoder *enc = encoder_new(&(struct encoder_options){ .layouts = job->layouts,
								     .event_count = 2,
								     .kind = CHUNK_SAMPLES,
								     .stream = cpu,
								     .chunk_bytes = 500 });
	struct chunk_draft draft;
	struct cpu_ledger ledger;

	cpu_ledger_init(&ledger, (int)cpu, 2);
	for (uint64_t i = 0; i < SAMPLES_EACH; i++) {
		record_word words[] = {
			PERF_RECORD_SAMPLE | 48ULL << 48, 1, 0x400000, 1, time_of(cpu, i), i
		};

		if (!encoder_add(enc, 0, (const void *)words, words[4]) && i + 1 < SAMPLES_EACH)
			continue;
		encoder_draft(enc, &draft);
		while (sink_put(sink, &draft))
			sink_wait(sink);
		encoder_restart(enc);
	}
	ledger.entries[0] = (struct ledger_entry){ .counted = SAMPLES_EACH + cpu,
						   .samples = SAMPLES_EACH,
						   .lost = cpu };
	cpu_ledger_add_gap(&ledger,
			   (struct gap){ .start = 2000 + cpu, .end = 3000 + cpu, .lost = cpu });
	while (cpu_ledger_checkpoint(&ledger, sink, 1000, true))
		sink_wait(sink);
	cpu_ledger_fini(&ledger);
	encoder_free(enc);
}

static void *write_streams(void *arg)
{
	const struct job *job = arg;
	struct sink *sink = sink_open(&job->sink);

	for (uint32_t i = 0; i < STREAMS_EACH; i++)
		write_stream(job, sink, job->first_cpu + i);
	while (!sink_is_idle(sink))
		sink_wait(sink);
	sink_close(sink);
	return NULL;
}

static void run_writers(struct sink_options sink, const struct sample_layout *layouts)
{
	pthread_t threads[THREADS];
	struct job jobs[THREADS];

	for (int i = 0; i < THREADS; i++) {
		jobs[i] = (struct job){ sink, layouts, i * STREAMS_EACH };
		jobs[i].sink.plain_writes = i % 2;
		assert_int_equal(pthread_create(&threads[i], NULL, write_streams, &jobs[i]), 0);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static char *write_recording(const char *dir)
{
	struct sink_options sink = { .recording = 7, .bytes = 8 * KIB, .node = -1 };
	struct status status = { .finished = true, .now.time = 1000000 };
	char *path = xasprintf("%s/file", dir);
	struct destination destination;
	struct sample_layout *layouts;
	struct meta meta = { 0 };
	struct meta_writer meta_writer;
	struct error err;

	event_list_add(&meta.events, "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
	assert_int_equal(event_list_configure(&meta.events, &(struct sampling){ 0 }, 1, &err), 0);
	for (uint32_t cpu = 0; cpu < THREADS * STREAMS_EACH; cpu++)
		*array_push(&meta.cpus) = (struct meta_cpu){ .cpu = cpu, .sampled = true };
	layouts = meta_layouts(&meta);
	assert_int_equal(destination_open(&destination, path, &err), 0);
	sink.output = output_open(&destination);
	meta_writer_open(&meta_writer, meta_writer_sink_open(sink), sink.output, layouts, 2);
	assert_int_equal(meta_writer_put_meta(&meta_writer, &meta), 0);
	run_writers(sink, layouts);
	assert_int_equal(meta_writer_put_meta(&meta_writer, &meta), 0);
	assert_int_equal(meta_writer_put_status(&meta_writer, &status), 0);
	while (!sink_is_idle(meta_writer.sink))
		sink_wait(meta_writer.sink);
	assert_int_equal(output_error(sink.output), 0);
	meta_writer_close(&meta_writer);
	sink_close(meta_writer.sink);
	output_close(sink.output);
	assert_int_equal(destination_publish(&destination, &err), 0);
	assert_int_equal(destination_close(&destination), 0);
	schema_free(meta_schema, &meta);
	free(layouts);
	return path;
}

static struct recording *open_recording(const char *path)
{
	struct recording *r = NULL;
	struct error err;

	assert_int_equal(recording_open(&r, path, &err), 0);
	return r;
}

static uint64_t count_in_order(struct recording *r)
{
	struct merge *merge = merge_open(r, KIND_BIT(CHUNK_SAMPLES), 0, UINT64_MAX);
	uint64_t count = 0, last = 0;

	for (struct merged m; merge_next(merge, &m); count++) {
		const record_word *words = (const void *)m.decoded.record;

		assert_true(m.decoded.time > last);
		assert_int_equal(m.decoded.time, time_of(m.chunk->stream, words[5]));
		last = m.decoded.time;
	}
	merge_close(merge);
	return count;
}

static void every_sample_comes_back_in_time_order(void **state)
{
	char *path = write_recording(*state);
	struct recording *r = open_recording(path);

	assert_true(recording_is_complete(r));
	assert_int_equal(count_in_order(r), THREADS * STREAMS_EACH * SAMPLES_EACH);
	recording_close(r);
	free(path);
}

static void overlapping_gaps_count_once_and_the_text_stays_short(void **state)
{
	char *path = write_recording(*state), *text;
	struct recording *r = open_recording(path);
	struct ledger b;
	size_t len, lines = 0;
	FILE *out = open_memstream(&text, &len);

	ledger_make(&b, r);
	assert_int_equal(b.lost_samples, 271 * 272 / 2);
	assert_int_equal(b.events.items[0].sum.counted, b.samples + b.lost_samples);
	assert_int_equal(b.lossy_ns, 1000 + 271);
	assert_int_equal(b.mean_lossy_ns, 1000);
	assert_true(recording_has_gap(r, 5, 2004, 2006));
	assert_false(recording_has_gap(r, 5, 1000, 2005));
	stats_print_text(out, &b, &(struct stats_options){ 0 });
	fclose(out);
	for (size_t i = 0; i < len; i++)
		lines += text[i] == '\n';
	assert_in_range(lines, 10, 30);
	assert_contains(text, "267 smaller gaps");
	free(text);
	ledger_free(&b);
	recording_close(r);
	free(path);
}

static void flip_bit(int fd, off_t at, int bit)
{
	uint8_t byte;

	assert_int_equal(pread(fd, &byte, 1, at), 1);
	byte ^= 1 << bit;
	assert_int_equal(pwrite(fd, &byte, 1, at), 1);
}

static void a_flipped_bit_costs_one_chunk_and_is_reported(void **state)
{
	char *path = write_recording(*state);
	int fd = open(path, O_RDWR | O_CLOEXEC);
	off_t size = lseek(fd, 0, SEEK_END);

	random_seed(3);
	for (int i = 0; i < 200; i++) {
		/* Every byte of the first header, then anywhere. */
		off_t at = i < 96 ? i : (off_t)random_below(size);
		struct recording *r;
		struct ledger b;

		flip_bit(fd, at, i % 8);
		r = open_recording(path);
		ledger_make(&b, r);
		assert_int_equal(r->damaged_chunks, 1);
		assert_false(recording_is_complete(r));
		assert_true(b.samples >= (THREADS * STREAMS_EACH - 1) * SAMPLES_EACH);
		if (i % 50 == 0)
			assert_int_equal(count_in_order(r), b.samples);
		ledger_free(&b);
		recording_close(r);
		flip_bit(fd, at, i % 8);
	}
	close(fd);
	free(path);
}

static void the_arena_never_hands_out_a_byte_twice(void **state)
{
	struct arena arena;
	size_t refused = 0;

	(void)state;
	random_seed(4);
	arena_init(&arena, 16 * KIB, -1);
	for (int i = 0; i < 20000; i++) {
		size_t len = 1 + random_below(3000);
		struct block *block = arena_reserve(&arena, len, random_below(2) * KIB);

		refused += !block;
		if (block) {
			assert_true(block->data + len <= arena.memory + arena.cap);
			block->len = 1 + random_below(len);
			block->offset = i % 256;
			memset(block->data, i % 256, len);
			arena_commit(&arena, block);
		}
		for (block = arena.oldest; block; block = block->newer) {
			assert_true(block->data[0] == block->offset &&
				    block->data[block->len - 1] == block->offset);
			if (!random_below(8))
				block->done = true;
		}
		arena_collect(&arena);
	}
	assert_in_range(refused, 1, 15000);
	arena_fini(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_sample_comes_back_in_time_order),
		scratch_test(overlapping_gaps_count_once_and_the_text_stays_short),
		scratch_test(a_flipped_bit_costs_one_chunk_and_is_reported),
		cmocka_unit_test(the_arena_never_hands_out_a_byte_twice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
