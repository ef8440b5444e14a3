/* Seeded random records of every sample type, through a wrapping ring and the codec, and back. */
#include "tests/unit/support.h"

#include <unistd.h>

#include "base/buffer.h"
#include "format/codec/decoder.h"
#include "format/codec/encoder.h"
#include "ringbuf/perf_ring.h"

#define EVENTS 20 /* more than the codec keeps apart */
#define RING_BYTES (128 * KIB)
#define SP_REGISTER 7
#define STACK_TOP 0x7ffe00100000ULL

struct maker {
	struct perf_event_attr attrs[EVENTS];
	struct sample_layout layouts[EVENTS];
	uint64_t time, address, pool[64], memory[16384];
	record_word words[8192], wanted[8192]; /* the second has the dump's unused tail zeroed */
	size_t len;
};

static void choose_events(struct maker *m)
{
	for (size_t i = 0; i < ARRAY_LEN(m->pool); i++)
		m->pool[i] = random_word() >> random_below(64);
	for (int i = 0; i < EVENTS; i++) {
		uint64_t all = PERF_SAMPLE_WEIGHT_STRUCT * 2 - 1, some = random_word() & all;

		m->attrs[i] = (struct perf_event_attr){
			.sample_type = i == 0	    ? all
				       : i % 4 == 1 ? some & 0x103cf
						    : some,
			.read_format = random_below(32),
			.sample_regs_user = random_word() & 0xff0fff,
			.sample_regs_intr = random_word() & 0xff,
			.sample_stack_user = random_below(50) ? 8 * random_below(1100) : 60000,
			.branch_sample_type = random_word() & PERF_SAMPLE_BRANCH_HW_INDEX,
			.sample_id_all = random_below(2),
		};
		sample_layout_init(&m->layouts[i], &m->attrs[i], SP_REGISTER);
	}
}

/* Each kind of word that the codec tells apart. */
static uint64_t some_word(struct maker *m)
{
	uint64_t known = m->pool[random_below(ARRAY_LEN(m->pool))];

	switch (random_below(6)) {
	case 0:
		return random_below(40);
	case 1:
		return random_word();
	case 2:
		return known + (random_word() >> (36 + random_below(28))) - 100;
	case 3:
		return STACK_TOP - random_below(2 * MIB);
	default:
		return known;
	}
}

static void put(struct maker *m, uint64_t word)
{
	m->wanted[m->len] = m->words[m->len] = word;
	m->len++;
}

static void put_some(struct maker *m, size_t count)
{
	while (count--)
		put(m, some_word(m));
}

static void put_fields(struct maker *m, uint64_t type, uint64_t fields)
{
	put_some(m, __builtin_popcountll(type & fields));
}

static void put_counted(struct maker *m, uint64_t count, uint64_t words)
{
	put(m, count);
	put_some(m, words);
}

