/*
 * After the magic come a version, the byte order, the size of a long and of a page, and two texts
 * about ftrace's own rings. Then come ftrace's formats, and those of each system of tracepoints.
 */
#include "read/file/perfdata/tracing.h"

#include <stdio.h>

#include "read/file/perfdata/layout.h"

/* perf refuses an empty description of ftrace's rings, although no sample depends on it. */
static const char ring_page[] = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
				"\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
				"\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
				"\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";

struct reading {
	struct input in;
	struct event_list *events;
	size_t *budget, refused;
};

static const char *take_name(struct input *in)
{
	const uint8_t *name = input_take(in, strnlen((const char *)in->at, in->end - in->at) + 1);

	return name ? (const char *)name : "";
}

static void give_format(struct reading *r, struct event *e, const char *system, const char *name,
			const char *format)
{
	if (!e->name)
		e->name = xasprintf("%.64s:%s", system, name);
	if (strlen(format) > *r->budget) {
		r->refused++;
		return;
	}
	*r->budget -= strlen(format);
	e->format = xstrdup(format);
}

static void take_system(struct reading *r, const char *system)
{
	for (uint64_t count = input_number(&r->in, 4); count && !r->in.broken; count--) {
		uint64_t len = input_number(&r->in, 8);
		const uint8_t *text = input_take(&r->in, len);
		char *format = text ? xstrndup((const char *)text, len) : NULL, name[256];
		int id_at = 0;

		if (format && sscanf(format, "name: %255s ID: %n", name, &id_at) == 1 && id_at) {
			uint64_t id = strtoull(format + id_at, NULL, 10);

			array_for_each (e, r->events) {
				if (e->attr.type == PERF_TYPE_TRACEPOINT && e->attr.config == id &&
				    !e->format)
					give_format(r, e, system, name, format);
			}
		}
		free(format);
	}
}

size_t tracing_data_read(const uint8_t *data, size_t len, struct event_list *events, size_t *budget)
{
	struct reading r = { input_of(data, len), events };
	const uint8_t *magic = input_take(&r.in, strlen(TRACING_MAGIC));

	r.budget = budget;
	if (!magic || memcmp(magic, TRACING_MAGIC, strlen(TRACING_MAGIC)) != 0)
		return 0;
	take_name(&r.in);
	input_take(&r.in, 1 + 1 + 4);
	for (int text = 0; text < 2; text++) {
		take_name(&r.in);
		input_take(&r.in, input_number(&r.in, 8));
	}
	take_system(&r, "ftrace");
	for (uint64_t count = input_number(&r.in, 4); count && !r.in.broken; count--)
		take_system(&r, take_name(&r.in));
	return r.refused;
}

static void put_name(struct buffer *out, const char *name, size_t len)
{
	buffer_append(out, name, len);
	put_number(out, 0, 1);
}

static void put_text(struct buffer *out, const char *text)
{
	put_number(out, strlen(text), 8);
	buffer_append(out, text, strlen(text));
}

void tracing_data_write(struct buffer *out, const struct event_list *events, uint32_t page_bytes)
{
	size_t count = 0;

	buffer_append(out, TRACING_MAGIC "0.5", sizeof(TRACING_MAGIC "0.5"));
	put_number(out, 0, 1);
	put_number(out, sizeof(uint64_t), 1);
	put_number(out, page_bytes, 4);
	buffer_append(out, "header_page", sizeof("header_page"));
	put_text(out, ring_page);
	buffer_append(out, "header_event", sizeof("header_event"));
	put_text(out, "");
	put_number(out, 0, 4);
	array_for_each (e, events)
		count += e->attr.type == PERF_TYPE_TRACEPOINT;
	put_number(out, count, 4);
	/* A system may be listed any number of times, so each tracepoint gets a list of its own. */
	array_for_each (e, events) {
		if (e->attr.type != PERF_TYPE_TRACEPOINT)
			continue;
		put_name(out, e->name, strcspn(e->name, ":"));
		put_number(out, 1, 4);
		put_text(out, e->format);
	}
	put_number(out, 0, 4); /* the kernel's symbols */
	put_number(out, 0, 4); /* the strings of trace_printk() */
}
