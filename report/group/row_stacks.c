#include "report/group/row_stacks.h"

static size_t limited(const struct row_stacks *index, size_t depth)
{
	return index->max_depth ? MIN(depth, index->max_depth) : depth;
}

static int compare_entries(const void *left, const void *right)
{
	return COMPARE((uintptr_t)((const struct row_stack *)left)->row,
		       (uintptr_t)((const struct row_stack *)right)->row);
}

void row_stacks_index(struct row_stacks *index, const struct grouping *rows,
		      const struct grouping *stacks)
{
	array_for_each (stack, &stacks->groups) {
		const char *const *names = (const char *const *)(*stack)->values[rows->keys.len];
		size_t depth = 0;

		while (names[depth])
			depth++;
		*array_push(&index->entries) =
			(struct row_stack){ grouping_find(rows, (*stack)->values), *stack, names,
					    limited(index, depth) };
	}
	array_sort(&index->entries, compare_entries);
}

static bool is_of_code(enum sort_key key)
{
	return key == KEY_SYM || key == KEY_DSO || key == KEY_LINE;
}

struct key_list row_stacks_frame_keys(const struct key_list *keys)
{
	struct key_list own = {
		1, { key_list_has(keys, KEY_LINE) ? KEY_FRAMES_AND_LINES : KEY_FRAMES }
	};

	for (size_t i = 0; i < keys->len; i++) {
		if (!is_of_code(keys->items[i]))
			key_list_add(&own, keys->items[i]);
	}
	return own;
}

/* A frame decides the keys of code, and the others are the sample's. */
static struct group *row_of_frame(struct grouping *rows, const struct group *stack,
				  const struct call_frames *frames, size_t at)
{
	const uint64_t *other = &stack->values[1];
	uint64_t values[KEY_COUNT];

	for (size_t i = 0; i < rows->keys.len; i++) {
		enum sort_key key = rows->keys.items[i];

		if (key == KEY_DSO)
			values[i] = (uintptr_t)((const struct function_key *)frames->functions[at])
					    ->dso;
		else if (is_of_code(key))
			values[i] = key == KEY_SYM ? frames->functions[at] : frames->lines[at];
		else
			values[i] = *other++;
	}
	return grouping_find_or_add(rows, values);
}

void row_stacks_include(struct row_stacks *index, struct grouping *inclusive,
			const struct grouping *frames, bool keeps_stacks)
{
	struct map last_stacks = { 0 }; /* by row, the stack that was last added to it */

	array_for_each (each, &frames->groups) {
		struct group *stack = *each;
		struct call_frames f = call_frames_of(stack->values[0]);
		size_t depth = limited(index, f.depth);

		/* Of a recursion's frames, the one that is met first has all the others in its
		 * part. */
		for (size_t step = 0; step < depth; step++) {
			size_t at = index->top_down ? depth - 1 - step : step;
			struct group *row = row_of_frame(inclusive, stack, &f, at);

			if (map_get_ptr(&last_stacks, (uintptr_t)row) == stack)
				continue;
			map_put_ptr(&last_stacks, (uintptr_t)row, stack);
			group_add_sums(row, stack);
			if (keeps_stacks)
				*array_push(&index->entries) =
					(struct row_stack){ row, stack,
							    f.names + (index->top_down ? 0 : at),
							    depth - step };
		}
	}
	map_free(&last_stacks);
	array_sort(&index->entries, compare_entries);
}

void row_stacks_list(const struct row_stacks *index, const struct group *row,
		     struct stack_list *list)
{
	const struct row_stack *entries = index->entries.items;
	size_t low = 0, high = index->entries.len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if ((uintptr_t)entries[middle].row < (uintptr_t)row)
			low = middle + 1;
		else
			high = middle;
	}
	for (list->len = 0; low < index->entries.len && entries[low].row == row; low++) {
		struct stack_sum *s = array_push(list);

		*s = (struct stack_sum){ entries[low].names, entries[low].depth };
		memcpy(s->sums, entries[low].stack->sums, sizeof(s->sums));
	}
}
