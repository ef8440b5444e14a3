/* Address ranges with a value each: add them all, sort once, then search. */
#pragma once

#include "base/alloc.h"

#include <stdint.h>

struct address_range {
	uint64_t start, end;
	uint64_t value;
};

struct range_list {
	struct address_range *items;
	size_t len, cap;
};

/* By their start. Ranges that start together keep their order. */
void range_list_sort(struct range_list *list);

/* The last range that holds @address, among those that start nearest below it; or NULL. */
const struct address_range *range_list_find(const struct range_list *list, uint64_t address);
