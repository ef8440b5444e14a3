#include "symbols/store.h"

#define BLOCK_BYTES (96 * KIB)

/* The block only borrows its strings. */
struct block_writer {
	struct symbol_block block;
	symbol_block_fn *emit;
	void *context;
	size_t bytes; /* of the block, roughly */
	bool stopped;
};

static void flush(struct block_writer *w, size_t least_bytes)
{
	if (w->bytes < least_bytes)
		return;
	w->stopped = w->stopped || !w->emit(w->context, &w->block);
	w->block.entries.len = w->block.globals.len = w->block.loads.len = w->bytes = 0;
}

static void add_place(struct block_writer *w, uint64_t offset, const struct place *place)
{
	if (place->depth == 1 && !place->frames[0].function && !place->frames[0].file)
		return;
	for (const struct source_place *f = place->frames; f < place->frames + place->depth; f++) {
		*array_push(&w->block.entries) =
			(struct symbol_entry){ offset, (char *)f->function, (char *)f->file,
					       f->line, f->flags };
		w->bytes += 24 + (f->function ? strlen(f->function) : 0) +
			    (f->file ? strlen(f->file) : 0);
	}
	flush(w, BLOCK_BYTES);
}

static void add_global(void *writer, const struct global_entry *global)
{
	struct block_writer *w = writer;

	*array_push(&w->block.globals) = *global;
	w->bytes += 16 + (global->name ? strlen(global->name) : 0);
	flush(w, BLOCK_BYTES);
}

static void add_load(void *writer, const struct jit_load *load)
{
	struct block_writer *w = writer;

	*array_push(&w->block.loads) = *load;
	w->bytes += 32 + strlen(load->name);
	flush(w, BLOCK_BYTES);
}

bool symbols_store(struct symbolizer *s, const struct hit_code *hits, enum detail detail,
		   symbol_block_fn *emit, void *context)
{
	struct code *code = symbolizer_code(s, hits);
	struct block_writer w = { { hits->path, hits->inode, hits->build_id }, emit, context };
	struct map done = { 0 };

	if (hits->with_globals)
		symbolizer_list_globals(s, code, add_global, &w);
	if (hits->is_jit)
		symbolizer_list_loads(s, code, hits->offsets.items, hits->offsets.len, add_load,
				      &w);
	flush(&w, 1);
	array_for_each (offset, &hits->offsets) {
		if (!w.stopped && !map_get(&done, *offset) &&
		    !(hits->is_jit && *offset >= FIRST_LOAD_OFFSET))
			add_place(&w, *offset, symbolizer_place(s, code, *offset, detail));
		map_put(&done, *offset, 1);
	}
	flush(&w, 1);
	map_free(&done);
	array_free(&w.block.entries);
	array_free(&w.block.globals);
	array_free(&w.block.loads);
	return !w.stopped;
}
