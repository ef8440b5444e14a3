/* Writes one record after another, as JSON objects or as lines of text, from the same calls. */
#pragma once

#include "base/json.h"
#include "read/model/model.h"

struct fields {
	struct json json; /* its stream serves for text too */
	bool as_json;
};

/* @who may be NULL. @label replaces @type in text, if it is not NULL. */
void fields_begin(struct fields *f, const char *type, const char *label, uint64_t time,
		  uint32_t cpu, const struct identity *who);
void fields_end(struct fields *f);

/* In text these are key=value; an unknown value, or a false one, is left out. */
void field_count(struct fields *f, const char *key, uint64_t value);
void field_address(struct fields *f, const char *key, uint64_t value);
void field_string(struct fields *f, const char *key, const char *value);
void field_flag(struct fields *f, const char *key, bool value);

void field_signed(struct fields *f, const char *key, int64_t value);
void field_real(struct fields *f, const char *key, double value);

/* An object in JSON, and nothing in text. The keys within it may be any text. */
void fields_begin_group(struct fields *f, const char *key);
void fields_end_group(struct fields *f);

/* A place in the code. Its strings may be NULL. */
struct frame {
	uint64_t ip;
	const char *sym, *dso;
	const char *file;
	uint32_t line;
	bool inlined;
};

void field_frame(struct fields *f, const struct frame *frame);

/* Must come last. In text, each frame gets a line. */
void field_stack(struct fields *f, const struct frame *frames, size_t count);
