#include "base/text.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/buffer.h"

int utf8_decode(const char *text, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	int len;

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	len = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	*code &= 0x7f >> len;
	for (int i = 1; i < len; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	if (*code < least[len] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return len;
}

bool utf8_is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* The length of the character at @text if it may be shown as it is, else 0. */
static int printable_len(const char *text)
{
	uint32_t code;
	int len = utf8_decode(text, &code);

	return len && !utf8_is_control(code) ? len : 0;
}

size_t text_print(FILE *out, const char *text)
{
	size_t written = 0;

	while (*text) {
		int len = printable_len(text);

		written += len ? 1 : fprintf(out, "\\x%02x", (unsigned char)*text++);
		while (len--)
			putc_unlocked(*text++, out);
	}
	return written;
}

char *text_escape(const char *text)
{
	struct buffer safe = { 0 };

	while (*text) {
		int len = printable_len(text);

		if (len)
			buffer_append(&safe, text, len);
		else
			buffer_printf(&safe, "\\x%02x", (unsigned char)*text);
		text += MAX(len, 1);
	}
	return buffer_string(&safe);
}

char *text_trim(char *text)
{
	size_t len;

	while (isspace((unsigned char)*text))
		text++;
	len = strlen(text);
	while (len && isspace((unsigned char)text[len - 1]))
		text[--len] = '\0';
	return text;
}

char *text_next_item(char **list)
{
	char *item;

	do
		item = strsep(list, ", \t\r\n");
	while (item && !*item);
	return item;
}

static void append_quoted(struct buffer *line, const char *word)
{
	buffer_append(line, "'", 1);
	for (; *word; word++) {
		if (*word == '\'')
			buffer_printf(line, "'\\''");
		else
			buffer_append(line, word, 1);
	}
	buffer_append(line, "'", 1);
}

char *text_join_command(char *const *argv)
{
	struct buffer line = { 0 };

	for (; *argv; argv++) {
		if (line.len)
			buffer_append(&line, " ", 1);
		if (!**argv || strpbrk(*argv, " \t\n'\"\\$`*?[]{}()<>|&;#~"))
			append_quoted(&line, *argv);
		else
			buffer_printf(&line, "%s", *argv);
	}
	return buffer_string(&line);
}

static size_t edit_distance(const char *a, const char *b)
{
	size_t row[64], len = strlen(b);

	if (len >= ARRAY_LEN(row))
		return SIZE_MAX;
	for (size_t j = 0; j <= len; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= len; j++) {
			size_t replace = diagonal + (tolower((unsigned char)*a) != b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[len];
}

void suggestion_offer(struct suggestion *s, const char *candidate)
{
	size_t distance = edit_distance(s->typed, candidate);

	if (distance > 1 + strlen(s->typed) / 4 || (s->best && distance >= s->distance))
		return;
	s->best = candidate;
	s->distance = distance;
}

/* A spreadsheet runs a cell that starts like a formula, even one in quotes. */
void text_print_csv(FILE *out, const char *text)
{
	char *safe = text_escape(text);
	const char *start = safe + strspn(safe, " ");

	fputs(*start && strchr("=+-@", *start) ? "\"'" : "\"", out);
	for (const char *at = safe; *at; at++) {
		if (*at == '"')
			putc('"', out);
		putc(*at, out);
	}
	putc('"', out);
	free(safe);
}
