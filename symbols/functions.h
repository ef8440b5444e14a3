/* Finds the function that holds an address of one binary. Only one thread may use an index. */
#pragma once

#include "symbols/golang.h"

/* Set @binary and zero the rest. Each list is made when a lookup first needs it. */
struct function_index {
	struct binary *binary;
	bool has_symbols, has_full_table, has_extents, has_stubs, has_go_table;
	ARRAY(struct function_symbol) symbols;
	struct range_list sized, labels; /* map addresses to positions in @symbols */
	struct range_list extents;	 /* the functions that .eh_frame describes */
	struct range_list stubs;	 /* maps addresses to names that the index owns */
	struct go_table go;
};

struct function {
	const char *name; /* mangled; NULL in stripped code */
	uint64_t start;
};

/* Returns false if not even the start of the function is known. It never gives a nearby one. */
bool function_find(struct function_index *index, uint64_t address, struct function *found);

/* Returns the nearest address at or below @address where a function is known to start or end. */
uint64_t function_boundary_below(struct function_index *index, uint64_t address);

/* Finds only a named stub of the PLT, for which it seldom needs to list the binary's symbols. */
bool function_find_stub(struct function_index *index, uint64_t address, struct function *found);

/* Returns false if @address is in no Go function. */
bool function_find_go(struct function_index *index, uint64_t address, struct go_place *place);

void function_index_free(struct function_index *index);
