/*
 * This file switches the unified-memory counters on. Releases of CUDA differ in how early they
 * allow that, and all refuse to do it twice, so umrec tries at each chance until it has worked.
 */
#pragma once

#include <stdbool.h>

/* After a failure at the @last_chance, or one that cannot change, the recorder is told. */
void counters_try(bool last_chance);

/* Prevents all tries. Call it when CUPTI has refused everything, and the recorder knows. */
void counters_forgo(void);

/* Tells the recorder of a failure that it does not know yet. Call it at exit. */
void counters_finish(void);
