/* One event's top tables, with the figures of `umrec report`, in bounded memory. */
#pragma once

#include "export/html/page.h"
#include "report/group/groups.h"

struct tops;

struct tops *tops_new(void);
void tops_free(struct tops *t);

/* Adds a sample to every table. Call resolver_enter() for the sample first. */
void tops_add(struct tops *t, struct key_reader *keys, const struct item *sample, bool lower_bound);

/* Writes the members "total" and "tables". The @events of the page share the room for rows. */
void tops_put(struct tops *t, struct page *p, size_t events);
