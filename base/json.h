/* Writes JSON to a stream. The output is valid and has no control codes, whatever the input. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The caller sets @out and zeroes the rest. A newline follows each top-level value. */
struct json {
	FILE *out;
	int depth;
	bool needs_comma;
	bool escapes_keys; /* set it while the keys come from a recording */
	bool in_html;	   /* escapes "<", so that no string can end a script element */
};

/* For a member of an object, @key is its plain ASCII name. For any other value it is NULL. */
void json_begin_object(struct json *j, const char *key);
void json_end_object(struct json *j);
void json_begin_array(struct json *j, const char *key);
void json_end_array(struct json *j);

void json_null(struct json *j, const char *key);
void json_bool(struct json *j, const char *key, bool value);
void json_int(struct json *j, const char *key, int64_t value);
void json_count(struct json *j, const char *key, uint64_t value);     /* UNKNOWN is null */
void json_index(struct json *j, const char *key, int64_t value);      /* negative is null */
void json_double(struct json *j, const char *key, double value);      /* NAN is null */
void json_exact(struct json *j, const char *key, double value);	      /* with every digit */
void json_string(struct json *j, const char *key, const char *text);  /* NULL is null */
void json_address(struct json *j, const char *key, uint64_t address); /* "0x..." */
