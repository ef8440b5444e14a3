/* Abbreviations of long flags that keep their meaning, although a later flag begins the same way.
 */
#pragma once

#include <stddef.h>

/* Returns the length of the shortest such abbreviation of @flag; the flag's own if it has none. */
size_t shortest_kept_abbreviation(const char *flag);
