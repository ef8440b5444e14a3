/* Writes the fields that `umrec script` gives for allocations, markers and GPU records. */
#pragma once

#include "read/sample/item.h"
#include "report/views/fields.h"

/* Returns "alloc", "free", "marker" or "gpu", or NULL for a type that a later umrec added. */
const char *client_type_name(const struct client_record *r);

void script_put_client(struct fields *f, const struct item *item);
