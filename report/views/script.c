#include "report/views/script.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/text.h"
#include "base/units.h"
#include "events/branches.h"
#include "events/regs.h"
#include "read/passes/gpu/names.h"
#include "read/passes/gpu/um.h"
#include "read/sample/resolver.h"
#include "read/sample/tracepoints.h"
#include "read/timeline.h"
#include "report/views/record_fields.h"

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

static void put_branch_end(struct script *s, const char *key, uint64_t ip)
{
	struct location l = resolver_locate_branch(&s->resolver, ip);
	const struct place *place = resolver_place(&s->resolver, &l, DETAIL_SOURCE);

	if (s->out.as == AS_TEXT)
		fputs(key, s->out.json.out);
	fields_begin_group(&s->out, key);
	put_frame(s, &l, place_function(place), place->frames, false);
	fields_end_group(&s->out);
}

static void put_branches(struct script *s, const struct sample *sample)
{
	struct fields *f = &s->out;

	if (f->as == AS_JSON)
		json_begin_array(&f->json, "branches");
	for (size_t i = 0; i < sample->branch_count; i++) {
		const struct branch_entry *b = &sample->branches[i];
		const struct row_field fields[] = {
			FLAG_IF(b->mispredicted || b->predicted, "mispredicted", b->mispredicted),
			COUNT_IF(b->cycles, "cycles", b->cycles),
			TEXT_IF(branch_type_name(b->type), "kind", branch_type_name(b->type)),
			FLAG_IF(b->in_transaction, "in_transaction", true),
			FLAG_IF(b->aborts, "aborts", true),
		};

		fields_begin_group(f, NULL);
		if (f->as == AS_TEXT)
			fputs("\n\t", f->json.out);
		put_branch_end(s, f->as == AS_TEXT ? " branch" : "from", b->from);
		put_branch_end(s, f->as == AS_TEXT ? " ->" : "to", b->to);
		fields_put(f, fields, ARRAY_LEN(fields));
		fields_end_group(f);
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
	/* Open calls are in the stack already. */
	if ((layout->type & PERF_SAMPLE_BRANCH_STACK) &&
	    !(layout->branches_are_calls && (layout->type & PERF_SAMPLE_CALLCHAIN)))
		put_branches(s, sample);
	fields_end(&s->out);
}

static void put_marker(struct fields *f, const struct item *item)
{
	const struct client_record *r = item->client;
	const struct marker_values *m = &r->marker;
	struct marker_arg args[MARKER_MAX_ARGS];
	size_t count = marker_args(r, args);
	bool is_bare_end = m->kind == MARKER_END && !*client_string(r, 0);
	const struct row_field fields[] = {
		TEXT_IF(true, "kind", marker_kind_name(m->kind)),
		TEXT_IF(true, "name", is_bare_end ? item->marker : client_string(r, 0)),
		TEXT_IF(f->as == AS_JSON || m->scope != SCOPE_THREAD, "scope",
			marker_scope_name(m->scope)),
		TEXT_IF(*client_string(r, 1), "category", client_string(r, 1)),
		TEXT_IF(m->scope == SCOPE_TRACK, "track", client_string(r, 2)),
		COUNT_IF(m->kind == MARKER_SLICE, "duration_ns", m->number),
		FIELD_IF(FIELD_REAL, real, m->kind == MARKER_COUNTER, "value",
			 double_of_bits(m->number)),
		ADDRESS_IF(m->flow, "flow", m->flow),
		FLAG_IF(m->flow, "ends_flow", m->ends_flow),
	};

	fields_put(f, fields, ARRAY_LEN(fields));
	if (!count)
		return;
	fields_begin_group(f, "args");
	for (const struct marker_arg *arg = args; arg < args + count; arg++) {
		if (arg->type == ARG_STRING)
			field_string(f, arg->name, arg->string);
		else if (arg->type == ARG_DOUBLE)
			field_real(f, arg->name, arg->real);
		else
			field_signed(f, arg->name, arg->integer);
	}
	fields_end_group(f);
}

/* Lists the copies as the driver would: the page that was asked for is a copy of its own. */
static void put_prediction(struct json *j, const struct um_fault *fault)
{
	uint64_t base = fault->address & -UM_BLOCK_BYTES;
	unsigned int own = (fault->address - base) / UM_PAGE_BYTES;

	json_count(j, "modelled_bytes", fault->modelled_bytes);
	json_begin_array(j, "modelled_migrations");
	for (unsigned int page = 0, end; page < UM_BLOCK_PAGES; page = end) {
		end = page + 1;
		if (!page_set_has(fault->predicted, page))
			continue;
		while (page != own && end != own && page_set_has(fault->predicted, end))
			end++;
		json_begin_object(j, NULL);
		json_address(j, "addr", base + page * UM_PAGE_BYTES);
		json_count(j, "bytes", (end - page) * UM_PAGE_BYTES);
		json_end_object(j);
	}
	json_end_array(j);
}

static void put_shape(struct fields *f, const char *key, const uint64_t *sizes)
{
	char *text = xasprintf("%" PRIu64 "x%" PRIu64 "x%" PRIu64, sizes[0], sizes[1], sizes[2]);

	field_string(f, key, text);
	free(text);
}

static void put_gpu(struct fields *f, const struct item *item)
{
	const struct client_record *r = item->client;
	bool is_um = r->type == CLIENT_UM, is_driver = r->type == CLIENT_UM_DRIVER;
	bool counts = r->type == CLIENT_GPU_COUNTERS,
	     sized = is_um && item->fault && um_is_fault(&r->um);
	const struct row_field fields[] = {
		TEXT_IF(is_um && item->kernel, "kernel", item->kernel),
		TEXT_IF(r->type == CLIENT_KERNEL, "name", item->kernel),
		COUNT_IF(counts, "device", r->gpu.device),
		COUNT_IF(is_driver, "prefetch_enable", r->driver.prefetch_enabled),
		COUNT_IF(is_driver, "prefetch_threshold", r->driver.prefetch_threshold),
		COUNT_IF(is_driver, "prefetch_min_faults", r->driver.prefetch_min_faults),
		FLAG_IF(is_driver, "assumed", r->driver.is_assumed),
	};

	field_string(f, "kind", gpu_record_name(r));
	if (!counts && !is_driver && r->type != CLIENT_GPU_DEVICE)
		field_count(f, "duration_ns", client_duration(r));
	gpu_fields_put(f, item);
	if (sized)
		fault_size_fields_put(f, item->fault);
	if (sized && f->as == AS_JSON)
		put_prediction(&f->json, item->fault);
	if (r->type == CLIENT_KERNEL) {
		put_shape(f, "grid", r->kernel.grid);
		put_shape(f, "block", r->kernel.block);
	}
	fields_put(f, fields, ARRAY_LEN(fields));
	for (size_t i = 1; counts && i < GPU_COUNTERS; i++)
		field_count(f, gpu_counter_name(i), r->values[i]);
	if (is_um || r->type == CLIENT_ADVICE)
		object_fields_put(f, item);
}

static void put_client(struct script *s, const struct item *item)
{
	const struct client_record *r = item->client;

	if (client_is_gpu_record(r)) {
		begin(s, item, "gpu", NULL);
		put_gpu(&s->out, item);
	} else if (r->type == CLIENT_MARKER) {
		begin(s, item, "marker", NULL);
		put_marker(&s->out, item);
	} else if (r->type == CLIENT_ALLOC || r->type == CLIENT_FREE) {
		begin(s, item, r->type == CLIENT_ALLOC ? "alloc" : "free", NULL);
		allocation_fields_put(&s->out, item);
		object_fields_put(&s->out, item);
	} else {
		return; /* a later umrec added this type */
	}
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
	struct sideband record;

	sideband_parse(item->record, &record);
	begin(s, item, types[record.type], NULL);
	if (record.type == PERF_RECORD_MMAP2) {
		put_mapping(s, &record);
	} else if (record.type == PERF_RECORD_COMM) {
		field_flag(&s->out, "exec", record.exec);
	} else {
		field_count(&s->out, "ppid", record.parent_pid);
		field_count(&s->out, "ptid", record.parent_tid);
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
	static const char *const types[] = {
		[PERF_RECORD_THROTTLE] = "throttle",
		[PERF_RECORD_UNTHROTTLE] = "unthrottle",
		[PERF_RECORD_LOST_SAMPLES] = "dropped",
	};
	uint32_t type = item->record->type;
	bool switches = record_is_switch(item->record), drops = type == PERF_RECORD_LOST_SAMPLES;
	const struct row_field fields[] = {
		TEXT_IF(!switches, "event", s->r->meta.events.items[item->event].name),
		COUNT_IF(drops, "lost", record_field(item->record, LOST_SAMPLES_COUNT_AT)),
		COUNT_IF(!switches && !drops, "record_type", type),
	};
	const char *name = type < ARRAY_LEN(types) && types[type] ? types[type] : "other";

	begin(s, item, switches ? "switch" : name, NULL);
	if (switches)
		switch_fields_put(&s->out, item);
	fields_put(&s->out, fields, ARRAY_LEN(fields));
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
			      WANT_CAUSES | WANT_DISABLED | WANT_NO_PROGRESS |
				      (wants_objects ? WANT_ALL : WANT_ALL & ~WANT_OBJECTS));

	timeline_before_wait(timeline, flush, out);
	for (const struct item *item; !ferror_unlocked(out) && (item = timeline_next(timeline));)
		put_item(&s, item);
	timeline_close(timeline);
	resolver_free(&s.resolver);
	tracepoints_free(&s.tracepoints);
	buffer_free(&s.text);
}
