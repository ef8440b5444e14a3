/* A list of address ranges, each with a value. Add them all, sort the list once, then search it. */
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

static inline void range_list_add(struct range_list *list, uint64_t start, uint64_t size,
				  uint64_t value)
{
	*array_push(list) = (struct address_range){ start, start + size, value };
}

/* Sorts the ranges by their start. Ranges that start together keep their order. */
void range_list_sort(struct range_list *list);

/* Returns the last range that starts at or below @address, or NULL. */
const struct address_range *range_list_floor(const struct range_list *list, uint64_t address);

/* Returns the range that holds @address, or NULL. Of nested ranges, it returns the innermost. */
const struct address_range *range_list_find(const struct range_list *list, uint64_t address);
