#include "export/perfetto/samples.h"

/* Shared among the events. */
#define MAX_STACK_BYTES (32 * MIB)

struct session {
	struct sequence sequence;
	struct map counts; /* by CPU: the sum of the periods so far */
};

/* Perfetto drops a whole stack for a frame without a mapping, so unknown code has one too. */
static uint64_t mapping_of(struct sequence *q, const struct location *l)
{
	const struct build_id *build_id = l->mapping ? &l->mapping->file->build_id : NULL;
	const void *key[] = { l->code, l->dso }; /* the kernel is one code, in many modules */
	bool is_new;
	uint64_t id = sequence_find(q, INTERNED_MAPPINGS, key, sizeof(key), &is_new), path;
	size_t entry;

	if (!is_new)
		return id;
	path = sequence_text(q, INTERNED_PATHS, l->dso ? l->dso : "[unknown]");
	entry = proto_begin(&q->fresh, INTERNED_BUILD_IDS);
	proto_number(&q->fresh, ENTRY_ID, id);
	proto_bytes(&q->fresh, ENTRY_TEXT, build_id ? build_id->bytes : NULL,
		    build_id ? build_id->len : 0);
	proto_end(&q->fresh, entry);
	entry = proto_begin(&q->fresh, INTERNED_MAPPINGS);
	proto_number(&q->fresh, ENTRY_ID, id);
	proto_number(&q->fresh, MAPPING_BUILD_ID, id);
	proto_number(&q->fresh, MAPPING_PATH, path);
	proto_end(&q->fresh, entry);
	return id;
}

static uint64_t frame_of(struct sequence *q, const struct location *l, const char *function)
{
	const uint64_t key[] = { (uintptr_t)l->code, location_offset(l), (uintptr_t)function };
	bool is_new;
	uint64_t id = sequence_find(q, INTERNED_FRAMES, key, sizeof(key), &is_new), name, mapping;
	size_t entry;

	if (!is_new)
		return id;
	name = sequence_text(q, INTERNED_FUNCTIONS, function ? function : "[unknown]");
	mapping = mapping_of(q, l);
	entry = proto_begin(&q->fresh, INTERNED_FRAMES);
	proto_number(&q->fresh, ENTRY_ID, id);
	proto_number(&q->fresh, FRAME_FUNCTION, name);
	proto_number(&q->fresh, FRAME_MAPPING, mapping);
	proto_number(&q->fresh, FRAME_OFFSET, location_offset(l));
	proto_end(&q->fresh, entry);
	return id;
}

static void define_stack(struct samples *s, struct sequence *q, uint64_t id, enum detail detail)
{
	struct resolver *r = &s->trace->resolver;
	size_t entry;

	s->frames.len = 0;
	array_for_each (l, &r->stack) {
		const struct place *place = resolver_place(r, l, detail);

		for (size_t i = 0; i < place->depth; i++)
			*array_push(&s->frames) = frame_of(q, l, place->frames[i].function);
	}
	entry = proto_begin(&q->fresh, INTERNED_CALLSTACKS);
	proto_number(&q->fresh, ENTRY_ID, id);
	for (size_t i = s->frames.len; i--;)
		proto_number(&q->fresh, CALLSTACK_FRAME, s->frames.items[i]);
	proto_end(&q->fresh, entry);
}

static uint64_t stack_of(struct samples *s, struct sequence *q, const struct item *item)
{
	bool has_stack = s->trace->r->layouts[item->event].type &
			 (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
	struct resolver *r = &s->trace->resolver;
	bool is_new;
	uint64_t id;

	resolver_unwind(r, item);
	s->key.len = 0;
	array_for_each (l, &r->stack) {
		*array_push(&s->key) = (uintptr_t)l->code;
		*array_push(&s->key) = location_offset(l);
	}
	id = sequence_find(q, INTERNED_CALLSTACKS, s->key.items, s->key.len * sizeof(uint64_t),
			   &is_new);
	if (is_new)
		define_stack(s, q, id, has_stack ? DETAIL_SOURCE : DETAIL_FUNCTION);
	return id;
}

static void put_defaults(struct buffer *out, const struct event *e)
{
	size_t defaults = proto_begin(out, PACKET_DEFAULTS);
	size_t sample = proto_begin(out, DEFAULTS_PERF_SAMPLE);
	size_t timebase = proto_begin(out, SAMPLE_DEFAULTS_TIMEBASE);

	proto_number(out, e->attr.freq ? TIMEBASE_FREQUENCY : TIMEBASE_PERIOD,
		     e->attr.sample_period);
	proto_text(out, TIMEBASE_NAME, e->name);
	proto_end(out, timebase);
	proto_end(out, sample);
	proto_end(out, defaults);
}

static enum cpu_mode mode_of(const struct item *item)
{
	static const enum cpu_mode modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
		[PERF_RECORD_MISC_KERNEL] = MODE_KERNEL,
		[PERF_RECORD_MISC_USER] = MODE_USER,
		[PERF_RECORD_MISC_HYPERVISOR] = MODE_HYPERVISOR,
		[PERF_RECORD_MISC_GUEST_KERNEL] = MODE_GUEST_KERNEL,
		[PERF_RECORD_MISC_GUEST_USER] = MODE_GUEST_USER,
	};

	return modes[item->record->misc & PERF_RECORD_MISC_CPUMODE_MASK];
}

void samples_put(struct samples *s, const struct item *item)
{
	struct session *session = map_find_or_add(&s->sessions, item->event, sizeof(*session));
	struct sequence *q = &session->sequence;
	uint32_t cpu = item->cpu == STREAM_NO_CPU ? 0 : item->cpu;
	uint64_t count = map_get(&session->counts, cpu) + MAX(item->sample.period, 1);
	uint64_t stack = stack_of(s, q, item);
	struct buffer *out = &s->trace->out;
	size_t packet, sample;

	map_put(&session->counts, cpu, MAX(count, 1));
	q->id = FIRST_SAMPLE_SEQUENCE + item->event;
	packet = trace_begin_packet(s->trace, q->id, item->time);
	if (!q->started)
		put_defaults(out, &s->trace->r->meta.events.items[item->event]);
	sequence_settle(q, out, MAX_STACK_BYTES / s->sessions.len);
	sample = proto_begin(out, PACKET_PERF_SAMPLE);
	proto_number(out, SAMPLE_CPU, cpu);
	proto_number(out, SAMPLE_PID, item->sample.pid);
	proto_number(out, SAMPLE_TID, item->sample.tid);
	proto_number(out, SAMPLE_CALLSTACK, stack);
	proto_number(out, SAMPLE_CPU_MODE, mode_of(item));
	proto_number(out, SAMPLE_TIMEBASE_COUNT, count);
	proto_end(out, sample);
	trace_end_packet(s->trace, packet);
	s->trace->events++;
}

void samples_free(struct samples *s)
{
	map_for_each (slot, &s->sessions) {
		struct session *session = slot->ptr;

		sequence_free(&session->sequence);
		map_free(&session->counts);
	}
	map_free_values(&s->sessions);
	array_free(&s->key);
	array_free(&s->frames);
}
