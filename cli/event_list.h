/* `umrec list`: the events that can be recorded here. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Prints the events whose name or kind contains one of the NULL-ended @words, if it has any. */
void list_print(FILE *out, char *const *words, bool as_json);
