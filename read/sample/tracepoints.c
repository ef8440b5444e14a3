#include "read/sample/tracepoints.h"

#include <event-parse.h>
#include <pthread.h>
#include <regex.h>

#define MAX_FORMAT_BYTES (16 * KIB)

struct format {
	struct tep_handle *tep;
	struct tep_event *event; /* NULL if it cannot be parsed */
};

/* libtraceevent keeps its parser's state in globals, and two passes may run at once. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

#define WORD "[A-Za-z_][A-Za-z0-9_]*"
#define ATTRIBUTE " __attribute__\\(\\([a-z_]+(\\(\"[a-z]+\"\\))?\\)\\)"
#define TYPE WORD "( " WORD "| ?\\*(" WORD ")?|" ATTRIBUTE ")*(\\[\\])?"
#define FIELD_LINE                                                                                 \
	"\tfield:" TYPE " " WORD                                                                   \
	"(\\[[A-Za-z0-9_ ()+*/<-]*\\])*;\toffset:[0-9]+;\tsize:[0-9]+;(\tsigned:[01];)?\n"
#define FORMAT                                                                                     \
	"^name: [A-Za-z0-9_-]+\nID: [0-9]+\nformat:\n(" FIELD_LINE ")*\n(" FIELD_LINE              \
	")*\nprint fmt: "                                                                          \
	"\"\"\n$"

static regex_t well_formed;

static void compile_format(void)
{
	if (regcomp(&well_formed, FORMAT, REG_EXTENDED | REG_NOSUB))
		out_of_memory();
}

/* libtraceevent can crash on a damaged format, so it gets only what a kernel would have written. */
static bool is_well_formed(const char *text)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, compile_format);
	return !regexec(&well_formed, text, 0, NULL, 0);
}

/* The print format is a small program, and one from a file is not run: only the fields are used. */
static const struct format *format_of(struct tracepoints *t, uint32_t event)
{
	struct format *f = map_find_or_add(&t->formats, event, sizeof(*f));
	const char *text = t->r->meta.events.items[event].format, *end;
	char *fields;

	if (f->tep || !text)
		return f;
	f->tep = tep_alloc();
	end = strstr(text, "\nprint fmt:");
	if (!f->tep || !end || end - text > (ptrdiff_t)MAX_FORMAT_BYTES)
		return f;
	tep_set_long_size(f->tep, sizeof(uint64_t));
	fields = xasprintf("%.*s\nprint fmt: \"\"\n", (int)(end - text), text);
	pthread_mutex_lock(&parser_lock);
	tep_set_loglevel(TEP_LOG_NONE);
	if (!is_well_formed(fields) ||
	    tep_parse_format(f->tep, &f->event, fields, strlen(fields), "recorded"))
		f->event = NULL;
	pthread_mutex_unlock(&parser_lock);
	free(fields);
	return f;
}

static char *hexadecimal(const uint8_t *data, size_t len)
{
	struct buffer text = { 0 };

	for (size_t i = 0; i < len; i++)
		buffer_printf(&text, "%02x", data[i]);
	return buffer_string(&text);
}

static void add_field(struct tracepoints *t, const struct tep_format_field *f,
		      const struct sample *s)
{
	uint64_t start = (unsigned int)f->offset, len = (unsigned int)f->size, number = 0;
	struct trace_field field = { .name = f->name, .type = TRACE_TEXT };

	if (start + len > s->raw_len)
		return;
	memcpy(&number, s->raw + start, MIN(len, sizeof(number)));
	if (f->flags & TEP_FIELD_IS_DYNAMIC) {
		start = (number & 0xffff) + (f->flags & TEP_FIELD_IS_RELATIVE ? start + len : 0);
		len = number >> 16 & 0xffff;
	} else if (!len) {
		len = s->raw_len - start;
	}
	if (start + len > s->raw_len)
		return;
	if (f->flags & TEP_FIELD_IS_STRING) {
		field.text = xstrndup((const char *)s->raw + start, len);
	} else if ((f->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC)) || !len ||
		   len > sizeof(number)) {
		field.text = hexadecimal(s->raw + start, len);
	} else if (f->flags & TEP_FIELD_IS_SIGNED) {
		field.type = TRACE_SIGNED;
		field.number = (int64_t)(number << (64 - 8 * len)) >> (64 - 8 * len);
	} else {
		field.type = f->flags & TEP_FIELD_IS_POINTER ? TRACE_POINTER : TRACE_UNSIGNED;
		field.number = number;
	}
	*array_push(&t->fields) = field;
}

static void clear(struct tracepoints *t)
{
	array_for_each (field, &t->fields)
		free(field->text);
	t->fields.len = 0;
}

bool tracepoints_decode(struct tracepoints *t, const struct item *item)
{
	const struct tep_event *event = item->sample.raw ? format_of(t, item->event)->event : NULL;

	clear(t);
	for (const struct tep_format_field *f = event ? event->format.fields : NULL; f; f = f->next)
		add_field(t, f, &item->sample);
	return event;
}

const struct trace_field *tracepoints_field(const struct tracepoints *t, const char *name)
{
	static const struct trace_field none = { .text = "" };

	array_for_each (field, &t->fields) {
		if (!strcmp(field->name, name))
			return field;
	}
	return &none;
}

void tracepoints_free(struct tracepoints *t)
{
	map_for_each (slot, &t->formats)
		tep_free(((struct format *)slot->ptr)->tep);
	map_free_values(&t->formats);
	clear(t);
	array_free(&t->fields);
}
