/* The fields that `umrec script` gives for allocations, markers and GPU records. */
#pragma once

#include "read/sample/item.h"
#include "report/views/fields.h"

/* "alloc", "free", "marker" or "gpu"; NULL for a type of a later umrec. */
const char *client_type_name(const struct client_record *r);

void script_put_client(struct fields *f, const struct item *item);
void script_put_object(struct fields *f, const struct item *item);
void script_put_fault_size(struct fields *f, const struct um_fault *fault);
