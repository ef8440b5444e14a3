/*
 * Which data structure held an address at a given moment. It must see a recording's items in time
 * order from the start, and holds only what is alive. docs/objects.md has the rules.
 */
#pragma once

#include "read/model/analysis.h"
#include "read/sample/item.h"

struct objects;

struct objects *objects_new(const struct analysis *a);

/* Frees the origins too. */
void objects_free(struct objects *o);

/* Follows allocations and forks, and sets item->object for anything with a data address. */
void objects_take(struct objects *o, struct item *item);

/* After a live recording has grown. */
void objects_refresh(struct objects *o);
