/* Streams JSON. Whatever bytes a string holds, the output is valid and free of control codes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set @out and zero the rest. A newline follows each top-level value. */
struct json {
	FILE *out;
	int depth;
	bool needs_comma;
	bool escapes_keys; /* set it while keys are not umrec's own */
	bool in_html;	   /* no text can then end the script element around it */
};

/* @key is a plain ASCII name inside an object, and NULL elsewhere. */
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
