/* Chooses how to unwind one instruction of a binary. */
#pragma once

#include "symbols/cfi.h"
#include "symbols/functions.h"

/*
 * Returns the rule for the code at a file offset, or NULL. The caller frees it. The rule comes from
 * Go's table, from .eh_frame or .debug_frame, or failing those from the function's first bytes.
 */
struct cfi_rule *rule_find(struct function_index *index, uint64_t offset);
