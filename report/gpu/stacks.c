#include "report/gpu/stacks.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "read/passes/objects/sites.h"

#define MAX_DEPTH 128

struct stack {
	struct cpu_frame frames[MAX_DEPTH];
	size_t depth;
	uint64_t leaf_offset;
};

static bool belongs_to_cuda(const struct resolver *r, const struct cpu_frame *f)
{
	static const char *const libraries[] = { "libcuda", "libcupti", "libumrec" };
	static const char *const functions[] = { "cuda[A-Z]*", "cudaError cuda[A-Z]*", "__cuda*",
						 "*cudart*", "*__device_stub_*" };

	for (size_t i = 0; f->dso && i < ARRAY_LEN(libraries); i++) {
		if (!strncmp(basename(f->dso), libraries[i], strlen(libraries[i])))
			return true;
	}
	/* The runtime is often linked into the program, with its launch stubs. */
	for (size_t i = 0; f->function && i < ARRAY_LEN(functions); i++) {
		if (!fnmatch(functions[i], f->function, 0))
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
			struct cpu_frame frame = { at->function, l->dso, at->file, at->line };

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
	const struct cpu_frame *f = s->frames;
	const char *dso = f->dso ? basename(f->dso) : "unknown";

	if (!f->function)
		return xasprintf("%s+0x%" PRIx64, dso, s->leaf_offset);
	if (!f->file)
		return xasprintf("%s (%s)", f->function, dso);
	return xasprintf("%s %s:%" PRIu64, f->function, basename(f->file), f->line);
}

/* Code without a name is told apart by the offset in its description. */
static const struct cpu_stack *intern_stack(struct resolver *r, bool skips_cuda)
{
	struct symbolizer *names = r->analysis->symbolizer;
	struct cpu_stack found;
	struct stack s;
	char *leaf;

	list_frames(&s, r, skips_cuda);
	if (!s.depth)
		return NULL;
	leaf = describe_leaf(&s);
	found = (struct cpu_stack){ symbolizer_intern(names, leaf, strlen(leaf)),
				    symbolizer_intern(names, s.frames, s.depth * sizeof(*s.frames)),
				    s.depth };
	free(leaf);
	return symbolizer_intern(names, &found, sizeof(found));
}

const struct cpu_stack *cpu_stack_of_sample(struct resolver *r, const struct item *sample)
{
	resolver_unwind(r, sample);
	return intern_stack(r, false);
}

const struct cpu_stack *cpu_stack_of_instruction(struct resolver *r, uint64_t ip)
{
	r->stack.len = 0;
	*array_push(&r->stack) = resolver_locate(r, ip);
	return intern_stack(r, false);
}

const struct cpu_stack *cpu_stack_of_call(struct resolver *r, const struct client_record *call)
{
	resolver_take_frames(r, call);
	return intern_stack(r, true);
}
