/*
 * Reads a recording's records in time order, with each fault's completion and populated bytes
 * folded into its sample. This is the lower half of a timeline, which is what views use.
 */
#pragma once

#include "read/model/analysis.h"
#include "read/sample/item.h"

struct ordered;

/* Covers the chunks of @kinds that reach past @from. */
struct ordered *ordered_open(const struct analysis *a, unsigned int kinds, uint64_t from);
void ordered_close(struct ordered *o);

/* Makes the changes of resident size come too, as populated_take() describes them. */
void ordered_give_sizes(struct ordered *o);

/* Of the chunks that begin after @to and are not open yet, only those of @kinds will be read. */
void ordered_end_at(struct ordered *o, uint64_t to, unsigned int kinds);

/*
 * Returns whether an item is ready; none is at the end, or until a live recording's horizon moves.
 * Either way, no item that is yet to come is earlier than @time.
 */
bool ordered_peek(struct ordered *o, uint64_t *time);

/* Returns the item that is ready. It is valid until the next call of either function. */
struct item *ordered_take(struct ordered *o);

/* Call it after model_forget(). */
void ordered_forget(struct ordered *o);
