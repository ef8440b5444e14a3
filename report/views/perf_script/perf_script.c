#include "report/views/perf_script/perf_script.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <time.h>

#include "base/text.h"
#include "events/branches.h"
#include "read/passes/objects/globals.h"
#include "read/timeline.h"
#include "report/views/perf_script/data_source.h"
#include "report/views/perf_script/trace_text.h"
#include "symbols/demangle.h"

#define COMM_COLUMNS 16
#define HAS(p, name) ((p)->columns & COLUMN_BIT(name))

struct printer {
	FILE *out;
	const struct recording *r;
	const struct perf_script_options *options;
	struct resolver resolver;
	struct trace_text trace;
	struct image_cache images;
	struct buffer text;
	size_t event_width, source_width;
	unsigned int columns_by_event[MAX_EVENTS];
	unsigned int columns; /* of the sample that is being printed */
};

static void put_right_aligned(FILE *out, const char *text, size_t width)
{
	fprintf(out, "%*s", (int)(width - MIN(strlen(text), width)), "");
	text_print(out, text);
}

static void put_thread_and_time(struct printer *p, const struct item *item, bool has_stack)
{
	const char *comm = p->resolver.who.comm;
	char unnamed[16];

	if (!comm)
		snprintf(unnamed, sizeof(unnamed), ":%d", (int32_t)item->tid);
	if (HAS(p, COMM)) {
		put_right_aligned(p->out, comm ? comm : unnamed, has_stack ? 0 : COMM_COLUMNS);
		putc(' ', p->out);
	}
	if (HAS(p, PID) && HAS(p, TID))
		fprintf(p->out, "%5d/%-5d ", (int32_t)item->pid, (int32_t)item->tid);
	else if (HAS(p, PID) || HAS(p, TID))
		fprintf(p->out, "%5d ", (int32_t)(HAS(p, PID) ? item->pid : item->tid));
	if (HAS(p, CPU))
		fprintf(p->out, "[%03d] ", (int32_t)item->cpu);
	if (HAS(p, TIME) && p->options->nanoseconds)
		fprintf(p->out, "%5llu.%09llu: ", item->time / NS_PER_S, item->time % NS_PER_S);
	else if (HAS(p, TIME))
		fprintf(p->out, "%5llu.%06llu: ", item->time / NS_PER_S,
			item->time % NS_PER_S / 1000);
}

/* perf gives a function without its parameters, and has no name for stripped code. */
static void put_symbol(struct printer *p, const char *before, const struct location *l,
		       const struct source_place *frame)
{
	uint64_t start;

	fputs(before, p->out);
	if (!frame->function || (frame->flags & NAME_IS_OFFSET)) {
		fputs("[unknown]", p->out);
		return;
	}
	p->text.len = 0;
	buffer_printf(&p->text, "%.*s",
		      l->mapping && l->mapping->file->kind != MAPPING_FILE
			      ? (int)strlen(frame->function)
			      : function_name_len(frame->function),
		      frame->function);
	text_print(p->out, buffer_string(&p->text));
	if (HAS(p, SYMOFF) && l->code &&
	    symbolizer_function_start(p->resolver.analysis->symbolizer, l->code, l->offset, &start))
		fprintf(p->out, "+0x%" PRIx64, l->offset + l->is_return - start);
}

static void put_dso(struct printer *p, const char *before, const char *dso)
{
	fprintf(p->out, "%s(", before);
	text_print(p->out, dso ? dso : "[unknown]");
	putc(')', p->out);
}

static bool has_build_id(const struct meta *meta, const char *path)
{
	array_for_each (entry, &meta->build_ids) {
		if (entry->path && !strcmp(entry->path, path))
			return true;
	}
	return false;
}

/* perf calls the module /lib/snd-hda.ko.xz [snd_hda], unless the file lists a build id for it. */
static void put_file_of(struct printer *p, const char *before, const struct location *l)
{
	const char *name;

	if (!l->kernel || !l->dso || *l->dso != '/' || has_build_id(&p->r->meta, l->dso)) {
		put_dso(p, before,
			l->mapping && !(l->mapping->prot & PROT_EXEC) ? l->mapping->file->path
								      : l->dso);
		return;
	}
	name = basename(l->dso);
	p->text.len = 0;
	buffer_printf(&p->text, "[%.*s]", (int)strcspn(name, "."), name);
	for (char *dash = buffer_string(&p->text); (dash = strchr(dash, '-'));)
		*dash = '_';
	put_dso(p, before, buffer_string(&p->text));
}

