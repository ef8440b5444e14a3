#include "base/json.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"

static void put_plain(struct json *j, const char *text)
{
	while (*text)
		putc_unlocked(*text++, j->out);
}

static void put_quoted(struct json *j, const char *text)
{
	putc_unlocked('"', j->out);
	while (*text) {
		uint32_t code;
		int len = utf8_decode(text, &code);

		if (!len || utf8_is_control(code) || (code == '<' && j->in_html)) {
			fprintf(j->out, "\\u%04x", len ? code : 0xfffd);
			text += len ? len : 1;
			continue;
		}
		if (code == '"' || code == '\\')
			putc_unlocked('\\', j->out);
		while (len--)
			putc_unlocked(*text++, j->out);
	}
	putc_unlocked('"', j->out);
}

static void begin_value(struct json *j, const char *key)
{
	if (j->needs_comma)
		putc_unlocked(',', j->out);
	j->needs_comma = true;
	if (key && j->escapes_keys) {
		put_quoted(j, key);
		putc_unlocked(':', j->out);
	} else if (key) {
		putc_unlocked('"', j->out);
		put_plain(j, key);
		put_plain(j, "\":");
	}
}

static void begin_nested(struct json *j, const char *key, char bracket)
{
	begin_value(j, key);
	putc_unlocked(bracket, j->out);
	j->needs_comma = false;
	j->depth++;
}

static void end_nested(struct json *j, char bracket)
{
	putc_unlocked(bracket, j->out);
	j->needs_comma = --j->depth > 0;
	if (!j->depth)
		putc_unlocked('\n', j->out);
}

void json_begin_object(struct json *j, const char *key)
{
	begin_nested(j, key, '{');
}

void json_end_object(struct json *j)
{
	end_nested(j, '}');
}

void json_begin_array(struct json *j, const char *key)
{
	begin_nested(j, key, '[');
}

void json_end_array(struct json *j)
{
	end_nested(j, ']');
}

void json_null(struct json *j, const char *key)
{
	begin_value(j, key);
	put_plain(j, "null");
}

void json_bool(struct json *j, const char *key, bool value)
{
	begin_value(j, key);
	put_plain(j, value ? "true" : "false");
}

/* printf() would take most of the time of `script --json`. */
static inline void put_digits(struct json *j, uint64_t value, unsigned int base)
{
	char digits[24], *at = digits + sizeof(digits);

	*--at = '\0';
	do
		*--at = "0123456789abcdef"[value % base];
	while (value /= base);
	put_plain(j, at);
}

void json_int(struct json *j, const char *key, int64_t value)
{
	begin_value(j, key);
	if (value < 0)
		putc_unlocked('-', j->out);
	put_digits(j, value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
}

void json_count(struct json *j, const char *key, uint64_t value)
{
	begin_value(j, key);
	if (value == UNKNOWN)
		put_plain(j, "null");
	else
		put_digits(j, value, 10);
}

void json_index(struct json *j, const char *key, int64_t value)
{
	json_count(j, key, value < 0 ? UNKNOWN : (uint64_t)value);
}

void json_double(struct json *j, const char *key, double value)
{
	begin_value(j, key);
	if (isfinite(value))
		fprintf(j->out, "%.9g", value);
	else
		put_plain(j, "null");
}

void json_exact(struct json *j, const char *key, double value)
{
	char text[32];

	snprintf(text, sizeof(text), "%.15g", value);
	if (strtod(text, NULL) != value)
		snprintf(text, sizeof(text), "%.17g", value);
	begin_value(j, key);
	put_plain(j, isfinite(value) ? text : "null");
}

void json_address(struct json *j, const char *key, uint64_t address)
{
	begin_value(j, key);
	put_plain(j, "\"0x");
	put_digits(j, address, 16);
	putc_unlocked('"', j->out);
}

void json_string(struct json *j, const char *key, const char *text)
{
	if (!text) {
		json_null(j, key);
		return;
	}
	begin_value(j, key);
	put_quoted(j, text);
}
