/*
 * Tells which data structure held an address at a given moment. This pass must see a recording's
 * items in time order from the start, and holds only what is alive. docs/objects.md has the rules.
 */
#pragma once

#include "read/model/analysis.h"
#include "read/sample/item.h"

struct objects;

/* In a live recording, all processes share their origins, whose counts then mean nothing. */
struct objects *objects_new(const struct analysis *a);

/* Frees the pass, and with it every origin that it gave out. */
void objects_free(struct objects *o);

/* Follows allocations and forks, and sets item->object for anything with a data address. */
void objects_take(struct objects *o, struct item *item);

/* Takes in the new mappings and losses of a live recording. Call it after that has grown. */
void objects_refresh(struct objects *o);

/* Call it after model_forget(), with the pids that it gave. */
void objects_forget(struct objects *o, const struct map *pids);
