/* However regular its records, no run of chunks from a sink passes a limit of the real reader. */
#include "tests/unit/support.h"

#include <unistd.h>

#include "events/configure.h"
#include "format/client_ledger.h"
#include "read/file/open.h"
#include "record/output/meta_writer.h"

struct writer {
	struct destination destination;
	struct meta meta;
	struct sample_layout *layouts;
	struct meta_writer meta_writer;
	struct sink *sink;
};

static void writer_open(struct writer *w, int level)
{
	struct sink_options options = { .recording = 7, .level = level, .plain_writes = true };
	struct error err;

	*w = (struct writer){ 0 };
	event_list_add(&w->meta.events, "page-faults", PERF_TYPE_SOFTWARE,
		       PERF_COUNT_SW_PAGE_FAULTS);
	w->meta.events.items[0].attr.sample_type =
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_STACK_USER;
	w->layouts = meta_layouts(&w->meta);
	assert_int_equal(destination_open_memory(&w->destination, &err), 0);
	options.output = output_open(&w->destination);
	w->sink = meta_writer_sink_open(options);
	meta_writer_open(&w->meta_writer, w->sink, options.output, w->layouts, 1);
	assert_int_equal(meta_writer_put_meta(&w->meta_writer, &w->meta), 0);
}

/* Opens the file as any command does, and returns how many chunks of records it has. */
static size_t writer_check(struct writer *w)
{
	char *path = xasprintf("/proc/self/fd/%d", w->destination.fd);
	struct recording *r;
	struct error err;
	size_t chunks;

	while (!sink_is_idle(w->sink))
		sink_wait(w->sink);
	if (recording_open(&r, path, &err))
		assert_string_equal(err.text, "");
	assert_int_equal(r->damaged_chunks, 0);
	chunks = r->chunks.len;
	recording_close(r);
	meta_writer_close(&w->meta_writer);
	output_close(w->meta_writer.output);
	sink_close(w->sink);
	destination_close(&w->destination);
	schema_free(meta_schema, &w->meta);
	free(w->layouts);
	free(path);
	return chunks;
}

/* Opening a file checks the headers and decodes nothing, so columns of zeros serve for records. */
static void regular_records_stay_within_the_limits(void **state)
{
	static const enum chunk_kind kinds[] = { CHUNK_SAMPLES, CHUNK_SIDEBAND, CHUNK_SNAPSHOT,
						 CHUNK_CLIENT };
	static const uint8_t zeros[128 * KIB];

	(void)state;
	for (uint64_t seed = 0; seed < 32; seed++) {
		struct chunk_draft draft = { .header.kind = kinds[seed % 4], .column_count = 1 };
		uint32_t streams, chunks = 1500;
		bool overlaps;
		struct writer w;

		random_seed(seed);
		writer_open(&w, (int)random_below(2));
		overlaps = random_below(2);
		streams = draft.header.kind == CHUNK_CLIENT ? 1 + random_below(16)
							    : 1ULL << random_below(12);
		draft.header.records =
			1 << (8 + random_below(draft.header.kind == CHUNK_SAMPLES ? 10 : 7));
		draft.header.raw_bytes = (uint64_t)draft.header.records << (5 + random_below(11));
		draft.columns[0] = (struct column){ zeros, 1 << (4 + random_below(14)) };
		for (uint32_t i = 0; i < chunks; i++) {
			draft.header.stream = i % streams;
			draft.header.max_time = 10 * (i / streams + 1ULL);
			draft.header.min_time = overlaps ? 1 : draft.header.max_time - 9;
			while (sink_put(w.sink, &draft))
				sink_wait(w.sink);
		}
		assert_int_equal(writer_check(&w), chunks);
	}
}

static void put_object(struct writer *w, enum chunk_kind kind, const struct field *schema,
		       const void *object)
{
	while (meta_writer_put(&w->meta_writer, kind, 0, schema, object))
		sink_wait(w->sink);
}

static void regular_objects_stay_within_the_limits(void **state)
{
	struct client_ledger clients = { 0 };
	struct ledger_chunk ledger = { 0 };
	struct symbol_block names = { .path = xcalloc(MIB, 1) };
	struct writer w;

	(void)state;
	writer_open(&w, 1);
	for (int i = 0; i < 60000; i++)
		*array_push(&ledger.gaps) = (struct gap){ .start = 1, .end = 2, .lost = 1 };
	for (int i = 0; i < 10; i++)
		put_object(&w, CHUNK_LEDGER, ledger_chunk_schema, &ledger);
	writer_check(&w);

	writer_open(&w, 1);
	for (uint64_t id = 1; id < 150000; id++) {
		array_push(&clients.accounts)->id = id;
		if (clients.accounts.len < MAX_CLIENTS_PER_CHUNK)
			continue;
		put_object(&w, CHUNK_CLIENT_LEDGER, client_ledger_schema, &clients);
		clients.accounts.len = 0;
	}
	writer_check(&w);

	writer_open(&w, 1);
	memset(names.path, 'a', MIB - 1);
	for (int i = 0; i < 40; i++)
		put_object(&w, CHUNK_SYMBOLS, symbol_block_schema, &names);
	writer_check(&w);
	array_free(&clients.accounts);
	array_free(&ledger.gaps);
	free(names.path);
}

static void padding_leaves_the_columns_readable(void **state)
{
	static const uint8_t zeros[200000];
	static uint8_t packed[sizeof(zeros) + KIB], unpacked[sizeof(zeros)];
	struct packer *packer = packer_new(1, 0);

	(void)state;
	for (size_t least = 0; least < sizeof(zeros); least += 1 + least / 3) {
		struct chunk_count count = { 3, 4 };
		struct chunk_draft draft = {
			{ .count_entries = 1 }, &count, { { zeros, sizeof(zeros) } }, 1, least
		};
		size_t len = chunk_pack(packer, &draft, packed);
		struct column columns[CHUNK_MAX_COLUMNS];
		struct chunk_header header;

		assert_in_range(len, least, chunk_bound(&draft));
		assert_int_equal(chunk_header_read(packed, len, &header), 0);
		assert_int_equal(chunk_header_count(packed, 0).samples, 4);
		assert_true(chunk_payload_intact(&header, packed + header.header_bytes));
		assert_true(chunk_unpack(&header, packed + header.header_bytes, unpacked, columns));
		assert_memory_equal(columns[0].data, zeros, sizeof(zeros));
	}
	packer_free(packer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(regular_records_stay_within_the_limits),
		cmocka_unit_test(regular_objects_stay_within_the_limits),
		cmocka_unit_test(padding_leaves_the_columns_readable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