static void put_source_line(struct printer *p, const struct location *l,
			    const struct source_place *frame)
{
	if (!HAS(p, SRCLINE) || !l->dso)
		return;
	fputs("\n  ", p->out);
	text_print(p->out, basename(frame->file ? frame->file : l->dso));
	if (frame->file)
		fprintf(p->out, ":%u", frame->line);
	else
		fprintf(p->out, "[%" PRIx64 "]", l->offset + l->is_return);
}

static const struct place *place_of(struct printer *p, const struct location *l, bool with_inlined)
{
	return resolver_place(&p->resolver, l,
			      with_inlined || HAS(p, SRCLINE) ? DETAIL_SOURCE : DETAIL_FUNCTION);
}

static void put_instruction(struct printer *p, const struct item *item)
{
	struct location l = resolver_locate_sample(&p->resolver, item);
	const struct place *place = place_of(p, &l, false);

	fprintf(p->out, " %16" PRIx64, l.ip);
	if (HAS(p, SYM))
		put_symbol(p, " ", &l, &place->frames[place->depth - 1]);
	if (HAS(p, DSO))
		put_file_of(p, " ", &l);
	put_source_line(p, &l, place->frames);
}

static uint64_t file_offset(struct printer *p, const struct location *l)
{
	struct resolver *r = &p->resolver;
	const struct mapping *m;

	if (l->code || !l->dso)
		return l->code ? location_offset(l) + l->is_return : l->ip;
	/* A walk by frame pointers has strayed into a file's data. */
	m = space_find(identity_space(&r->who), l->ip, r->time, &r->data_cache);
	return m ? l->ip - m->start + m->offset : l->ip;
}

/*
 * In a stack, perf gives offsets in files and not addresses. Only where it has unwound a stack dump
 * does it step back from a return address into the call, and list inlined functions.
 */
static void put_frame(struct printer *p, struct location l, bool is_unwound)
{
	bool with_inlined = is_unwound && !p->options->hides_inlined;
	const struct place *place = place_of(p, &l, with_inlined);
	uint64_t address;

	l.is_return &= !is_unwound;
	address = file_offset(p, &l);
	for (size_t i = with_inlined ? 0 : place->depth - 1; i < place->depth; i++) {
		bool is_inlined = i + 1 < place->depth;

		fprintf(p->out, "\t%16" PRIx64, address);
		if (HAS(p, SYM))
			put_symbol(p, " ", &l, &place->frames[i]);
		if (HAS(p, DSO) && !is_inlined)
			put_file_of(p, " ", &l);
		put_source_line(p, &l, &place->frames[with_inlined ? i : 0]);
		fputs(is_inlined ? " (inlined)\n" : "\n", p->out);
	}
}

static void put_stack(struct printer *p, const struct item *item)
{
	size_t calls =
		p->r->layouts[item->event].branches_are_calls ? item->sample.branch_count : 0;

	putc('\n', p->out);
	resolver_unwind(&p->resolver, item);
	/* With LBR, perf's innermost frame in user mode is where the last call went. */
	if (calls && p->resolver.stack.len > calls) {
		struct location *own = &p->resolver.stack.items[p->resolver.stack.len - calls - 1];

		if (!own->kernel)
			*own = resolver_locate(&p->resolver, item->sample.branches->to);
	}
	array_for_each (l, &p->resolver.stack) {
		/* perf does not unwind an empty dump, which a fault on the stack's own top gives.
		 */
		if (l->kernel || !item->sample.stack || item->sample.stack_used)
			put_frame(p, *l, item->sample.stack && !l->kernel);
	}
}

static void put_data_source(struct printer *p, uint64_t data_src)
{
	p->text.len = 0;
	buffer_printf(&p->text, "%16" PRIx64 " ", data_src);
	data_source_describe(&p->text, data_src);
	p->source_width = MAX(p->source_width, p->text.len);
	fprintf(p->out, "%-*s", (int)p->source_width, buffer_string(&p->text));
}

static void put_variable(struct printer *p, const struct item *item, const struct mapping *m)
{
	struct global g;

	if (!global_find(&p->resolver, &p->images, item->sample.addr, m, &g) || !g.name) {
		fputs(" [unknown]", p->out);
		return;
	}
	putc(' ', p->out);
	text_print(p->out, g.name);
	if (HAS(p, SYMOFF))
		fprintf(p->out, "+0x%" PRIx64, item->sample.addr - g.address);
}

