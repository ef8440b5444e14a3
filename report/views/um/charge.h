/* Charges one recording's faults and migrations to allocations, kernels and stacks. */
#pragma once

#include "report/views/um/usage.h"

/* @filter is bound to the recording. Memory grows with the number of unified-memory records. */
void um_charge_recording(struct um_usage *u, const struct analysis *a, const struct filter *filter);
