#include "report/views/script.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/text.h"
#include "base/units.h"
#include "events/regs.h"
#include "read/passes/gpu/um.h"
#include "read/sample/resolver.h"
#include "read/sample/tracepoints.h"
#include "read/timeline.h"
#include "report/views/record_fields.h"
#include "report/views/script_clients.h"

#define COMM_COLUMNS 16

struct script {
	struct fields out;
	const struct recording *r;
	struct resolver resolver;
	struct tracepoints tracepoints;
	struct buffer text;
};

/* Begins a record. @who and @event may be NULL. In text, an @event stands in place of @type. */
static void put_head(struct script *s, const char *type, const char *event, uint64_t time,
		     uint32_t cpu, const struct identity *who)
{
	const struct row_field fields[] = {
		TEXT_IF(true, "type", type),
		COUNT_IF(true, "time", time),
		TEXT_IF(event, "event", event),
		COUNT_IF(true, "cpu", (int32_t)cpu < 0 ? UNKNOWN : cpu),
		SIGNED_IF(who, "pid", (int32_t)who->pid),
		SIGNED_IF(who, "tid", (int32_t)who->tid),
		TEXT_IF(who, "comm", who->comm),
	};
	FILE *out = s->out.json.out;
	size_t width;

	fields_begin(&s->out);
	if (s->out.as == AS_JSON) {
		fields_put(&s->out, fields, ARRAY_LEN(fields));
		return;
	}
	fprintf(out, cpu == STREAM_NO_CPU ? "%4llu.%09llu [---] " : "%4llu.%09llu [%03u] ",
		time / NS_PER_S, time % NS_PER_S, cpu);
	width = text_print(out, who && who->comm ? who->comm : "-");
	fprintf(out, "%*s", (int)(COMM_COLUMNS - MIN(width, COMM_COLUMNS)) + (who ? 0 : 16), "");
	if (who)
		fprintf(out, "%7d/%-7d ", (int32_t)who->pid, (int32_t)who->tid);
	text_print(out, event ? event : type);
}

static void put_frame(struct script *s, const struct location *l, const char *function,
		      const struct source_place *at, bool inlined)
{
	struct json *j = &s->out.json;

	if (s->out.as == AS_JSON) {
		json_address(j, "ip", l->ip);
		json_string(j, "sym", function);
		json_string(j, "dso", l->dso);
		if (at->file) {
			s->text.len = 0;
			buffer_printf(&s->text, "%s:%u", at->file, at->line);
			json_string(j, "line", buffer_string(&s->text));
		}
		if (inlined)
			json_bool(j, "inlined", true);
		return;
	}
	fprintf(j->out, " 0x%" PRIx64 " ", l->ip);
	text_print(j->out, function ? function : "");
	fputs(function ? " (" : "(", j->out);
	text_print(j->out, l->dso ? l->dso : "unknown");
	fputs(at->file ? ") " : ")", j->out);
	if (at->file) {
		text_print(j->out, basename(at->file));
		fprintf(j->out, ":%u%s", at->line, inlined ? " inlined" : "");
	}
}

/* The stack comes last in a record, because in text each frame has a line. */
static void put_stack(struct script *s)
{
	struct fields *f = &s->out;

	if (f->as == AS_JSON)
		json_begin_array(&f->json, "stack");
	array_for_each (l, &s->resolver.stack) {
		const struct place *place = resolver_place(&s->resolver, l, DETAIL_SOURCE);

		for (size_t i = 0; i < place->depth; i++) {
			if (f->as == AS_TEXT)
				fputs("\n\t", f->json.out);
			fields_begin_group(f, NULL);
			put_frame(s, l, place->frames[i].function, &place->frames[i],
				  i + 1 < place->depth);
			fields_end_group(f);
		}
	}
	if (f->as == AS_JSON)
		json_end_array(&f->json);
}

