#pragma once

#include "report/views/um/usage.h"

/* Charges the faults and migrations of one recording, to which @filter is bound, to @u's rows. */
void um_charge_recording(struct um_usage *u, const struct analysis *a, const struct filter *filter);
