#include "symbols/shared.h"

#include <xxhash.h>

/* Past this many, the binaries that the last recording did not use are closed. */
#define MAX_KEPT 256

static void free_code(void *code)
{
	code_free(code);
}

struct shared_symbols *shared_symbols_hold(struct shared_symbols *shared)
{
	shared = shared ? shared : xcalloc(1, sizeof(*shared));
	shared->users++;
	return shared;
}

void shared_symbols_release(struct shared_symbols *shared)
{
	if (!shared || --shared->users)
		return;
	map_free_with(&shared->codes, free_code);
	kallsyms_free(&shared->kallsyms);
	free(shared);
}

/* Ranks on different hosts have the same build id under different inodes. */
static uint64_t key_of(const struct hit_code *id)
{
	uint64_t seed = id->build_id.len ? XXH3_64bits(id->build_id.bytes,
						       MIN(id->build_id.len, BUILD_ID_MAX))
					 : id->inode;

	return XXH3_64bits_withSeed(id->path, strlen(id->path), seed);
}

void shared_symbols_keep(struct shared_symbols *shared, struct map *codes)
{
	if (shared->codes.len > MAX_KEPT)
		map_free_with(&shared->codes, free_code);
	map_for_each (slot, codes) {
		struct code *code = slot->ptr;

		if (!code->binary || !code->binary->path ||
		    map_get(&shared->codes, key_of(&code->id))) {
			code_free(code);
			continue;
		}
		map_free(&code->stored);
		map_put_ptr(&shared->codes, key_of(&code->id), code);
	}
	map_free(codes);
}

void shared_symbols_reuse(struct shared_symbols *shared, struct code *code,
			  const struct symbolizer_options *options)
{
	struct code *old = map_get_ptr(&shared->codes, key_of(&code->id));

	if (!old || !code_is_in(code, options, old->binary))
		return;
	map_remove(&shared->codes, key_of(&code->id));
	code->tried = true;
	code->tried_dwarf = old->tried_dwarf;
	code->binary = old->binary;
	code->functions = old->functions;
	code->source = old->source;
	code->rules = old->rules;
	*old = (struct code){ .variables = old->variables,
			      .segments = old->segments,
			      .jit = old->jit };
	code_free(old);
}
