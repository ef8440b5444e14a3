/* Takes out of names whatever changes from one build or run of a program to the next. */
#pragma once

#include <regex.h>

#include "base/intern.h"

enum name_kind {
	NAME_PLAIN,
	NAME_EVENT,    /* loses its modifiers, as in page-faults:u */
	NAME_FUNCTION, /* loses what compilers append to it, as in solve.isra.0 */
	NAME_SITE,     /* the same, and it loses its line number */
	NAME_FILE,     /* loses its folder, a library's version, and a JIT's pid */
	NAME_KINDS,
};

struct stable_names {
	struct intern_pool *pool;
	regex_t unstable[NAME_KINDS];
	struct map known[NAME_KINDS]; /* by the address of a name */
};

void stable_names_init(struct stable_names *n, struct intern_pool *pool);
void stable_names_fini(struct stable_names *n);

/* Returns the stable part of @name, interned in the pool. @name is NULL, or outlasts @n. */
const char *stable_name(struct stable_names *n, enum name_kind kind, const char *name);
