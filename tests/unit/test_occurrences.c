/* Occurrences of a pattern give the same bytes as their samples do, one by one. */
#include "tests/unit/support.h"

#include "base/buffer.h"
#include "base/units.h"
#include "format/codec/encoder.h"

#define HEAD (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct shape {
	uint64_t ip, frames, page_bytes[2];
};

static uint16_t add(struct encoder *enc, const struct sample_layout *layouts, uint32_t event,
		    const struct shape *s, const struct occurrence *o)
{
	const struct sample_layout *l = &layouts[event];
	record_word words[32] = { 0 }, *end = words + l->head_words;

	words[l->id_at] = event + 1;
	words[l->ip_at] = s->ip;
	words[l->time_at] = o->times[event];
	words[l->addr_at] = o->addr;
	if (l->type & PERF_SAMPLE_CALLCHAIN) {
		*end++ = s->frames;
		for (uint64_t i = 0; i < s->frames; i++)
			*end++ = s->ip + i;
	}
	if (l->type & PERF_SAMPLE_DATA_PAGE_SIZE)
		*end++ = s->page_bytes[event];
	words[0] = PERF_RECORD_SAMPLE | (uint64_t)(end - words) << 51;
	encoder_add(enc, event, (const struct perf_event_header *)words, o->times[event]);
	return 8 * (end - words);
}

static uint64_t maybe(uint64_t bits)
{
	return random_below(2) ? bits : 0;
}

static void add_run(struct encoder **encoders, const struct sample_layout *layouts, uint64_t *now)
{
	struct shape s = { random_below(4), random_below(6), { maybe(4096), maybe(4096) } };
	struct pattern pattern = { 1 + random_below(2), { 0, 1 } };
	size_t count = 1 + random_below(20);
	struct occurrence run[20];

	for (size_t i = 0; i < count; i++) {
		*now += random_below(1 << random_below(20));
		run[i] = (struct occurrence){ 4096 * (i + maybe(7)),
					      { *now, *now + random_below(999) } };
		for (uint32_t e = 0; e < pattern.len; e++) {
			pattern.sizes[e] = add(encoders[0], layouts, e, &s, &run[i]);
			if (!i)
				add(encoders[1], layouts, e, &s, run);
		}
	}
	assert_int_equal(encoder_add_occurrences(encoders[1], &pattern, run + 1, count - 1),
			 count - 1);
}

static void occurrences_give_the_same_chunk(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 200; seed++) {
		struct packer *packer = packer_new(1, false);
		struct buffer chunks[2] = { 0 };
		struct sample_layout layouts[2];
		struct encoder *encoders[2];
		uint64_t now = 1, common;

		random_seed(seed);
		common = HEAD | maybe(PERF_SAMPLE_ADDR);
		for (int e = 0; e < 2; e++)
			sample_layout_init(
				&layouts[e],
				&(struct perf_event_attr){
					.sample_type = common | maybe(PERF_SAMPLE_DATA_PAGE_SIZE) |
						       maybe(e ? 0 : PERF_SAMPLE_CALLCHAIN) },
				-1);
		for (int i = 0; i < 2; i++)
			encoders[i] =
				encoder_new(&(struct encoder_options){ .layouts = layouts,
								       .event_count = 2,
								       .kind = CHUNK_SAMPLES,
								       .chunk_bytes = 64 * KIB,
								       .stack_tree = seed % 2 });
		for (int run = 0; run < 30; run++)
			add_run(encoders, layouts, &now);
		for (int i = 0; i < 2; i++) {
			struct chunk_draft draft;

			encoder_draft(encoders[i], &draft);
			buffer_reserve(&chunks[i], chunk_bound(&draft));
			chunks[i].len = chunk_pack(packer, &draft, chunks[i].data);
			encoder_free(encoders[i]);
		}
		assert_int_equal(chunks[0].len, chunks[1].len);
		assert_memory_equal(chunks[0].data, chunks[1].data, chunks[0].len);
		buffer_free(&chunks[0]);
		buffer_free(&chunks[1]);
		packer_free(packer);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(occurrences_give_the_same_chunk) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
