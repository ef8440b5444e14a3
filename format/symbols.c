#include "format/symbols.h"

static const struct field entry_schema[] = {
	FIELD(1, NUMBER, struct symbol_entry, offset),
	FIELD(2, STRING, struct symbol_entry, function),
	FIELD(3, STRING, struct symbol_entry, source),
	FIELD(4, NUMBER, struct symbol_entry, line),
	FIELD(5, NUMBER, struct symbol_entry, flags),
	{ 0 },
};

static const struct field global_schema[] = {
	FIELD(1, NUMBER, struct global_entry, offset),
	FIELD(2, NUMBER, struct global_entry, size),
	FIELD(3, STRING, struct global_entry, name),
	{ 0 },
};

static const struct field load_schema[] = {
	FIELD(1, NUMBER, struct jit_load, start),
	FIELD(2, NUMBER, struct jit_load, size),
	FIELD(3, NUMBER, struct jit_load, realtime_ns),
	FIELD(4, STRING, struct jit_load, name),
	{ 0 },
};

const struct field symbol_block_schema[] = {
	FIELD(1, STRING, struct symbol_block, path),
	FIELD(2, NUMBER, struct symbol_block, inode),
	FIELD(3, BYTES, struct symbol_block, build_id),
	FIELD_ITEMS(4, struct symbol_block, entries, entry_schema, 65536),
	FIELD_ITEMS(5, struct symbol_block, globals, global_schema, 65536),
	FIELD_ITEMS(6, struct symbol_block, loads, load_schema, 65536),
	{ 0 },
};