/* perf names what an address lies in only for a fault. */
static void put_address(struct printer *p, const struct item *item)
{
	const struct mapping *m = resolver_data(&p->resolver, item);
	struct location l = m && (m->prot & PROT_EXEC)
				    ? resolver_locate(&p->resolver, item->sample.addr)
				    : (struct location){ 0 };
	const struct place *place = resolver_place(&p->resolver, &l, DETAIL_FUNCTION);

	fprintf(p->out, "%16" PRIx64, item->sample.addr);
	if (!event_is_fault(&p->r->meta.events.items[item->event]))
		return;
	if (HAS(p, SYM) && l.code)
		put_symbol(p, " ", &l, &place->frames[place->depth - 1]);
	else if (HAS(p, SYM))
		put_variable(p, item, m);
	if (HAS(p, DSO))
		put_dso(p, " ", m ? m->file->path : NULL);
}

static void put_branch_end(struct printer *p, uint64_t ip)
{
	struct location l = resolver_locate_branch(&p->resolver, ip);

	if (HAS(p, BRSTACK)) {
		fprintf(p->out, "0x%" PRIx64, ip);
	} else {
		const struct place *place = place_of(p, &l, false);

		put_symbol(p, "", &l, &place->frames[place->depth - 1]);
	}
	if (HAS(p, DSO))
		put_file_of(p, "", &l);
}

static void put_branches(struct printer *p, const struct sample *s)
{
	unsigned int columns = p->columns;

	/* Here perf gives a symbol's offset whether or not that was asked for. */
	p->columns |= COLUMN_BIT(SYMOFF);
	for (const struct branch_entry *b = s->branches; b < s->branches + s->branch_count; b++) {
		const char *type = branch_type_name(b->type);

		fputs(HAS(p, BRSTACK) ? " " : "", p->out);
		put_branch_end(p, b->from);
		putc('/', p->out);
		put_branch_end(p, b->to);
		fprintf(p->out, "/%c/%c/%c/%u/%s ",
			b->predicted	  ? 'P'
			: b->mispredicted ? 'M'
					  : '-',
			b->in_transaction ? 'X' : '-', b->aborts ? 'A' : '-',
			(unsigned int)b->cycles, type ? type : "");
	}
	p->columns = columns;
}

static void put_page_size(struct printer *p, uint64_t bytes)
{
	int unit = 0;

	for (; bytes >= KIB && unit < 3; unit++)
		bytes /= KIB;
	if (bytes)
		fprintf(p->out, " %" PRIu64 "%c", bytes, "BKMG"[unit]);
	else
		fputs(" N/A", p->out);
}

static bool shows_stacks(const struct printer *p, size_t event)
{
	return !p->options->hides_stacks &&
	       (p->r->layouts[event].type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER));
}

static void put_sample(struct printer *p, const struct item *item)
{
	const struct event *e = &p->r->meta.events.items[item->event];
	const struct sample *s = &item->sample;
	bool has_stack;

	p->columns = p->columns_by_event[item->event];
	has_stack = HAS(p, IP) && shows_stacks(p, item->event);
	put_thread_and_time(p, item, has_stack);
	if (HAS(p, PERIOD))
		fprintf(p->out, "%10" PRIu64 " ", s->period);
	if (HAS(p, EVENT)) {
		put_right_aligned(p->out, e->name, p->event_width);
		fputs(": ", p->out);
	}
	if (HAS(p, TRACE) && e->attr.type == PERF_TYPE_TRACEPOINT)
		text_print(p->out, trace_text_of(&p->trace, item));
	if (HAS(p, ADDR))
		put_address(p, item);
	if (HAS(p, DATA_SRC))
		put_data_source(p, s->data_src);
	if (HAS(p, WEIGHT))
		fprintf(p->out, "%16" PRIu64, s->weight);
	if (HAS(p, INS_LAT))
		fprintf(p->out, "%16u", s->instruction_latency);
	if (HAS(p, IP))
		(has_stack ? put_stack : put_instruction)(p, item);
	if (HAS(p, BRSTACK) || HAS(p, BRSTACKSYM))
		put_branches(p, s);
	if (HAS(p, PHYS_ADDR))
		fprintf(p->out, "%16" PRIx64, s->phys_addr);
	if (HAS(p, DATA_PAGE_SIZE))
		put_page_size(p, s->data_page_size);
	if (HAS(p, CODE_PAGE_SIZE))
		put_page_size(p, s->code_page_size);
	if (p->columns)
		putc('\n', p->out);
}

