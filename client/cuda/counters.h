/*
 * This file switches the unified-memory counters on. Releases of CUDA differ in how early they
 * allow that, and all refuse to do it twice, so umrec tries at each chance until it has worked.
 */
#pragma once

enum counter_chance {
	CHANCE_INITIALISED,
	CHANCE_CONTEXT,
	CHANCE_ALLOCATING, /* the call itself may be what makes the first context */
	CHANCE_ALLOCATED,
};

/* The recorder is told of a failure at the last chance, or of one that cannot change. */
void counters_try(enum counter_chance chance);

/* These two let counters_finish() tell whether counters that are on have stayed silent. */
void counters_saw_allocation(void);
void counters_saw_record(void);

/* Prevents all tries. Call it when CUPTI has refused everything, and the recorder knows. */
void counters_forgo(void);

/* Tells the recorder of a failure that it does not know yet. Call it at exit. */
void counters_finish(void);
