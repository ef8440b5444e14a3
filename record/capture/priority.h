/* Scheduling that gets a reader onto its CPU soon after it is woken. */
#pragma once

#include <stdbool.h>

/*
 * Gives the calling thread real-time priority @priority. If that is 0 or refused, asks for a short
 * time slice instead. Threads that it starts inherit neither. Returns the priority that it got.
 */
int priority_raise(int priority);

/* Asks for a short time slice, and with @eager for the best priority that is not real-time. */
void priority_raise_fair(bool eager);
