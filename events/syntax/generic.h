/* The events that the kernel defines for every machine, under the names that perf gives them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

/* Looks up a software, hardware, cache or raw (r01c2) event by its name, in any case. */
bool generic_event_find(const char *name, uint32_t *type, uint64_t *config);

/* If @text starts with such a name, this gives it the usual case, so that recordings compare. */
void generic_event_respell(char *text);

/* Returns the usual name of a software or hardware event, or NULL. */
const char *generic_event_name(uint32_t type, uint64_t config);

void generic_event_suggest(struct suggestion *s);
