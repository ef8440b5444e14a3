/* The address-space index against a plain search, on seeded random histories. */
#include "tests/unit/support.h"

#include "symbols/space.h"

static const struct mapping *plain_search(const struct space *s, uint64_t address, uint64_t time)
{
	const struct mapping *found = NULL;

	array_for_each (m, &s->mappings) {
		if (m->start <= address && address < m->end && m->from <= time)
			found = m;
	}
	return found || !s->parent ? found : plain_search(s->parent, address, s->forked_at);
}

static void lookups_match_a_plain_search(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 200; seed++) {
		struct space spaces[3] = { 0 };
		struct space_cache cache = { 0 };
		uint64_t address = 0, time = 0;

		random_seed(seed);
		for (int i = 0; i < 3; i++) {
			spaces[i].parent = i ? &spaces[i - 1] : NULL;
			spaces[i].forked_at = time = 50 * i;
			for (uint64_t left = random_below(40); left; left--) {
				struct mapping m = { .start = random_below(200) };

				m.end = m.start + 1 + random_below(30);
				m.from = random_below(seed % 4 == 1 ? 50 : 5)
						 ? time += random_below(8)
						 : 0;
				space_add(&spaces[i], &m);
				/* Odd seeds index as a live recording does, a few mappings at a
				 * time. */
				if (seed % 2 && !random_below(3))
					space_index(&spaces[i]);
			}
			space_index(&spaces[i]);
		}
		for (int i = 0; i < 3000; i++) {
			const struct space *s = &spaces[i / 1000];

			/* Small steps, so that the cache answers too. */
			address = (address + random_below(7) + 238) % 240;
			time = (time + random_below(7) + 298) % 300;
			assert_ptr_equal(space_find(s, address, time, &cache),
					 plain_search(s, address, time));
		}
		for (int i = 0; i < 3; i++)
			space_fini(&spaces[i]);
	}
}

static void growth_indexes_each_mapping_a_few_times(void **state)
{
	struct space space = { 0 };
	struct space_cache cache;
	const struct mapping *first = NULL;
	size_t indexed = 0;

	(void)state;
	for (uint64_t i = 0; i < 4096; i++) {
		const struct space_run *newest;

		space_add(&space,
			  &(struct mapping){ .start = 2 * i, .end = 2 * i + 1, .from = i + 1 });
		space_index(&space);
		newest = &space.runs.items[space.runs.len - 1];
		indexed += newest->end - newest->first;
		assert_true(space.runs.len <= 13);
		first = first ? first : space_search(&space, 0, 1, &cache);
	}
	assert_true(indexed < 4096 * 20);
	assert_int_equal(first->end, 1);
	space_fini(&space);
}

static void assert_same_at(const struct space *a, const struct space *b, uint64_t time,
			   bool exactly)
{
	for (uint64_t address = 0; address < 14; address++) {
		const struct mapping *x =
			space_search(a, address, time, &(struct space_cache){ 0 });
		const struct mapping *y =
			space_search(b, address, time, &(struct space_cache){ 0 });

		assert_int_equal(!x, !y);
		if (x && y && exactly)
			assert_int_equal(x->offset, y->offset);
	}
}

static void compacting_keeps_the_answers_that_are_needed(void **state)
{
	const struct mapped_file anonymous = { "//anon" };
	const uint64_t forks[] = { 100, 101, 500 }, before = 900;

	(void)state;
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct space whole = { 0 }, compact = { 0 };

		random_seed(seed);
		for (uint64_t time = 1, serial = 0; time < 1000; time += random_below(2)) {
			struct mapping m = { random_below(10), .offset = serial++, time,
					     &anonymous };

			m.end = m.start + 1 + random_below(3);
			space_add(&whole, &m);
			space_add(&compact, &m);
		}
		space_index(&whole);
		space_index(&compact);
		space_compact(&compact, before, forks, ARRAY_LEN(forks));
		assert_true(compact.mappings.len < whole.mappings.len / 4);
		for (uint64_t time = 0; time <= 1000; time++)
			assert_same_at(&whole, &compact, time, time >= before);
		for (size_t i = 0; i < ARRAY_LEN(forks); i++)
			assert_same_at(&whole, &compact, forks[i], true);
		space_fini(&whole);
		space_fini(&compact);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lookups_match_a_plain_search),
		cmocka_unit_test(compacting_keeps_the_answers_that_are_needed),
		cmocka_unit_test(growth_indexes_each_mapping_a_few_times)
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
