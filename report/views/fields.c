#include "report/views/fields.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

#define COMM_COLUMNS 16

static void begin_json(struct json *j, const char *type, const char *label, uint64_t time,
		       uint32_t cpu, const struct identity *who)
{
	json_begin_object(j, NULL);
	json_string(j, "type", type);
	json_count(j, "time", time);
	if (label)
		json_string(j, "event", label);
	json_index(j, "cpu", (int32_t)cpu);
	if (!who)
		return;
	json_int(j, "pid", (int32_t)who->pid);
	json_int(j, "tid", (int32_t)who->tid);
	json_string(j, "comm", who->comm);
}

void fields_begin(struct fields *f, const char *type, const char *label, uint64_t time,
		  uint32_t cpu, const struct identity *who)
{
	FILE *out = f->json.out;
	size_t width;

	if (f->as_json) {
		begin_json(&f->json, type, label, time, cpu, who);
		return;
	}
	fprintf(out, "%4llu.%09llu ", time / NS_PER_S, time % NS_PER_S);
	if (cpu == STREAM_NO_CPU)
		fputs("[---] ", out);
	else
		fprintf(out, "[%03u] ", cpu);
	width = text_print(out, who && who->comm ? who->comm : "-");
	fprintf(out, "%*s", (int)(COMM_COLUMNS - MIN(width, COMM_COLUMNS)), "");
	if (who)
		fprintf(out, "%7d/%-7d ", (int32_t)who->pid, (int32_t)who->tid);
	else
		fprintf(out, "%16s", "");
	text_print(out, label ? label : type);
}

void fields_end(struct fields *f)
{
	if (f->as_json)
		json_end_object(&f->json);
	else
		putc_unlocked('\n', f->json.out);
}

static void put_key(struct fields *f, const char *key)
{
	putc_unlocked(' ', f->json.out);
	text_print(f->json.out, key);
	putc_unlocked('=', f->json.out);
}

void fields_begin_group(struct fields *f, const char *key)
{
	if (f->as_json)
		json_begin_object(&f->json, key);
	f->json.escapes_keys = true;
}

void fields_end_group(struct fields *f)
{
	f->json.escapes_keys = false;
	if (f->as_json)
		json_end_object(&f->json);
}

void field_count(struct fields *f, const char *key, uint64_t value)
{
	if (f->as_json) {
		json_count(&f->json, key, value);
	} else if (value != UNKNOWN) {
		put_key(f, key);
		fprintf(f->json.out, "%" PRIu64, value);
	}
}

void field_signed(struct fields *f, const char *key, int64_t value)
{
	if (f->as_json) {
		json_int(&f->json, key, value);
	} else {
		put_key(f, key);
		fprintf(f->json.out, "%" PRId64, value);
	}
}

void field_real(struct fields *f, const char *key, double value)
{
	if (f->as_json) {
		json_exact(&f->json, key, value);
	} else {
		put_key(f, key);
		fprintf(f->json.out, "%.15g", value);
	}
}

void field_address(struct fields *f, const char *key, uint64_t value)
{
	if (f->as_json) {
		json_address(&f->json, key, value);
	} else {
		put_key(f, key);
		fprintf(f->json.out, "0x%" PRIx64, value);
	}
}

void field_string(struct fields *f, const char *key, const char *value)
{
	if (f->as_json) {
		json_string(&f->json, key, value);
	} else if (value) {
		put_key(f, key);
		text_print(f->json.out, value);
	}
}

void field_flag(struct fields *f, const char *key, bool value)
{
	if (f->as_json)
		json_bool(&f->json, key, value);
	else if (value)
		fprintf(f->json.out, " %s", key);
}

void field_frame(struct fields *f, const struct frame *frame)
{
	FILE *out = f->json.out;
	char line[2100];

	if (f->as_json) {
		json_address(&f->json, "ip", frame->ip);
		json_string(&f->json, "sym", frame->sym);
		json_string(&f->json, "dso", frame->dso);
		if (frame->file) {
			snprintf(line, sizeof(line), "%s:%u", frame->file, frame->line);
			json_string(&f->json, "line", line);
		}
		if (frame->inlined)
			json_bool(&f->json, "inlined", true);
		return;
	}
	fprintf(out, " 0x%" PRIx64 " ", frame->ip);
	if (frame->sym) {
		text_print(out, frame->sym);
		putc_unlocked(' ', out);
	}
	putc_unlocked('(', out);
	text_print(out, frame->dso ? frame->dso : "unknown");
	putc_unlocked(')', out);
	if (frame->file) {
		putc_unlocked(' ', out);
		text_print(out, basename(frame->file));
		fprintf(out, ":%u%s", frame->line, frame->inlined ? " inlined" : "");
	}
}

void field_stack(struct fields *f, const struct frame *frames, size_t count)
{
	if (f->as_json)
		json_begin_array(&f->json, "stack");
	for (size_t i = 0; i < count; i++) {
		if (f->as_json)
			json_begin_object(&f->json, NULL);
		else
			fputs("\n\t", f->json.out);
		field_frame(f, &frames[i]);
		if (f->as_json)
			json_end_object(&f->json);
	}
	if (f->as_json)
		json_end_array(&f->json);
}
