/* Spells a sample's data source in the words of perf 6.1. */
#pragma once

#include "base/buffer.h"

/* Appends "|OP LOAD|LVL L1 hit|SNP None|TLB L1 hit|LCK No|BLK  N/A", or the like. */
void data_source_describe(struct buffer *out, uint64_t data_src);
