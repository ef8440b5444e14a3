#include "tests/unit/support.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"

static void sizes_are_read_as_people_type_them(void **state)
{
	static const char *const good[] = { "8M",	  "8m",	     "8MiB",	"8MB",
					    "8 mib",	  " 8192k ", "8388608", "0x800000",
					    "0.0078125G", "8388608B" };
	static const char *const bad[] = { "", "M", "-8M", "8X", "8M8", "8 M B", "1e30G", "1.5" };
	uint64_t bytes;

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(good); i++) {
		assert_true(parse_size(good[i], &bytes));
		assert_int_equal(bytes, 8 * MIB);
	}
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_false(parse_size(bad[i], &bytes));
}

static void durations_are_read_as_people_type_them(void **state)
{
	static const char *const good[] = { "90m",	    "90min",
					    "1h30m",	    "1H 30MIN",
					    " 1.5 hours\n", "5400",
					    "1h29m60s",	    "1 hr 1799.5 s 500ms" };
	static const char *const bad[] = { "",	      "h",     "1h30", "1h-30m",
					   "1h 30 x", "1..5h", "h30m", "99999d99999d" };
	uint64_t ns;

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(good); i++) {
		assert_true(parse_duration(good[i], NS_PER_S, &ns));
		assert_int_equal(ns, 5400 * NS_PER_S);
	}
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_false(parse_duration(bad[i], NS_PER_S, &ns));
}

static void figures_never_round_a_loss_away(void **state)
{
	(void)state;
	assert_string_equal(format_percent(1, 1000000).text, "<0.1%");
	assert_string_equal(format_percent(999999, 1000000).text, ">99.9%");
	assert_string_equal(format_percent(0, 0).text, "0.0%");
	assert_string_equal(format_count(1234567).text, "1,234,567");
	assert_string_equal(format_count(UNKNOWN).text, "unknown");
	assert_string_equal(format_duration(2300).text, "2.3 us");
	assert_string_equal(format_memory(512 * KIB).text, "512 KiB");
}

static void cpu_lists_allow_holes_and_spaces(void **state)
{
	static const char *const bad[] = { "3-1", "a", "1-", "-1", "1--2", "8192", "0x1" };
	struct cpumask mask = mask_of(" 0-3, 8 ,62 - 65 271,\n");

	(void)state;
	assert_mask(&mask, "0-3,8,62-65,271");
	assert_int_equal(cpumask_count(&mask), 10);
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_false(cpumask_parse(&mask, bad[i]));
}

static void hostile_text_stays_text(void **state)
{
	static const char name[] = "\"\\\n\x1b[2J\xff\xc2\x9b\xe2\x80\xae\xc3\xa9\xed\xa0\x80\xc3";
	char *escaped = text_escape(name), *written;
	size_t len;
	struct json j = { .out = open_memstream(&written, &len) };

	(void)state;
	assert_string_equal(escaped, "\"\\\\x0a\\x1b[2J\\xff\\xc2\\x9b\\xe2\\x80\\xae\xc3\xa9"
				     "\\xed\\xa0\\x80\\xc3");
	json_string(&j, NULL, name);
	fclose(j.out);
	assert_string_equal(written, "\"\\\"\\\\\\u000a\\u001b[2J\\ufffd\\u009b\\u202e\xc3\xa9"
				     "\\ufffd\\ufffd\\ufffd\\ufffd\"");
	free(written);
	free(escaped);
}

static void map_agrees_with_an_array(void **state)
{
	uint64_t expected[300] = { 0 };
	struct map map = { 0 };

	(void)state;
	random_seed(1);
	for (int i = 0; i < 100000; i++) {
		uint64_t key = random_below(ARRAY_LEN(expected));

		assert_int_equal(map_get(&map, key << 12), expected[key]);
		expected[key] = random_below(2) ? i + 1 : 0;
		if (expected[key])
			map_put(&map, key << 12, expected[key]);
		else
			map_remove(&map, key << 12);
	}
	map_for_each (slot, &map) {
		assert_int_equal(slot->value, expected[slot->key >> 12]);
		expected[slot->key >> 12] = 0;
	}
	for (size_t key = 0; key < ARRAY_LEN(expected); key++)
		assert_int_equal(expected[key], 0);
	assert_ptr_equal(map_put_ptr(&map, 1, expected), expected);
	assert_ptr_equal(map_get_ptr(&map, 1), expected);
	assert_ptr_equal(map_remove(&map, 1), expected);
	assert_null(map_remove(&map, 1));
	map_free(&map);
}

static void min_and_max_read_a_moving_counter_once(void **state)
{
	uint64_t counter = 5;

	(void)state;
	assert_int_equal(MIN(5, counter++), 5);
	assert_int_equal(MAX(counter++, MIN(2, 3)), 6);
	assert_int_equal(counter, 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_are_read_as_people_type_them),
		cmocka_unit_test(durations_are_read_as_people_type_them),
		cmocka_unit_test(figures_never_round_a_loss_away),
		cmocka_unit_test(cpu_lists_allow_holes_and_spaces),
		cmocka_unit_test(hostile_text_stays_text),
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(min_and_max_read_a_moving_counter_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
