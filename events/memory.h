/* Names for what the data source of a precise memory sample encodes. */
#pragma once

#include <stdint.h>

/* Each function returns a constant string, or NULL where the hardware did not say. */
const char *memory_operation(uint64_t data_src); /* load or store */
const char *memory_level(uint64_t data_src);	 /* L1, LFB, L2, L3, local DRAM, ...; "L1 miss" */
const char *memory_tlb(uint64_t data_src);
const char *memory_snoop(uint64_t data_src);
