#include "symbols/store.h"

#define BLOCK_BYTES (96 * KIB)

/* The block only borrows the strings. Returns the bytes added, roughly. */
static size_t add_place(struct symbol_block *block, uint64_t offset, const struct place *place)
{
	size_t bytes = 0;

	if (place->depth == 1 && !place->frames[0].function && !place->frames[0].file)
		return 0;
	for (const struct source_place *f = place->frames; f < place->frames + place->depth; f++) {
		*array_push(&block->entries) = (struct symbol_entry){ offset, (char *)f->function,
								      (char *)f->file, f->line };
		bytes += 24 + (f->function ? strlen(f->function) : 0) +
			 (f->file ? strlen(f->file) : 0);
	}
	return bytes;
}

struct global_writer {
	struct symbol_block block;
	size_t bytes;
	symbol_block_fn *emit;
	void *context;
	bool more;
};

static void flush_globals(struct global_writer *w)
{
	w->more = w->more && (!w->block.globals.len || w->emit(w->context, &w->block));
	w->block.globals.len = w->bytes = 0;
}

static void add_global(void *writer, const struct global_entry *global)
{
	struct global_writer *w = writer;

	*array_push(&w->block.globals) = *global;
	w->bytes += 16 + (global->name ? strlen(global->name) : 0);
	if (w->bytes >= BLOCK_BYTES)
		flush_globals(w);
}

static bool store_globals(struct symbolizer *s, struct code *code, struct global_writer w)
{
	symbolizer_list_globals(s, code, add_global, &w);
	flush_globals(&w);
	array_free(&w.block.globals);
	return w.more;
}

bool symbols_store(struct symbolizer *s, const struct hit_code *hits, enum detail detail,
		   symbol_block_fn *emit, void *context)
{
	struct code *code = symbolizer_code(s, hits);
	struct symbol_block block = { hits->path, hits->inode, hits->build_id };
	struct map done = { 0 };
	size_t bytes = 0;
	bool more = !hits->with_globals ||
		    store_globals(s, code, (struct global_writer){ block, 0, emit, context, true });

	for (size_t i = 0; i < hits->offsets.len && more; i++) {
		uint64_t offset = hits->offsets.items[i];

		if (!map_get(&done, offset))
			bytes += add_place(&block, offset,
					   symbolizer_place(s, code, offset, detail));
		map_put(&done, offset, 1);
		if (bytes >= BLOCK_BYTES || (bytes && i + 1 == hits->offsets.len)) {
			more = emit(context, &block);
			block.entries.len = bytes = 0;
		}
	}
	map_free(&done);
	array_free(&block.entries);
	return more;
}
