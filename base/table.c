#include "base/table.h"

#include "base/message.h"
#include "base/text.h"

__attribute__((format(printf, 2, 0))) static void add_text(struct names *to, const char *format,
							   va_list args)
{
	char small[256], *text = small;
	va_list again;

	va_copy(again, args);
	if (vsnprintf(small, sizeof(small), format, args) >= (int)sizeof(small) &&
	    vasprintf(&text, format, again) < 0)
		out_of_memory();
	va_end(again);
	*array_push(to) = text_escape(text);
	if (text != small)
		free(text);
}

void table_cell(struct table *t, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_text(&t->cells, format, args);
	va_end(args);
}

void table_line(struct table *t, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_text(map_find_or_add(&t->lines, t->cells.len, sizeof(struct names)), format, args);
	va_end(args);
}

void table_cells(struct table *t, const char *texts)
{
	do {
		size_t len = strcspn(texts, "\t");

		table_cell(t, "%.*s", (int)len, texts);
		texts += len;
	} while (*texts++);
}

void table_end_row(struct table *t)
{
	while (t->cells.len % strlen(t->align))
		table_cells(t, "");
}

static size_t width_of(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

static void end_line(const struct table *t, size_t cells, FILE *out)
{
	struct names *lines = map_get_ptr(&t->lines, cells);

	putc('\n', out);
	for (size_t i = 0; lines && i < lines->len; i++)
		fprintf(out, "%s\n", lines->items[i]);
	if (lines)
		names_free(lines);
}

void table_flush(struct table *t, FILE *out)
{
	size_t columns = strlen(t->align), *widths;
	size_t owed = 0; /* spaces, printed only if something follows them */

	widths = t->widths = t->widths ? t->widths : xcalloc(columns, sizeof(*widths));
	table_end_row(t);
	for (size_t i = 0; i < t->cells.len; i++)
		widths[i % columns] = MAX(widths[i % columns], width_of(t->cells.items[i]));
	for (size_t i = 0; i < t->cells.len; i++) {
		const char *cell = t->cells.items[i];
		size_t column = i % columns, padding = widths[column] - width_of(cell);
		bool right = t->align[column] == 'r';

		owed = (column ? owed + (widths[column] ? 2 : 0) : (size_t)t->indent) +
		       (right ? padding : 0);
		if (*cell) {
			fprintf(out, "%*s%s", (int)owed, "", cell);
			owed = 0;
		}
		owed += right ? 0 : padding;
		if (column == columns - 1)
			end_line(t, i + 1, out);
	}
	map_free_values(&t->lines);
	names_free(&t->cells);
}

void table_print(struct table *t, FILE *out)
{
	table_flush(t, out);
	free(t->widths);
	t->widths = NULL;
}
