/* Reads the table of functions that the Go runtime needs, and that stripping therefore leaves. */
#pragma once

#include "symbols/binary.h"
#include "symbols/bytes.h"

/* A table without functions stands for a binary that has none, or one from before Go 1.18. */
struct go_table {
	uint64_t count, text; /* the functions' entries are relative to @text */
	unsigned int quantum; /* the bytes of the shortest instruction */
	bool has_start_lines; /* Go 1.20 added a member to each function's record */
	struct input names, units, files, values, functions;
};

/* What the table says of one instruction. The strings belong to the binary. */
struct go_place {
	const char *function, *file;
	uint64_t entry; /* the address of the function */
	uint32_t line;
	bool is_inlined; /* the line is that of a function that was inlined into @function */
	bool is_outermost, switches_stacks;
	int32_t frame_bytes; /* how far sp is below its value on entry; negative if unknown */
	uint64_t start, end; /* the addresses for which @frame_bytes holds */
};

struct go_table go_table_find(const struct binary *b);

/* Returns false if @address is in no Go function. */
bool go_table_lookup(const struct go_table *t, uint64_t address, struct go_place *place);
