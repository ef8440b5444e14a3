/* Hits become offsets in files, for the right part, and every limit that costs names is flagged. */
#include "tests/unit/support.h"

#include <sys/mman.h>

#include "base/units.h"
#include "record/names/code_map.h"

/* No process has a pid this high, so all of these count as ended. */
#define PARENT 5000000
#define CODE_START 0x10000
#define CODE_OFFSET 0x1000

static void open_map(struct code_map *map, struct hit_set *set)
{
	code_map_init(map, 0, 0);
	*set = (struct hit_set){ &map->hits };
	code_map_note(map,
		      &(struct sideband){ .type = PERF_RECORD_MMAP2,
					  .pid = PARENT,
					  .name = "/app",
					  .inode = 1,
					  .start = CODE_START,
					  .len = 16 * MIB,
					  .offset = CODE_OFFSET,
					  .prot = PROT_EXEC },
		      1);
}

static void note_fork(struct code_map *map, uint32_t pid)
{
	code_map_note(
		map,
		&(struct sideband){
			.type = PERF_RECORD_FORK, .pid = pid, .tid = pid, .parent_pid = PARENT },
		1);
}

/* Takes the offsets of /app, and returns how many there are. */
static size_t take_offsets(struct code_map *map, uint64_t first)
{
	struct hit_code code;
	size_t count;

	assert_true(code_map_take(map, 1, &code));
	count = code.offsets.len;
	assert_int_equal(count ? code.offsets.items[0] : 0, first);
	array_free(&code.offsets);
	return count;
}

static void forked_processes_share_their_offsets_and_are_forgotten(void **state)
{
	struct code_map map;
	struct hit_set set;

	(void)state;
	open_map(&map, &set);
	for (uint32_t pid = PARENT + 1; pid <= PARENT + 500; pid++) {
		note_fork(&map, pid);
		for (uint64_t i = 0; i < 100; i++)
			hit_set_add(&set, pid, CODE_START + i);
	}
	hit_set_end_part(&set);
	code_map_resolve(&map, UINT64_MAX, UINT64_MAX);
	assert_int_equal(take_offsets(&map, CODE_OFFSET), 100);
	code_map_prune(&map, clock_ns(CLOCK_MONOTONIC));
	assert_int_equal(map.processes.len, 501);
	code_map_prune(&map, clock_ns(CLOCK_MONOTONIC) + 60 * NS_PER_S);
	assert_int_equal(map.processes.len + map.entries, 0);
	code_map_fini(&map);
}

static void hits_queued_during_a_cut_serve_both_parts(void **state)
{
	struct code_map map;
	struct hit_set set;

	(void)state;
	open_map(&map, &set);
	for (uint64_t i = 0; i < 4; i++) {
		hit_set_add(&set, PARENT, CODE_START + i);
		hit_set_end_part(&set);
		/* They come before the cut, twice during it, and after all readers have left. */
		map.hits.batches.items[i].queued_at = 10 * (i + 1);
		map.hits.batches.items[i].ends_part = i % 2;
	}
	code_map_resolve(&map, 15, 35);
	assert_int_equal(take_offsets(&map, CODE_OFFSET), 3);
	code_map_resolve(&map, UINT64_MAX, UINT64_MAX);
	assert_int_equal(take_offsets(&map, CODE_OFFSET + 2), 2);
	code_map_fini(&map);
}

static void limits_are_flagged(void **state)
{
	struct code_map map;
	struct hit_set set;

	(void)state;
	open_map(&map, &set);
	for (uint64_t i = 0; i < 4100000; i++)
		hit_set_add(&set, PARENT, CODE_START + i % 2100000);
	hit_set_end_part(&set);
	assert_true(map.hits.overflowed);
	code_map_resolve(&map, UINT64_MAX, UINT64_MAX);
	assert_true(map.has_too_many_offsets);
	assert_int_equal(map.offset_count, 2000000);
	assert_false(map.has_too_many_mappings);
	map.entries = 1000000;
	note_fork(&map, PARENT + 1);
	assert_true(map.has_too_many_mappings);
	code_map_fini(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(forked_processes_share_their_offsets_and_are_forgotten),
		cmocka_unit_test(hits_queued_during_a_cut_serve_both_parts),
		cmocka_unit_test(limits_are_flagged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
