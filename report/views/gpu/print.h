/* These functions print `umrec report --gpu`, and the GPU's section of the overview. */
#pragma once

#include "report/views/fields.h"
#include "report/views/gpu/query.h"

/* @top limits the rows of each table. With 0, the text shows ten rows and the others show all. */
void gpu_print_text(FILE *out, const struct gpu_query *q, size_t top);
void gpu_print_json(FILE *out, const struct gpu_query *q, size_t top);

/* The CSV joins the tables. It leaves out the devices and the single gaps. */
void gpu_print_csv(FILE *out, const struct gpu_query *q, size_t top);

void gpu_print_overview(FILE *out, const struct gpu_summary *s, size_t top);
void gpu_put_overview(struct fields *f, const struct gpu_summary *s, size_t top);
