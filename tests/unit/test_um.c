/* The driver's prefetch rule, what the residency makes of advice, and the search for bounces. */
#include "tests/unit/support.h"

#include "read/passes/gpu/bounces.h"
#include "read/passes/gpu/residency.h"

#define BASE 0x7f0000000000ULL
#define CPU DEVICE_CPU

enum {
	READ = 1,
	WRITE = 2,
	SET_READ_MOSTLY = 1,
	SET_PREFERRED = 3,
	UNSET_PREFERRED = 4,
};

/* The rule again, a page at a time and from the top down. */
static struct page_set plain_rule(unsigned int page, unsigned int pages, struct page_set resident,
				  uint64_t threshold)
{
	for (unsigned int span = UM_BLOCK_PAGES; span > 1; span /= 2) {
		unsigned int first = page / span * span, end = MIN(first + span, pages), marked = 0;

		for (unsigned int i = first; i < end; i++)
			marked += page_set_has(&resident, i) || i / 16 == page / 16;
		if (marked * 100ULL > (end - first) * threshold)
			return page_range(first, end);
	}
	return page_range(page, page + 1);
}

static void the_rule_matches_a_plain_one(void **state)
{
	(void)state;
	random_seed(6);
	for (int i = 0; i < 20000; i++) {
		unsigned int pages = 1 + random_below(UM_BLOCK_PAGES), page = random_below(pages);
		struct um_driver_values driver = { 1, i % 2 ? 51 : random_below(101), 1 };
		struct page_set resident = { 0 }, found, expected;

		for (uint64_t runs = random_below(8); runs; runs--) {
			unsigned int first = random_below(pages), end = first + random_below(100);

			resident = page_set_or(resident, page_range(first, MIN(end, pages)));
		}
		found = prefetch_predict(&driver, page, pages, resident, (struct page_set){ 0 });
		expected = plain_rule(page, pages, resident, driver.prefetch_threshold);
		assert_memory_equal(&found, &expected, sizeof(found));
	}
}

static int new_residency(void **state)
{
	*state = xmemdup(&(struct residency){ .driver = UM_DRIVER_DEFAULTS },
			 sizeof(struct residency));
	return 0;
}

static int free_residency(void **state)
{
	residency_free(*state);
	free(*state);
	return 0;
}

/* From here on, offsets and sizes are in KiB. */
static void block(struct residency *r, enum client_type type, uint64_t offset, uint64_t size)
{
	residency_take(r, &(struct client_record){
				  .type = type,
				  .alloc = { CALL_MANAGED, 0, BASE + offset * KIB, size * KIB } });
}

static void advise(struct residency *r, uint64_t size, uint64_t advice, uint32_t device)
{
	residency_take(
		r, &(struct client_record){ .type = CLIENT_ADVICE,
					    .advice = { 0, BASE, size * KIB, advice, device } });
}

static struct prediction fault(struct residency *r, uint32_t processor, uint64_t offset,
			       uint64_t access)
{
	return residency_fault(
		r, 1,
		&(struct um_values){ .kind = processor == CPU ? UM_CPU_FAULT : UM_GPU_FAULT,
				     .address = BASE + offset * KIB,
				     .flags = access,
				     .from = processor });
}

#define assert_brings(call, migrated_kib, fresh_kib)                                               \
	do {                                                                                       \
		struct prediction made = call;                                                     \
		assert_int_equal(page_set_count(made.migrated) * 4, migrated_kib);                 \
		assert_int_equal(page_set_count(made.fresh) * 4, fresh_kib);                       \
	} while (0)

static void a_range_comes_along_though_a_smaller_one_does_not(void **state)
{
	for (uint64_t chunk = 1; chunk < 8; chunk += 2)
		assert_brings(fault(*state, 0, 64 * chunk, WRITE), 0, 64);
	assert_brings(fault(*state, 0, 0, WRITE), 0, 256);
}

static void a_fault_can_both_migrate_and_populate(void **state)
{
	assert_brings(fault(*state, CPU, 192, WRITE), 0, 64);
	assert_brings(fault(*state, 0, 0, WRITE), 0, 64);
	assert_brings(fault(*state, 0, 64, WRITE), 0, 64);
	assert_brings(fault(*state, 0, 128, WRITE), 64, 64);
	assert_brings(fault(*state, 0, 132, WRITE), 0, 0);
}

