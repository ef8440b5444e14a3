#include "symbols/ranges.h"

#define DIGIT_BITS 11
#define DIGITS (1 << DIGIT_BITS)

/* A function can have aliases and smaller symbols inside it, but not many. */
#define MAX_NESTED 32

/* A radix sort: qsort() on a compiler's symbols would cost as much as recording it does. */
void range_list_sort(struct range_list *list)
{
	struct address_range *spare = xrealloc(NULL, list->len, sizeof(*spare));
	uint64_t varying = 0;

	array_for_each (range, list)
		varying |= range->start ^ list->items[0].start;
	for (unsigned int shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		struct address_range *from = list->items;
		uint32_t next[DIGITS + 1] = { 0 };

		array_for_each (range, list)
			next[(range->start >> shift) % DIGITS + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			next[digit] += next[digit - 1];
		array_for_each (range, list)
			spare[next[(range->start >> shift) % DIGITS]++] = *range;
		list->items = spare;
		list->cap = list->len;
		spare = from;
	}
	free(spare);
}

const struct address_range *range_list_floor(const struct range_list *list, uint64_t address)
{
	size_t low = 0, high = list->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (list->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &list->items[low - 1] : NULL;
}

const struct address_range *range_list_find(const struct range_list *list, uint64_t address)
{
	const struct address_range *last = range_list_floor(list, address);

	for (ptrdiff_t back = 0; last && back < MAX_NESTED && back <= last - list->items; back++) {
		if (address < last[-back].end)
			return last - back;
	}
	return NULL;
}
