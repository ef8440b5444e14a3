#include "export/perfetto/draft.h"

#include <xxhash.h>

#define MAX_NAME_BYTES (8 * MIB)

void draft_name(struct draft *d, const char *category, const char *name)
{
	if (*category)
		proto_number(&d->body, TRACK_EVENT_CATEGORY,
			     sequence_text(&d->sequence, INTERNED_CATEGORIES, category));
	proto_number(&d->body, TRACK_EVENT_NAME,
		     sequence_text(&d->sequence, INTERNED_EVENT_NAMES, name));
}

static size_t begin_argument(struct draft *d, const char *key)
{
	size_t argument = proto_begin(&d->body, TRACK_EVENT_ANNOTATION);

	proto_number(&d->body, ANNOTATION_NAME,
		     sequence_text(&d->sequence, INTERNED_ANNOTATION_NAMES, *key ? key : "_"));
	return argument;
}

static void add_number(struct draft *d, const char *key, unsigned int field, uint64_t value)
{
	size_t argument = begin_argument(d, key);

	proto_number(&d->body, field, value);
	proto_end(&d->body, argument);
}

void draft_count(struct draft *d, const char *key, uint64_t value)
{
	if (value != UNKNOWN)
		add_number(d, key, ANNOTATION_UINT, value);
}

void draft_flag(struct draft *d, const char *key, bool value)
{
	if (value)
		add_number(d, key, ANNOTATION_BOOL, true);
}

void draft_signed(struct draft *d, const char *key, int64_t value)
{
	add_number(d, key, ANNOTATION_INT, value);
}

void draft_address(struct draft *d, const char *key, uint64_t value)
{
	add_number(d, key, ANNOTATION_POINTER, value);
}

void draft_text(struct draft *d, const char *key, const char *value)
{
	if (value) {
		size_t argument = begin_argument(d, key);

		proto_text(&d->body, ANNOTATION_STRING, value);
		proto_end(&d->body, argument);
	}
}

void draft_real(struct draft *d, const char *key, double value)
{
	size_t argument = begin_argument(d, key);

	proto_fixed64(&d->body, ANNOTATION_DOUBLE, bits_of_double(value));
	proto_end(&d->body, argument);
}

/* Perfetto's ids are global. A hash needs no table of the flows that never end. */
void draft_flow(struct draft *d, uint64_t owner, uint64_t id, bool is_last)
{
	const uint64_t key[] = { owner, id };

	proto_fixed64(&d->body, is_last ? TRACK_EVENT_LAST_OF_FLOW : TRACK_EVENT_FLOW,
		      XXH3_64bits(key, sizeof(key)));
}

void draft_put(struct draft *d, enum track_event_type type, uint64_t track, uint64_t time)
{
	struct trace *t = d->trace;
	size_t packet = trace_begin_packet(t, MAIN_SEQUENCE, time);

	sequence_settle(&d->sequence, &t->out, MAX_NAME_BYTES);
	proto_number(&d->body, TRACK_EVENT_TYPE, type);
	proto_number(&d->body, TRACK_EVENT_TRACK, track);
	proto_bytes(&t->out, PACKET_TRACK_EVENT, d->body.data, d->body.len);
	trace_end_packet(t, packet);
	d->body.len = 0;
	t->events += type != TRACK_END;
}

void draft_put_value(struct draft *d, uint64_t track, uint64_t time, double value)
{
	proto_fixed64(&d->body, TRACK_EVENT_VALUE, bits_of_double(value));
	draft_put(d, TRACK_COUNTER, track, time);
}

void draft_free(struct draft *d)
{
	sequence_free(&d->sequence);
	buffer_free(&d->body);
}
