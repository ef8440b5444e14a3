/* Decodes a tracepoint's raw data, by the format that the recording stores for it. */
#pragma once

#include "read/sample/item.h"

enum trace_field_type {
	TRACE_SIGNED,
	TRACE_UNSIGNED,
	TRACE_POINTER,
	TRACE_TEXT, /* other arrays too, in hexadecimal */
};

struct trace_field {
	const char *name;
	enum trace_field_type type;
	uint64_t number;
	char *text;
};

/* Set @r and zero the rest. One thread uses it at a time. */
struct tracepoints {
	const struct recording *r;
	struct map formats; /* by event */
	ARRAY(struct trace_field) fields;
};

/* Fills t->fields, until the next call. Returns false if the raw data or the format is missing. */
bool tracepoints_decode(struct tracepoints *t, const struct item *item);

/* Returns the decoded field of that name. A missing one has the number 0 and an empty text. */
const struct trace_field *tracepoints_field(const struct tracepoints *t, const char *name);
void tracepoints_free(struct tracepoints *t);
