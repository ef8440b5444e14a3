/* Turns evidence into advice: what costs the most, and what to do about it. */
#pragma once

#include "base/json.h"
#include "report/findings/evidence.h"

#define MAX_FINDINGS 5

struct finding {
	const char *id;
	char *summary, *remedy; /* they may hold names from the recording */
	struct cost cost;
};

struct findings {
	struct finding *items; /* costliest first */
	size_t len, cap;
};

struct findings findings_make(const struct evidence *e);
void findings_free(struct findings *f);

/* Writes the member "findings". */
void findings_put(struct json *j, const struct findings *f);
void findings_print(FILE *out, const struct findings *f);
