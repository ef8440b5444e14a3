#include "report/views/short_names.h"

#include <stdbool.h>

#include "base/alloc.h"

#define BYTES_BEFORE 10
#define BYTES_AFTER 16

const char *short_path(const struct name_column *column, const char *path)
{
	array_for_each (other, column) {
		if (*other && strcmp(*other, path) != 0 &&
		    !strcmp(basename(*other), basename(path)))
			return path;
	}
	return basename(path);
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* Marks the bytes from @first up to @end as kept, in whole characters. */
static void keep_bytes(bool *kept, const char *name, size_t first, size_t end)
{
	while (first && continues_character(name[first]))
		first--;
	for (; name[first] && (first < end || continues_character(name[first])); first++)
		kept[first] = true;
}

void short_name(struct buffer *out, const struct name_column *column, const char *name,
		size_t limit)
{
	size_t len = strlen(name), head = limit;
	bool *kept = xcalloc(len + 1, sizeof(*kept));

	array_for_each (other, column) {
		size_t same = 0;

		while (*other && name[same] && name[same] == (*other)[same])
			same++;
		if (len <= limit || !*other || name[same] == (*other)[same])
			continue;
		keep_bytes(kept, name, same - MIN(same, BYTES_BEFORE), same + BYTES_AFTER);
		if (same >= limit)
			head = limit / 2;
	}
	keep_bytes(kept, name, 0, head);
	for (size_t i = 0; i < len; i++) {
		if (kept[i])
			buffer_append(out, &name[i], 1);
		else if (!i || kept[i - 1])
			buffer_printf(out, "...");
	}
	free(kept);
}