static void put_read_values(struct maker *m, uint64_t format)
{
	uint64_t members = format & PERF_FORMAT_GROUP ? random_below(5) : 1;

	if (format & PERF_FORMAT_GROUP)
		put(m, members);
	put_fields(m, format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
	put_some(m, members * (1 +
			       __builtin_popcountll(format & (PERF_FORMAT_ID | READ_FORMAT_LOST))));
}

static void put_registers(struct maker *m, uint64_t mask, uint64_t sp)
{
	uint64_t abi = random_below(10) ? PERF_SAMPLE_REGS_ABI_64 : 0;

	put(m, abi);
	for (; abi && mask; mask &= mask - 1)
		put(m, __builtin_ctzll(mask) == SP_REGISTER ? sp : some_word(m));
}

static void put_stack(struct maker *m, uint64_t size, uint64_t depth)
{
	uint64_t used = random_below(2) ? size : random_below(size + 1);

	put(m, size);
	if (!size)
		return;
	for (uint64_t changes = random_below(200); changes--;)
		m->memory[random_below(ARRAY_LEN(m->memory))] = some_word(m);
	for (uint64_t i = 0; i < size / 8; i++)
		put(m, m->memory[(i - depth / 8) % ARRAY_LEN(m->memory)]);
	memset((uint8_t *)&m->wanted[m->len] - (size - used), 0, size - used);
	put(m, used);
}

static void put_sample(struct maker *m, const struct perf_event_attr *attr)
{
	uint64_t type = attr->sample_type, depth = random_below(60000), count = random_below(90);

	put_fields(m, type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP);
	if (type & PERF_SAMPLE_TID)
		put(m, 1 | random_below(40) << 32);
	if (type & PERF_SAMPLE_TIME)
		put(m, m->time);
	if (type & PERF_SAMPLE_ADDR)
		put(m, m->address = random_below(4) ? m->address + 4096 * random_below(2)
						    : some_word(m));
	put_fields(m, type,
		   PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD);
	if (type & PERF_SAMPLE_READ)
		put_read_values(m, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		put_counted(m, count, count / 2);
		for (uint64_t left = count - count / 2; left; left--)
			put(m, m->pool[left]);
	}
	if (type & PERF_SAMPLE_RAW)
		put_counted(m, (8 * count + 4) | random_word() << 32, count);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		put_counted(m, count % 32, count % 32 * 3 + !!attr->branch_sample_type);
	if (type & PERF_SAMPLE_REGS_USER)
		put_registers(m, attr->sample_regs_user, STACK_TOP - depth);
	if (type & PERF_SAMPLE_STACK_USER)
		put_stack(m, random_below(10) ? attr->sample_stack_user : 0, depth);
	put_some(m, !!(type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)));
	put_fields(m, type, PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION);
	if (type & PERF_SAMPLE_REGS_INTR)
		put_registers(m, attr->sample_regs_intr, 0);
	put_fields(m, type,
		   PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |
			   PERF_SAMPLE_CODE_PAGE_SIZE);
	if (type & PERF_SAMPLE_AUX)
		put_counted(m, count % 4 * 8, count % 4);
}

/* Mostly samples; also other records, and samples that are too short for their event. */
static const struct perf_event_header *make_record(struct maker *m, uint32_t event)
{
	uint64_t kind = random_below(20);
	uint64_t type = kind ? PERF_RECORD_SAMPLE : 1 + random_below(8);

	m->time += random_below(50) ? random_below(3000) : random_word() >> random_below(64);
	m->len = 1;
	if (kind > 1)
		put_sample(m, &m->attrs[event]);
	else if (!kind)
		put_some(m, random_below(30));
	m->wanted[0] = m->words[0] = type | random_below(3) << 32 | m->len * 8 << 48;
	return (const void *)m->words;
}

struct expectation {
	uint32_t event;
	uint64_t time;
	struct perf_event_header *record;
};

struct trip {
	struct maker maker;
	struct encoder *encoders[2]; /* the fastest, and the portable one */
	struct packer *packer;
	struct decoder *decoder;
	struct buffer chunks[2];
	ARRAY(struct expectation) expected;
	size_t wrapped, repeats;
};

static void check_records(struct trip *t, const struct chunk_header *header)
{
	uint64_t latest = 0;
	struct decoded got;

	assert_int_equal(header->records, t->expected.len);
	array_for_each (e, &t->expected) {
		assert_int_equal(decoder_next(t->decoder, &got), 1);
		assert_int_equal(got.event, e->event);
		assert_int_equal(got.time, e->time);
		assert_int_equal(got.record->size, e->record->size);
		assert_int_equal(memcmp(got.record, e->record, e->record->size), 0);
		latest = MAX(latest, got.time);
		assert_true(latest - got.time <= header->disorder_ns);
		assert_true(got.time >= header->min_time && got.time <= header->max_time);
		free(e->record);
	}
	assert_int_equal(decoder_next(t->decoder, &got), 0);
	t->expected.len = 0;
}