static void put_registers(struct script *s, const struct sample_layout *layout,
			  const struct sample *sample)
{
	const struct arch_regs *arch = arch_regs_find(s->r->meta.machine);
	const record_word *value = sample->regs;

	if (!arch || !value || s->out.as != AS_JSON)
		return;
	json_begin_object(&s->out.json, "regs");
	for (int i = 0; i < arch->count; i++) {
		if (!(layout->user_regs >> i & 1))
			continue;
		if (arch->names[i])
			json_address(&s->out.json, arch->names[i], *value);
		value++;
	}
	json_end_object(&s->out.json);
}

static void put_raw(struct script *s, const struct sample *sample)
{
	static const char digits[] = "0123456789abcdef";

	s->text.len = 0;
	for (uint32_t i = 0; i < sample->raw_len; i++)
		buffer_append(&s->text,
			      (char[]){ digits[sample->raw[i] >> 4], digits[sample->raw[i] & 15] },
			      2);
	field_string(&s->out, "raw", buffer_string(&s->text));
}

static void put_tracepoint(struct script *s, const struct item *item)
{
	bool decoded = tracepoints_decode(&s->tracepoints, item);

	if (s->out.as == AS_JSON || !decoded)
		put_raw(s, &item->sample);
	if (!decoded)
		return;
	fields_begin_group(&s->out, "fields");
	array_for_each (f, &s->tracepoints.fields) {
		if (f->type == TRACE_TEXT)
			field_string(&s->out, f->name, f->text);
		else if (f->type == TRACE_SIGNED ||
			 (f->type == TRACE_UNSIGNED && f->number <= INT64_MAX))
			field_signed(&s->out, f->name, (int64_t)f->number);
		else
			field_address(&s->out, f->name, f->number);
	}
	fields_end_group(&s->out);
}

static void begin(struct script *s, const struct item *item, const char *type, const char *label)
{
	put_head(s, type, label, recording_offset(s->r, item->time), item->cpu, &s->resolver.who);
}

static void put_sample(struct script *s, const struct item *item)
{
	const struct sample_layout *layout = &s->r->layouts[item->event];
	const struct sample *sample = &item->sample;
	const struct place *place;
	struct location l;

	begin(s, item, item->type == ITEM_COMPLETION ? "completion" : "sample",
	      s->r->meta.events.items[item->event].name);
	/* The function is the real one, and the line is where the instruction itself came from. */
	l = resolver_locate_sample(&s->resolver, item);
	place = resolver_place(&s->resolver, &l, DETAIL_SOURCE);
	put_frame(s, &l, place_function(place), place->frames, false);
	sample_fields_put(&s->out, &s->resolver, item);
	if (s->r->meta.events.items[item->event].attr.type == PERF_TYPE_TRACEPOINT && sample->raw)
		put_tracepoint(s, item);
	put_registers(s, layout, sample);
	if (layout->type & PERF_SAMPLE_STACK_USER)
		field_count(&s->out, "stack_bytes", sample->stack_used);
	if (layout->type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) {
		resolver_unwind(&s->resolver, item);
		put_stack(s);
	}
	fields_end(&s->out);
}

static void put_client(struct script *s, const struct item *item)
{
	const struct client_record *r = item->client;

	if (!client_type_name(r))
		return;
	begin(s, item, client_type_name(r), NULL);
	script_put_client(&s->out, item);
	if (r->frame_count) {
		resolver_take_frames(&s->resolver, r);
		put_stack(s);
	}
	fields_end(&s->out);
}

static void put_mapping(struct script *s, const struct sideband *m)
{
	char prot[] = { m->prot & PROT_READ ? 'r' : '-', m->prot & PROT_WRITE ? 'w' : '-',
			m->prot & PROT_EXEC ? 'x' : '-', m->flags & MAP_SHARED ? 's' : 'p', '\0' };
	struct build_id_text id = build_id_format(&m->build_id);

	field_address(&s->out, "start", m->start);
	field_address(&s->out, "end", m->start + m->len);
	field_address(&s->out, "offset", m->offset);
	field_string(&s->out, "prot", prot);
	field_string(&s->out, "path", m->name);
	field_string(&s->out, "build_id", m->build_id.len ? id.text : NULL);
}

