#include "record/clients/sources/line_parser.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"

/* Cuts the number after the last of @separators off @name. */
static bool take_value(char *name, const char *separators, struct marker_values *marker)
{
	char *at = name + strlen(name), *end;
	double value;

	while (at > name && !strchr(separators, at[-1]))
		at--;
	value = strtod(at, &end);
	if (at == name || end == at || *end || !isfinite(value))
		return false;
	at[-1] = '\0';
	marker->number = bits_of_double(value);
	return true;
}

/* These return the marker's name, or NULL if the line is not in their form. */
static char *parse_atrace(char *line, struct marker_values *marker)
{
	static const char letters[] = "BEIC"; /* in the order of enum marker_kind */
	const char *letter = strchr(letters, *line);
	char *name;

	if (!letter || (line[1] != '|' && (line[1] || *line != 'E')))
		return NULL;
	name = line[1] ? line + 2 + strspn(line + 2, "0123456789") : line + 1;
	if (*name && *name++ != '|')
		return NULL;
	if (*line == 'C' && !take_value(name, "|", marker))
		return NULL;
	marker->kind = MARKER_BEGIN + (letter - letters);
	return *line == 'E' ? name + strlen(name) : name;
}

static char *parse_verb(char *line, struct marker_values *marker)
{
	static const char *const verbs[] = { [MARKER_BEGIN] = "begin",
					     [MARKER_END] = "end",
					     [MARKER_INSTANT] = "mark",
					     [MARKER_COUNTER] = "counter" };
	size_t len = strcspn(line, " \t");

	for (size_t kind = MARKER_BEGIN; kind < ARRAY_LEN(verbs); kind++) {
		if (len != strlen(verbs[kind]) || strncasecmp(line, verbs[kind], len) != 0 ||
		    (kind == MARKER_COUNTER && !take_value(line + len, " \t", marker)))
			continue;
		marker->kind = kind;
		return text_trim(line + len);
	}
	return NULL;
}

enum line_result line_parse(char *line, enum marker_scope scope, struct client_record *r)
{
	char *name;
	size_t len;

	line = text_trim(line + (strncmp(line, "\xef\xbb\xbf", 3) ? 0 : 3));
	if (!strcmp(line, "@0 lost"))
		return LINE_LOST;
	if (*line == '@' && isdigit((unsigned char)line[1]) &&
	    line[1 + strspn(line + 1, "0123456789")] == ' ') {
		r->tid = strtoul(line + 1, &line, 10);
		line = text_trim(line);
		scope = SCOPE_THREAD;
	}
	if (!*line)
		return LINE_EMPTY;
	r->type = CLIENT_MARKER;
	r->value_count = VALUE_COUNT(r->marker) - MARKER_MAX_ARGS;
	r->marker = (struct marker_values){ .kind = MARKER_INSTANT, .scope = scope };
	name = parse_atrace(line, &r->marker);
	name = name ? name : parse_verb(line, &r->marker);
	name = name ? name : line;
	len = strnlen(name, CLIENT_MAX_TEXT - 1);
	name[len] = '\0';
	r->text = name;
	r->text_bytes = len ? len + 1 : 0;
	return LINE_MARKER;
}
