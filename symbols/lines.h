/* Reads one unit's table of source lines from .debug_line. */
#pragma once

#include "symbols/binary.h"

/*
 * Fills @lines with the address ranges of @unit that are in the code of @b, and sorts it. Each
 * value has the unit's number for the file in its upper half, and the line in its lower half.
 */
void lines_read(struct binary *b, Dwarf_Die *unit, struct range_list *lines);

/* Whether DWARF's code at @address is real. Linkers leave what they discard at or near address 0.
 */
bool lines_is_kept(const struct binary *b, uint64_t address);
