/* `umrec list`: the events that can be recorded here. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* @words is a NULL-ended list; an event is shown if its name or kind holds any of them. */
void list_print(FILE *out, char *const *words, bool as_json);
