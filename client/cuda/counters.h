/*
 * Switches the unified-memory counters on. Releases of CUDA differ in how early they allow that,
 * and all refuse to do it twice, so it is tried at each chance until it has worked.
 */
#pragma once

#include <stdbool.h>

/* After a failure at the @last_chance, or one that cannot change, the recorder is told. */
void counters_try(bool last_chance);

/* Call before any try, when CUPTI refuses everything and the recorder is told so already. */
void counters_forgo(void);

/* At exit: tells the recorder of a failure that has not been told. */
void counters_finish(void);