static void put_sideband(struct script *s, const struct item *item)
{
	static const char *const types[] = {
		[PERF_RECORD_MMAP2] = "mmap",
		[PERF_RECORD_COMM] = "comm",
		[PERF_RECORD_FORK] = "fork",
		[PERF_RECORD_EXIT] = "exit",
	};
	struct sideband parsed, *record = &parsed;

	sideband_parse(item->record, record);
	begin(s, item, types[record->type], NULL);
	if (record->type == PERF_RECORD_MMAP2) {
		put_mapping(s, record);
	} else if (record->type == PERF_RECORD_COMM) {
		field_flag(&s->out, "exec", record->exec);
	} else {
		field_count(&s->out, "ppid", record->parent_pid);
		field_count(&s->out, "ptid", record->parent_tid);
	}
	if (item->from_proc)
		field_flag(&s->out, "existing", true);
	fields_end(&s->out);
}

static void put_gap(struct script *s, const struct gap *gap)
{
	uint64_t end = recording_offset(s->r, gap->end);
	bool is_loss = gap->kind == GAP_SAMPLES || gap->kind == GAP_SIDEBAND;

	put_head(s,
		 is_loss		    ? "lost"
		 : gap->kind == GAP_OFFLINE ? "offline"
					    : "disabled",
		 NULL, end, gap->cpu, NULL);
	field_count(&s->out, "start", recording_offset(s->r, gap->start));
	field_count(&s->out, "end", end);
	if (gap->kind == GAP_DISABLED)
		field_string(&s->out, "event", recording_disabled_event(s->r, gap));
	if (is_loss) {
		field_count(&s->out, "lost", gap->lost);
		field_flag(&s->out, "sideband", gap->kind == GAP_SIDEBAND);
	}
	fields_end(&s->out);
}

static void put_other(struct script *s, const struct item *item)
{
	const char *type = "other";

	if (item->record->type == PERF_RECORD_THROTTLE)
		type = "throttle";
	else if (item->record->type == PERF_RECORD_UNTHROTTLE)
		type = "unthrottle";
	else if (item->record->type == PERF_RECORD_LOST_SAMPLES)
		type = "dropped";
	else if (record_is_switch(item->record))
		type = "switch";
	begin(s, item, type, NULL);
	if (record_is_switch(item->record)) {
		switch_fields_put(&s->out, item);
		fields_end(&s->out);
		return;
	}
	field_string(&s->out, "event", s->r->meta.events.items[item->event].name);
	if (item->record->type == PERF_RECORD_LOST_SAMPLES)
		field_count(&s->out, "lost", record_field(item->record, LOST_SAMPLES_COUNT_AT));
	else
		field_count(&s->out, "record_type", item->record->type);
	fields_end(&s->out);
}

static void put_item(struct script *s, const struct item *item)
{
	if (item->client)
		put_client(s, item);
	else if (item->gap)
		put_gap(s, item->gap);
	else if (item_is_sampled(item))
		put_sample(s, item);
	else if (item->type == ITEM_SIDEBAND)
		put_sideband(s, item);
	else
		put_other(s, item);
}

static bool flush(void *out)
{
	return !fflush(out);
}

void script_print(FILE *out, const struct analysis *a, const struct filter *filter, bool as_json)
{
	bool wants_objects = recording_names_objects(a->r) || a->r->live;
	struct script s = {
		.out = { .json.out = out, .as = as_json ? AS_JSON : AS_TEXT },
		.r = a->r,
		.resolver.analysis = a,
		.tracepoints.r = a->r,
	};
	struct timeline *timeline =
		timeline_open(&s.resolver, filter,
			      WANT_DISABLED | WANT_NO_PROGRESS |
				      (wants_objects ? WANT_ALL : WANT_ALL & ~WANT_OBJECTS));

	timeline_before_wait(timeline, flush, out);
	for (const struct item *item; !ferror_unlocked(out) && (item = timeline_next(timeline));)
		put_item(&s, item);
	timeline_close(timeline);
	resolver_free(&s.resolver);
	tracepoints_free(&s.tracepoints);
	buffer_free(&s.text);
}