static void the_preferred_location_gets_a_whole_block(void **state)
{
	block(*state, CLIENT_ALLOC, 0, 2048 + 192);
	advise(*state, 2048 + 192, SET_PREFERRED, 1);
	assert_brings(fault(*state, 1, 8, WRITE), 0, 2048);
	assert_brings(fault(*state, 1, 2048, WRITE), 0, 256);
	assert_brings(fault(*state, CPU, 0, WRITE), 4, 0);
	advise(*state, 2048, UNSET_PREFERRED, 0);
	assert_brings(fault(*state, CPU, 512, WRITE), 64, 0);
}

static void read_mostly_pages_are_copied_until_written(void **state)
{
	advise(*state, 2048, SET_READ_MOSTLY, 0);
	assert_brings(fault(*state, CPU, 0, WRITE), 0, 64);
	assert_brings(fault(*state, 0, 0, READ), 64, 0);
	assert_brings(fault(*state, CPU, 0, READ), 0, 0);
	assert_brings(fault(*state, CPU, 0, WRITE), 0, 0);
	assert_brings(fault(*state, 0, 0, READ), 4, 0);
}

static void a_prefetch_populates(void **state)
{
	advise(*state, 4096, 0, 0);
	assert_brings(fault(*state, CPU, 3072, WRITE), 64, 0);
}

static void thrashing_pages_stay_behind(void **state)
{
	residency_take(*state, &(struct client_record){
				       .type = CLIENT_UM,
				       .um = { UM_THRASHING, 0, BASE + 32 * KIB, 4 * KIB } });
	assert_brings(fault(*state, 0, 0, WRITE), 0, 4);
	assert_brings(fault(*state, 0, 64, WRITE), 0, 120);
	assert_brings(fault(*state, 0, 32, WRITE), 0, 4);
}

static void a_release_empties_its_blocks_and_no_others(void **state)
{
	block(*state, CLIENT_ALLOC, 0, 2048);
	block(*state, CLIENT_ALLOC, 2048, 8);
	block(*state, CLIENT_ALLOC, 2056, 8);
	advise(*state, 4096, 0, 0);
	block(*state, CLIENT_FREE, 0, 0);
	block(*state, CLIENT_FREE, 2048, 0);
	assert_brings(fault(*state, CPU, 0, WRITE), 0, 64);
	assert_brings(fault(*state, CPU, 2056, WRITE), 64, 0);
	block(*state, CLIENT_FREE, 2056, 0);
	assert_brings(fault(*state, 0, 2056, WRITE), 0, 64);
}

static void swing(struct moves *moves, uint64_t offset, uint64_t size, int times)
{
	for (int i = 0; i < times; i++)
		moves_add(moves, (struct move){ .time = moves->len,
						.address = BASE + offset * KIB,
						.bytes = size * KIB,
						.from = i % 2 ? 0 : CPU,
						.to = i % 2 ? CPU : 0 });
}

static void a_range_is_just_the_pages_that_bounce(void **state)
{
	struct bounces found = { 0 };
	struct moves moves = { 0 };

	(void)state;
	swing(&moves, 0, 8192, 2);
	swing(&moves, 2040, 24, 2);
	swing(&moves, 2068, 4, 6);
	bounces_find(&found, &moves, "file");
	assert_int_equal(found.len, 2);
	assert_int_equal(found.items[0].start, BASE + 2040 * KIB);
	assert_int_equal(found.items[0].end, BASE + 2064 * KIB);
	assert_int_equal(found.items[0].moves, 4);
	assert_int_equal(found.items[0].bytes, 4 * 24 * KIB);
	assert_int_equal(found.items[1].moves, 8);
	assert_int_equal(found.items[1].bytes, 8 * 4 * KIB);
	bounces_free(&found);
	array_free(&moves);
}

#define residency_test(test) cmocka_unit_test_setup_teardown(test, new_residency, free_residency)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_rule_matches_a_plain_one),
		residency_test(a_range_comes_along_though_a_smaller_one_does_not),
		residency_test(a_fault_can_both_migrate_and_populate),
		residency_test(the_preferred_location_gets_a_whole_block),
		residency_test(read_mostly_pages_are_copied_until_written),
		residency_test(a_prefetch_populates),
		residency_test(thrashing_pages_stay_behind),
		residency_test(a_release_empties_its_blocks_and_no_others),
		cmocka_unit_test(a_range_is_just_the_pages_that_bounce),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
