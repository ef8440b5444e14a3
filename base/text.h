/* Parsing of what people type, and safe printing of strings that a recorded program chose. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Reads one character. Returns its length in bytes, or 0 where @text is not valid UTF-8. */
int utf8_decode(const char *text, uint32_t *code);

/* Returns whether a terminal would act on @code: a control character or a change of direction. */
bool utf8_is_control(uint32_t code);

/* Writes @text with control characters and broken UTF-8 as \xNN. Returns the characters written. */
size_t text_print(FILE *out, const char *text);

/* Returns @text escaped as text_print() would write it. The caller frees the result. */
char *text_escape(const char *text);

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);

/* Takes the next item of a list separated by commas or white space, in place; NULL at the end. */
char *text_next_item(char **list);

/* Joins a NULL-ended argument list, quoted where a shell would need it. The caller frees it. */
char *text_join_command(char *const *argv);

/* Finds the likely meaning of a mistyped word: offer every candidate, then read @best. */
struct suggestion {
	const char *typed;
	const char *best; /* NULL while nothing is close; borrows the candidate */
	size_t distance;
};

void suggestion_offer(struct suggestion *s, const char *candidate);

/* Writes @text escaped, as a quoted CSV cell that no spreadsheet takes for a formula. */
void text_print_csv(FILE *out, const char *text);
