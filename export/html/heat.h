/*
 * The heat map shows address against time. Each object of each process is a band, with a row for
 * each stretch of addresses that was touched, so holes cost nothing. When there are too many cells,
 * rows or columns are merged. When there are too many bands, the smallest are summed by program.
 */
#pragma once

#include "export/html/axis.h"
#include "export/html/page.h"

struct heat;

struct heat *heat_new(void);
void heat_free(struct heat *h);

struct heat_touch {
	const struct identity *who;
	const struct origin *origin; /* or NULL */
	unsigned int series;	     /* with its cause */
	uint32_t column;
	uint64_t address;
};

void heat_add(struct heat *h, const struct heat_touch *touch, uint64_t weight);

/* Each row gets the bytes of the range that lie in it. */
void heat_add_range(struct heat *h, const struct heat_touch *touch, uint64_t bytes);

/* Writes the heat map. Nothing may be added afterwards. */
void heat_put(struct heat *h, struct page *p);
