/* The parser of markers as text. It knows umrec's verbs, and Android atrace's B|pid|name form. */
#pragma once

#include "format/client.h"

enum line_result {
	LINE_EMPTY,
	LINE_MARKER,
	LINE_LOST, /* umrec.h had a marker that text cannot carry */
};

/*
 * Fills in the type, values and text of @r, which then borrows @line and may change it. A line that
 * names its thread also sets the tid and the scope. Any other text is an instant of that name.
 */
enum line_result line_parse(char *line, enum marker_scope scope, struct client_record *r);
