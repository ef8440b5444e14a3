/* The terminal of `umrec top`, through ncurses. It shows lines of text, and knows no table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct screen;

struct screen_size {
	size_t rows, columns;
};

/* Returns whether standard input and output are a terminal that can move its cursor. */
bool screen_is_possible(void);

/* Takes over the terminal. Returns NULL after a failure. */
struct screen *screen_open(struct error *err);

/* Gives the terminal back as it was. @s may be NULL. */
void screen_close(struct screen *s);

/* Returns the room for the body of screen_show(). */
struct screen_size screen_size(void);

/*
 * Shows the lines of @body from the top, and @status and @keys on the last two rows. All three must
 * be escaped already. The line after the first empty one is highlighted, as a table's heading.
 */
void screen_show(const char *body, const char *status, const char *keys);

/* Returns the next key without waiting, or -1. A change of size comes as a key above 255. */
int screen_key(void);
