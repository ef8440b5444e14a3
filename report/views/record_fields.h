/* The tables of each record's fields, which `script`, SQLite and Perfetto all take theirs from. */
#pragma once

#include "read/sample/resolver.h"
#include "report/views/fields.h"

/* Call resolver_enter() for the sample first. An item that is no sample has no field present. */
void sample_fields_put(struct fields *f, struct resolver *resolver, const struct item *item);
void switch_fields_put(struct fields *f, const struct item *item);
void allocation_fields_put(struct fields *f, const struct item *item);

/* Writes the fields of any record from CUDA, but for the driver's parameters. */
void gpu_fields_put(struct fields *f, const struct item *item);
void fault_size_fields_put(struct fields *f, const struct um_fault *fault);
void object_fields_put(struct fields *f, const struct item *item);
