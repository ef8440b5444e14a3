/* Shortens the names in one column of a table, and keeps whatever tells them apart. */
#pragma once

#include "base/buffer.h"

/* The names in a column. Some may be NULL, and some equal. */
struct name_column {
	const char **items;
	size_t len, cap;
};

/* Returns the file name of @path, or all of it if @column has another path with that file name. */
const char *short_path(const struct name_column *column, const char *path);

/*
 * Appends @name, cut to about @limit bytes. Wherever it first differs from another name of
 * @column, some bytes around that place stay, even if they pass the limit.
 */
void short_name(struct buffer *out, const struct name_column *column, const char *name,
		size_t limit);
