/* What the unit tests share: cmocka, seeded random numbers, and made-up sysfs trees. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* cmocka's macro of this name would hide ours. */
#undef fail

#include "base/cpumask.h"
#include "base/message.h"

#define assert_contains(text, part)                                                                \
	do {                                                                                       \
		if (!strstr(text, part))                                                           \
			assert_string_equal(text, part);                                           \
	} while (0)

void random_seed(uint64_t seed);
uint64_t random_word(void);
uint64_t random_below(uint64_t limit);

/* For cmocka's setup and teardown. The state is the path of an empty directory. */
int scratch_setup(void **state);
int scratch_teardown(void **state);

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

/* Writes @text and a newline to @root/@path, making the directories. */
__attribute__((format(printf, 3, 4))) void put_file(const char *root, const char *text,
						    const char *path, ...);

struct cpumask mask_of(const char *list);
void assert_mask(const struct cpumask *mask, const char *list);

/*
 * A synthetic machine with @nodes packages of @cores cores, each a NUMA node. Linux numbers the
 * first thread of every core before any second one, and so does this.
 */
void put_machine(const char *root, int nodes, int cores, int threads);