static void put_switch(struct printer *p, const struct item *item)
{
	uint16_t misc = item->record->misc;
	bool out = misc & PERF_RECORD_MISC_SWITCH_OUT;
	uint64_t other = record_field(item->record, 1);
	const char *direction = !out					     ? "IN         "
				: misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "OUT preempt"
									     : "OUT        ";

	p->columns = p->columns_by_event[item->event];
	put_thread_and_time(p, item, false);
	if (item->record->type == PERF_RECORD_SWITCH)
		fprintf(p->out, "PERF_RECORD_SWITCH %s\n", direction);
	else
		fprintf(p->out, "PERF_RECORD_SWITCH_CPU_WIDE %s  %s pid/tid: %5d/%-5d\n", direction,
			out ? "next" : "prev", (int32_t)other, (int32_t)(other >> 32));
}

static void put_fact(FILE *out, const char *name, const char *value)
{
	if (!value)
		return;
	fprintf(out, "# %s", name);
	text_print(out, value);
	putc('\n', out);
}

/* Whether perf would know of the event: the others only serve umrec's samples. */
static bool is_listed(const struct recording *r, const struct event *e)
{
	return r->meta.imported || e->role == ROLE_SAMPLES || e->role == ROLE_SCHEDULING;
}

static void put_header(FILE *out, const struct recording *r)
{
	time_t started =
		(time_t)((r->meta.imported ? r->modified_realtime_ns : r->meta.start.realtime_ns) /
			 NS_PER_S);
	char date[64];
	struct tm local;

	fputs("# ========\n", out);
	if (localtime_r(&started, &local) && strftime(date, sizeof(date), "%a %b %e %T %Y", &local))
		put_fact(out, "captured on    : ", date);
	put_fact(out, "hostname : ", r->meta.hostname);
	put_fact(out, "os release : ", r->meta.kernel);
	put_fact(out, "arch : ", r->meta.machine);
	fprintf(out, "# nrcpus online : %zu\n# nrcpus avail : %zu\n", r->meta.cpus.len,
		r->meta.cpus.len);
	put_fact(out, r->meta.imported ? "cmdline : " : "cmdline : umrec ", r->meta.invocation);
	array_for_each (e, &r->meta.events) {
		char *facts = xasprintf("%s, , type = %u, config = %#llx, { sample_period, "
					"sample_freq } = %llu, freq = %u",
					e->name, e->attr.type, e->attr.config,
					e->attr.sample_period, (unsigned int)e->attr.freq);

		put_fact(out, "event : name = ", is_listed(r, e) ? facts : NULL);
		free(facts);
	}
	fputs("# ========\n#\n", out);
}

static bool flush(void *out)
{
	return !fflush(out);
}

void perf_script_print(FILE *out, const struct analysis *a, const struct filter *filter,
		       const struct perf_script_options *options)
{
	struct printer p = { out, a->r, options, .resolver.analysis = a,
			     .trace = { .decoded.r = a->r, .same_kernel = a->same_kernel } };
	struct timeline *timeline = timeline_open(&p.resolver, filter, WANT_NO_PROGRESS);
	uint64_t lost = 0;

	for (size_t i = 0; i < a->r->meta.events.len; i++) {
		const struct event *e = &a->r->meta.events.items[i];
		/* umrec knows each sample's CPU from its ring. */
		uint64_t recorded =
			e->attr.sample_type | (a->r->meta.imported ? 0 : PERF_SAMPLE_CPU);

		p.columns_by_event[i] =
			perf_columns_of(&options->columns, e, recorded, shows_stacks(&p, i));
		if (is_listed(a->r, e))
			p.event_width = MAX(p.event_width, strlen(e->name));
	}
	if (options->header)
		put_header(out, a->r);
	timeline_before_wait(timeline, flush, out);
	for (const struct item *item; !ferror_unlocked(out) && (item = timeline_next(timeline));) {
		if (item->type == ITEM_SAMPLE || item->type == ITEM_SCHEDULING)
			put_sample(&p, item);
		else if (options->shows_switches && item->type == ITEM_OTHER &&
			 record_is_switch(item->record))
			put_switch(&p, item);
		else if (item->gap && item->gap->kind == GAP_SAMPLES)
			lost += item->gap->lost;
	}
	if (lost)
		warning("'%s' lost %s samples, which this layout does not show. When and where: "
			"umrec stats",
			a->r->name, format_count(lost).text);
	timeline_close(timeline);
	image_cache_free(&p.images);
	trace_text_free(&p.trace);
	resolver_free(&p.resolver);
	buffer_free(&p.text);
}