/* Damage that gets past the checksums must end in an error or in some records, never a crash. */
static void decode_mangled(struct trip *t, const struct chunk_header *header, uint8_t *payload)
{
	struct decoded got;

	for (int i = 0; i < 4; i++) {
		payload[random_below(header->payload_bytes)] = random_word();
		if (!decoder_start(t->decoder, header, payload))
			continue;
		while (decoder_next(t->decoder, &got) > 0)
			assert_true(got.event < EVENTS && got.record->size >= 8);
	}
}

static void seal_and_check(struct trip *t)
{
	struct chunk_header header;
	uint8_t *payload;

	for (int i = 0; i < 2; i++) {
		struct chunk_draft draft;

		encoder_draft(t->encoders[i], &draft);
		t->chunks[i].len = 0;
		buffer_reserve(&t->chunks[i], chunk_bound(&draft));
		t->chunks[i].len = chunk_pack(t->packer, &draft, t->chunks[i].data);
		encoder_restart(t->encoders[i]);
	}
	assert_int_equal(t->chunks[0].len, t->chunks[1].len);
	assert_int_equal(memcmp(t->chunks[0].data, t->chunks[1].data, t->chunks[0].len), 0);
	assert_int_equal(chunk_header_read(t->chunks[0].data, t->chunks[0].len, &header), 0);
	assert_true(header.decoded_bytes <= 64 * KIB + ENCODED_RECORD_MAX);
	payload = t->chunks[0].data + header.header_bytes;
	assert_true(chunk_payload_intact(&header, payload));
	assert_true(decoder_start(t->decoder, &header, payload));
	check_records(t, &header);
	decode_mangled(t, &header, payload);
}

static void send_one(struct trip *t, void *memory, struct perf_ring *ring)
{
	static record_word scratch[RECORD_MAX_BYTES / 8];
	uint32_t event = random_below(EVENTS);
	const struct perf_event_header *record = make_record(&t->maker, event);
	uint64_t time = record_time(&t->maker.layouts[event], record);
	bool full;

	assert_int_equal(perf_ring_write(memory, RING_BYTES, record), 0);
	perf_ring_refresh(ring);
	record = perf_ring_peek(ring, scratch);
	t->wrapped += record == (void *)scratch;
	full = encoder_add(t->encoders[0], event, record, time);
	assert_int_equal(encoder_add(t->encoders[1], event, record, time), full);
	*array_push(&t->expected) =
		(struct expectation){ event, time, xmemdup(t->maker.wanted, t->maker.len * 8) };
	perf_ring_consume(ring, record);
	assert_null(perf_ring_peek(ring, scratch));
	perf_ring_release(ring);
	if (full)
		seal_and_check(t);
}

/* The last record again, mostly with only a new time and address. */
static void vary(struct maker *m, const struct sample_layout *layout)
{
	m->time += random_below(20) ? random_below(3000) : random_word() >> random_below(64);
	if (layout->time_at && layout->time_at < m->len)
		m->words[layout->time_at] = m->time;
	if (layout->addr_at && layout->addr_at < m->len)
		m->words[layout->addr_at] += random_below(8) ? 4096 : some_word(m);
	if (m->len > 1 && !random_below(30))
		m->words[1 + random_below(m->len - 1)] ^= 1;
	if (!random_below(100))
		m->words[0] ^= 1ULL << 32;
}

