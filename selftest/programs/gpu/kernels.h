/* The self-test's kernels, as PTX, which the driver compiles for whatever GPU it has. */
#pragma once

enum kernel {
	KERNEL_ADD,  /* known_add(unsigned int *words): each thread adds 1 to its own word */
	KERNEL_NODE, /* known_node(unsigned int *words): the same, for use in a graph */
	KERNEL_WAIT, /* known_wait(unsigned long ns): spins for that long by the GPU's timer */
	KERNELS,
};

extern const char *const kernel_symbols[KERNELS];
extern const char kernels_ptx[];
