/* What a fork does to a process's live blocks. */
#include "tests/unit/support.h"

#include <linux/perf_event.h>

#include "read/passes/objects/blocks.h"

enum {
	PARENT = 10,
	CHILD = 11,
};

static bool child_has(struct live_blocks *b, uint64_t address)
{
	return extents_find(live_blocks_of(b, CHILD)->layers[LAYER_BLOCKS], address);
}

static void assert_inherits(uint32_t parent_tid, bool is_carried, bool inherits)
{
	struct live_blocks b = { .page_bytes = 4096 };

	live_blocks_add(&b, PARENT, PARENT, CALL_MALLOC, &(struct object){ NULL, 1, 0x1000, 16 });
	live_blocks_add(&b, CHILD, CHILD, CALL_MALLOC, &(struct object){ NULL, 2, 0x2000, 16 });
	live_blocks_take_sideband(&b,
				  &(struct sideband){ .type = PERF_RECORD_FORK,
						      .pid = CHILD,
						      .tid = CHILD,
						      .parent_pid = PARENT,
						      .parent_tid = parent_tid },
				  is_carried);
	assert_int_equal(child_has(&b, 0x1000), inherits);
	assert_int_equal(child_has(&b, 0x2000), !inherits);
	live_blocks_free(&b);
}

static void a_carried_fork_passes_blocks_on_only_without_a_parent_thread(void **state)
{
	(void)state;
	assert_inherits(PARENT, false, true);
	assert_inherits(0, true, true);
	assert_inherits(PARENT, true, false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_carried_fork_passes_blocks_on_only_without_a_parent_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