/* The first encoder takes repeats in bulk, and the second one by one. */
static void send_run(struct trip *t, void *memory, struct perf_ring *ring)
{
	static record_word scratch[RECORD_MAX_BYTES / 8];
	uint32_t event = random_below(EVENTS);
	const struct sample_layout *layout = &t->maker.layouts[event];
	const struct perf_event_header *record = make_record(&t->maker, event);
	size_t ahead = 0;

	if (layout->has_body)
		return;
	for (uint64_t left = 1 + random_below(400); left--; vary(&t->maker, layout))
		assert_int_equal(perf_ring_write(memory, RING_BYTES, record), 0);
	perf_ring_refresh(ring);
	for (; (record = perf_ring_peek(ring, scratch)); perf_ring_consume(ring, record)) {
		uint64_t time = record_time(layout, record);

		if (ahead) {
			ahead--;
		} else {
			encoder_add(t->encoders[0], event, record, time);
			ahead = encoder_add_repeats(t->encoders[0], record,
						    perf_ring_following(ring, record));
			t->repeats += ahead;
		}
		*array_push(&t->expected) =
			(struct expectation){ event, time, xmemdup(record, record->size) };
		if (encoder_add(t->encoders[1], event, record, time)) {
			assert_true(!ahead && encoder_is_full(t->encoders[0]));
			seal_and_check(t);
		}
	}
	assert_int_equal(ahead, 0);
	perf_ring_release(ring);
}

/* Returns how many records went in as repeats. */
static size_t round_trip(uint64_t seed, int runs)
{
	void *memory = pages_alloc(getpagesize() + RING_BYTES);
	struct trip *t = xcalloc(1, sizeof(*t));
	struct perf_ring ring;
	size_t repeats;

	random_seed(seed);
	choose_events(&t->maker);
	for (int i = 0; i < 2; i++)
		t->encoders[i] = encoder_new(&(struct encoder_options){
			.layouts = t->maker.layouts,
			.event_count = EVENTS,
			.kind = CHUNK_SAMPLES,
			.chunk_bytes = 64 * KIB,
			.diff = i ? diff_portable : NULL,
		});
	t->packer = packer_new(seed, seed % 2);
	t->decoder = decoder_new(t->maker.layouts, EVENTS);
	perf_ring_attach(&ring, memory, RING_BYTES);
	for (int i = 0; i < 1500; i++)
		send_one(t, memory, &ring);
	for (int i = 0; i < runs; i++)
		send_run(t, memory, &ring);
	seal_and_check(t);
	assert_true(t->wrapped > 0);
	repeats = t->repeats;

	for (int i = 0; i < 2; i++) {
		encoder_free(t->encoders[i]);
		buffer_free(&t->chunks[i]);
	}
	packer_free(t->packer);
	decoder_free(t->decoder);
	array_free(&t->expected);
	free(t);
	pages_free(memory, getpagesize() + RING_BYTES);
	return repeats;
}

static void records_come_back_as_they_went_in(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 40; seed++)
		round_trip(seed, 0);
}

static void repeats_give_the_same_bytes(void **state)
{
	size_t repeats = 0;

	(void)state;
	for (uint64_t seed = 1; seed <= 8; seed++)
		repeats += round_trip(seed, 1000);
	assert_true(repeats > 50000);
}

static void a_full_ring_refuses_and_keeps_its_records(void **state)
{
	struct {
		struct perf_event_header header;
		uint64_t serial[2];
	} record = { { PERF_RECORD_SAMPLE, 0, 24 }, { 0 } };
	void *memory = pages_alloc(getpagesize() + 4096);
	struct perf_ring ring;
	uint64_t read = 0;

	(void)state;
	perf_ring_attach(&ring, memory, 4096);
	while (!perf_ring_write(memory, 4096, &record.header))
		record.serial[0]++;
	assert_int_equal(record.serial[0], 4096 / 24);
	perf_ring_refresh(&ring);
	for (const struct perf_event_header *r; (r = perf_ring_peek(&ring, NULL)); read++) {
		assert_int_equal(((const record_word *)r)[1], read);
		perf_ring_consume(&ring, r);
	}
	assert_int_equal(read, 4096 / 24);
	assert_int_not_equal(perf_ring_write(memory, 4096, &record.header), 0);
	perf_ring_release(&ring);
	assert_int_equal(perf_ring_write(memory, 4096, &record.header), 0);
	pages_free(memory, getpagesize() + 4096);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_come_back_as_they_went_in),
		cmocka_unit_test(repeats_give_the_same_bytes),
		cmocka_unit_test(a_full_ring_refuses_and_keeps_its_records),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
