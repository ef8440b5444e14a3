#include "report/views/gpu/code.h"

#include <inttypes.h>

#include "base/text.h"
#include "symbols/demangle.h"

#define NAME_BYTES 80
#define CALLERS_SHOWN 6

void put_short_name(struct buffer *text, const char *name, const char *otherwise)
{
	size_t len;

	name = name ? name : otherwise;
	len = strnlen(name, NAME_BYTES);
	while (len && (name[len] & 0xc0) == 0x80)
		len--;
	buffer_printf(text, "%.*s%s", (int)len, name, name[len] ? "..." : "");
}

static const char *function_at(const struct cpu_stack *stack, size_t index)
{
	return stack->frames[index].function ? stack->frames[index].function : "[unknown]";
}

void table_add_callers(struct table *t, const char *figure, const struct cpu_stack *stack)
{
	struct buffer line = { 0 };

	if (!stack || stack->depth < 2)
		return;
	if (figure)
		buffer_printf(&line, "%s  ", figure);
	for (size_t i = 1; i < MIN(stack->depth, CALLERS_SHOWN + 1); i++) {
		const char *name = function_at(stack, i);

		buffer_printf(&line, "< %.*s ", function_name_len(name), name);
	}
	table_line(t, DETAIL "%s%s", text_trim(buffer_string(&line)),
		   stack->depth > CALLERS_SHOWN + 1 ? " < ..." : "");
	buffer_free(&line);
}

char *cpu_stack_describe(const struct cpu_stack *stack)
{
	struct buffer text = { 0 };

	if (!stack)
		return NULL;
	buffer_printf(&text, "%s", stack->code);
	for (size_t i = 1; i < stack->depth; i++)
		buffer_printf(&text, " < %s", function_at(stack, i));
	return buffer_string(&text);
}

void json_put_cpu_stack(struct json *j, const struct cpu_stack *stack)
{
	json_begin_array(j, "stack");
	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct cpu_frame *f = &stack->frames[i];
		char *line = f->file ? xasprintf("%s:%" PRIu64, f->file, f->line) : NULL;

		json_begin_object(j, NULL);
		json_string(j, "sym", f->function);
		json_string(j, "dso", f->dso);
		json_string(j, "line", line);
		json_end_object(j);
		free(line);
	}
	json_end_array(j);
}
