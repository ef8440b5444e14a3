#include "report/views/um/stacks.h"

#include <inttypes.h>

#include "read/passes/objects/sites.h"

#define MAX_DEPTH 128

struct stack {
	struct um_frame frames[MAX_DEPTH];
	size_t depth;
	uint64_t leaf_offset;
};

static bool belongs_to_cuda(const struct resolver *r, const struct um_frame *f)
{
	static const char *const libraries[] = { "libcuda", "libcupti", "libumrec" };

	for (size_t i = 0; f->dso && i < ARRAY_LEN(libraries); i++) {
		if (!strncmp(basename(f->dso), libraries[i], strlen(libraries[i])))
			return true;
	}
	return f->function && is_allocator_wrapper(f->function, f->file, r->analysis->wrappers);
}

static void list_frames(struct stack *s, struct resolver *r, bool skips_cuda)
{
	s->depth = s->leaf_offset = 0;
	array_for_each (l, &r->stack) {
		const struct place *place = resolver_place(r, l, DETAIL_SOURCE);

		for (size_t i = 0; i < place->depth && s->depth < MAX_DEPTH; i++) {
			const struct source_place *at = &place->frames[i];
			struct um_frame frame = { at->function, l->dso, at->file, at->line };

			if (!s->depth && skips_cuda && belongs_to_cuda(r, &frame))
				continue;
			if (!s->depth)
				s->leaf_offset = l->code ? l->offset : l->ip;
			s->frames[s->depth++] = frame;
		}
	}
}

static char *describe_leaf(const struct stack *s)
{
	const struct um_frame *f = s->frames;
	const char *dso = f->dso ? basename(f->dso) : "unknown";

	if (!f->function)
		return xasprintf("%s+0x%" PRIx64, dso, s->leaf_offset);
	if (!f->file)
		return xasprintf("%s (%s)", f->function, dso);
	return xasprintf("%s %s:%" PRIu64, f->function, basename(f->file), f->line);
}

static struct um_row *row_of_stack(struct um_rows *rows, struct resolver *r, bool skips_cuda)
{
	struct symbolizer *names = r->analysis->symbolizer;
	struct um_row *row;
	struct stack s;
	const void *key[2];
	char *leaf;

	list_frames(&s, r, skips_cuda);
	if (!s.depth)
		return um_rows_find_or_add(rows, NULL);
	leaf = describe_leaf(&s);
	key[0] = symbolizer_intern(names, leaf, strlen(leaf));
	key[1] = symbolizer_intern(names, s.frames, s.depth * sizeof(*s.frames));
	free(leaf);
	row = um_rows_find_or_add(rows, symbolizer_intern(names, key, sizeof(key)));
	row->name = key[0];
	row->frames = key[1];
	row->depth = s.depth;
	return row;
}

struct um_row *um_stack_of_sample(struct um_rows *rows, struct resolver *r,
				  const struct item *sample)
{
	resolver_unwind(r, sample);
	return row_of_stack(rows, r, false);
}

struct um_row *um_stack_of_instruction(struct um_rows *rows, struct resolver *r, uint64_t ip)
{
	r->stack.len = 0;
	*array_push(&r->stack) = resolver_locate(r, ip);
	return row_of_stack(rows, r, false);
}

struct um_row *um_stack_of_call(struct um_rows *rows, struct resolver *r,
				const struct client_record *call)
{
	resolver_take_frames(r, call);
	return row_of_stack(rows, r, true);
}
