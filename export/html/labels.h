/* The values that one dimension of the cubes has had, with their names and their weights. */
#pragma once

#include "export/html/page.h"
#include "read/passes/slices.h"

/* The first two labels stand for the lack of a value, and for the values that were merged. */
enum {
	LABEL_NONE,
	LABEL_MERGED,
};

struct label {
	const char *name, *note; /* they outlast the page; either may be NULL */
	uint32_t number;	 /* of a process, a thread or a CPU */
	uint8_t merged_in;	 /* a bit for each cube in which some of its samples lost it */
	bool is_used;
	uint64_t count, cost;
	uint64_t count_before;	   /* of all labels, when it first appeared */
	struct slice_names slices; /* of a marker: all that were open */
};

/* A zeroed struct is empty. */
struct labels {
	ARRAY(struct label) all;
	struct map index;
	uint64_t count, cost;
};

/* Adds to the weight of the label with @key, and returns its number. The key 0 is LABEL_NONE. */
uint32_t labels_add(struct labels *l, uint64_t key, uint64_t count, uint64_t cost);

/*
 * Returns the label's share of the count or of the cost, whichever is larger. While samples still
 * come, a young label is judged only against those since its first.
 */
double labels_share(const struct labels *l, uint32_t number, bool is_final);

/* Appends the labels that are marked as used in that @cube, and clears the marks. */
void labels_pack(struct labels *l, unsigned int cube, struct page_draft *out);
void labels_free(struct labels *l);
