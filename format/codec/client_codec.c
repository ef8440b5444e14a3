#include "format/codec/client_codec.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/buffer.h"
#include "base/map.h"
#include "format/varint.h"

#define FULL_BYTES (128 * KIB)

/* A column passes FULL_BYTES by one record at most. */
#define COLUMN_BYTES (FULL_BYTES + 4 * KIB)

enum {
	TAGS,
	TIMES,
	VALUES,
	FRAMES,
	TEXTS,
	COLUMNS,
};

/* The rest of a tag is the type. */
#define TAG_THREAD 0x20
#define TAG_STACK 0x40
#define TAG_TEXT 0x80

/* What both sides predict from. It is zero at the start of a chunk. */
struct state {
	uint32_t pid, tid;
	uint64_t time;
	uint64_t values[CLIENT_TYPES][CLIENT_MAX_VALUES];
	uint8_t value_counts[CLIENT_TYPES];
};

struct client_encoder {
	struct chunk_header header;
	struct state state;
	struct map stacks, texts; /* by hash, to a number from 1 */
	uint32_t by_type[CLIENT_TYPES];
	struct chunk_count counts[CLIENT_TYPES];
	uint8_t *ends[COLUMNS];
	uint8_t columns[COLUMNS][COLUMN_BYTES];
};

static void clear(struct map *m)
{
	if (m->len)
		memset(m->slots, 0, m->cap * sizeof(*m->slots));
	m->len = 0;
}

void client_encoder_restart(struct client_encoder *enc)
{
	enc->header = (struct chunk_header){ .kind = CHUNK_CLIENT,
					     .flags = chunk_flags(CHUNK_CLIENT),
					     .stream = enc->header.stream,
					     .sequence = enc->header.sequence + 1,
					     .min_time = UINT64_MAX };
	memset(&enc->state, 0, sizeof(enc->state));
	memset(enc->by_type, 0, sizeof(enc->by_type));
	clear(&enc->stacks);
	clear(&enc->texts);
	for (int i = 0; i < COLUMNS; i++)
		enc->ends[i] = enc->columns[i];
}

struct client_encoder *client_encoder_new(uint32_t stream)
{
	struct client_encoder *enc = pages_alloc(sizeof(*enc));

	enc->header.stream = stream;
	client_encoder_restart(enc);
	enc->header.sequence = 0;
	return enc;
}

void client_encoder_free(struct client_encoder *enc)
{
	if (!enc)
		return;
	map_free(&enc->stacks);
	map_free(&enc->texts);
	pages_free(enc, sizeof(*enc));
}

static inline void put(struct client_encoder *enc, int column, uint64_t value)
{
	enc->ends[column] = varint_put(enc->ends[column], value);
}

/* Writes the number of a known run of bytes. For a new one it writes 0, and returns true. */
static inline bool put_reference(struct client_encoder *enc, struct map *known, const void *data,
				 size_t len, uint64_t salt)
{
	uint64_t hash = XXH3_64bits(data, len) + salt, number = map_get(known, hash);

	put(enc, TAGS, number);
	if (!number)
		map_put(known, hash, known->len + 1);
	return !number;
}

static inline void put_values(struct client_encoder *enc, const struct client_record *r)
{
	uint64_t *known = enc->state.values[r->type], changed = 0;
	uint8_t *count = &enc->state.value_counts[r->type];

	if (r->value_count > *count)
		*count = r->value_count;
	for (size_t i = 0; i < *count; i++) {
		if (r->values[i] == known[i])
			continue;
		put(enc, VALUES, zigzag(r->values[i] - known[i]));
		known[i] = r->values[i];
		changed |= 1U << i;
	}
	put(enc, TAGS, changed);
}

bool client_encoder_add(struct client_encoder *enc, const struct client_record *r)
{
	struct chunk_header *h = &enc->header;
	struct state *s = &enc->state;
	bool new_thread = r->pid != s->pid || r->tid != s->tid, new_stack;

	*enc->ends[TAGS]++ = r->type | (new_thread ? TAG_THREAD : 0) |
			     (r->frame_count ? TAG_STACK : 0) | (r->text_bytes ? TAG_TEXT : 0);
	if (new_thread) {
		put(enc, TAGS, s->pid = r->pid);
		put(enc, TAGS, s->tid = r->tid);
	}
	put(enc, TIMES, zigzag(r->time - s->time));
	s->time = r->time;
	put_values(enc, r);
	new_stack = r->frame_count && put_reference(enc, &enc->stacks, r->frames,
						    r->frame_count * sizeof(*r->frames), r->pid);
	if (new_stack)
		put(enc, TAGS, r->frame_count);
	for (size_t i = 0; new_stack && i < r->frame_count; i++)
		put(enc, FRAMES, zigzag(r->frames[i] - (i ? r->frames[i - 1] : 0)));
	if (r->text_bytes && put_reference(enc, &enc->texts, r->text, r->text_bytes, 0)) {
		put(enc, TAGS, r->text_bytes);
		enc->ends[TEXTS] = mempcpy(enc->ends[TEXTS], r->text, r->text_bytes);
	}
	h->min_time = MIN(h->min_time, r->time);
	h->max_time = MAX(h->max_time, r->time);
	h->disorder_ns = MAX(h->disorder_ns, h->max_time - r->time);
	h->raw_bytes += client_wire_words(r) * sizeof(uint64_t);
	h->records++;
	enc->by_type[r->type]++;
	return new_stack;
}

bool client_encoder_is_full(const struct client_encoder *enc)
{
	size_t bytes = 0;

	for (int i = 0; i < COLUMNS; i++)
		bytes += enc->ends[i] - enc->columns[i];
	return enc->header.records >= CLIENT_CHUNK_MAX_RECORDS || bytes >= FULL_BYTES;
}

bool client_encoder_is_empty(const struct client_encoder *enc)
{
	return !enc->header.records;
}

void client_encoder_draft(struct client_encoder *enc, struct chunk_draft *draft)
{
	*draft = (struct chunk_draft){ .header = enc->header,
				       .counts = enc->counts,
				       .column_count = COLUMNS };
	for (uint32_t type = 0; type < CLIENT_TYPES; type++) {
		if (enc->by_type[type])
			enc->counts[draft->header.count_entries++] =
				(struct chunk_count){ type, enc->by_type[type] };
	}
	for (int i = 0; i < COLUMNS; i++)
		draft->columns[i] =
			(struct column){ enc->columns[i], enc->ends[i] - enc->columns[i] };
}

/* A stack or a text that the chunk has defined. */
struct run {
	const void *data;
	size_t len;
};

struct run_list {
	struct run *items;
	size_t len, cap;
};

struct decoding {
	struct input in[COLUMNS];
	struct state state;
	struct run_list stacks, texts;
	uint64_t *next_frame;
};

static const struct run *take_known(const struct run_list *list, uint64_t number)
{
	return number <= list->len ? &list->items[number - 1] : NULL;
}

/* Each frame takes a byte of its column at least, which is how their room was sized. */
static const struct run *take_stack(struct decoding *d)
{
	uint64_t number = input_varint(&d->in[TAGS]), count, frame = 0;

	if (number)
		return take_known(&d->stacks, number);
	count = input_varint(&d->in[TAGS]);
	if (count > CLIENT_MAX_FRAMES || count > (size_t)(d->in[FRAMES].end - d->in[FRAMES].at))
		return NULL;
	*array_push(&d->stacks) = (struct run){ d->next_frame, count };
	for (; count; count--) {
		frame += unzigzag(input_varint(&d->in[FRAMES]));
		if (d->in[FRAMES].broken)
			return NULL;
		*d->next_frame++ = frame;
	}
	return take_known(&d->stacks, d->stacks.len);
}

static const struct run *take_text(struct decoding *d)
{
	uint64_t number = input_varint(&d->in[TAGS]), len;
	const uint8_t *text;

	if (number)
		return take_known(&d->texts, number);
	len = input_varint(&d->in[TAGS]);
	text = len && len <= CLIENT_MAX_TEXT ? input_take(&d->in[TEXTS], len) : NULL;
	if (!text || text[len - 1])
		return NULL;
	*array_push(&d->texts) = (struct run){ text, len };
	return take_known(&d->texts, d->texts.len);
}

static bool take_record(struct decoding *d, struct client_record *r)
{
	static const struct run none = { "", 0 };
	uint8_t tag = input_byte(&d->in[TAGS]);
	const struct run *stack, *text;
	struct state *s = &d->state;

	r->type = tag % CLIENT_TYPES;
	if (tag & TAG_THREAD) {
		s->pid = input_varint(&d->in[TAGS]);
		s->tid = input_varint(&d->in[TAGS]);
	}
	r->pid = s->pid;
	r->tid = s->tid;
	r->time = s->time += unzigzag(input_varint(&d->in[TIMES]));
	for (uint16_t changed = input_varint(&d->in[TAGS]); changed; changed &= changed - 1)
		s->values[r->type][__builtin_ctz(changed)] +=
			unzigzag(input_varint(&d->in[VALUES]));
	r->value_count = CLIENT_MAX_VALUES;
	memcpy(r->values, s->values[r->type], sizeof(r->values));
	stack = tag & TAG_STACK ? take_stack(d) : &none;
	text = tag & TAG_TEXT ? take_text(d) : &none;
	if (!stack || !text)
		return false;
	r->frames = stack->len ? stack->data : NULL;
	r->frame_count = stack->len;
	r->text = text->data;
	r->text_bytes = text->len;
	return !d->in[TAGS].broken && !d->in[TIMES].broken && !d->in[VALUES].broken;
}

static int compare_records(const void *left, const void *right)
{
	const struct client_record *a = *(const struct client_record *const *)left;
	const struct client_record *b = *(const struct client_record *const *)right;

	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a, b);
}

bool client_batch_decode(struct client_batch *b, const struct chunk_header *header,
			 const uint8_t *payload)
{
	struct column columns[CHUNK_MAX_COLUMNS];
	bool sound = true, ordered = true;
	struct decoding d = { 0 };

	b->sorted.len = b->records.len = 0;
	b->unpacked = xrealloc(b->unpacked, header->decoded_bytes, 1);
	if (header->records > CLIENT_CHUNK_MAX_RECORDS || header->decoded_bytes > 2 * FULL_BYTES ||
	    !chunk_unpack(header, payload, b->unpacked, columns))
		return false;
	for (int i = 0; i < COLUMNS; i++)
		d.in[i] = input_of(columns[i].len ? columns[i].data : b->unpacked, columns[i].len);
	d.next_frame = b->frames = xrealloc(b->frames, columns[FRAMES].len, sizeof(*b->frames));
	b->records.cap = b->sorted.cap = header->records;
	b->records.items = xrealloc(b->records.items, header->records, sizeof(*b->records.items));
	b->sorted.items = xrealloc(b->sorted.items, header->records, sizeof(*b->sorted.items));
	while (sound && b->records.len < header->records) {
		struct client_record *r = array_push(&b->records);

		sound = take_record(&d, r) && r->time >= header->min_time &&
			r->time <= header->max_time;
	}
	for (size_t i = 0; sound && i < b->records.len; i++) {
		*array_push(&b->sorted) = &b->records.items[i];
		ordered &= !i || b->records.items[i - 1].time <= b->records.items[i].time;
	}
	if (!ordered)
		array_sort(&b->sorted, compare_records);
	array_free(&d.stacks);
	array_free(&d.texts);
	return sound;
}

size_t client_batch_bytes(const struct chunk_header *header)
{
	return sizeof(struct client_batch) +
	       header->records * (sizeof(struct client_record) + sizeof(struct client_record *)) +
	       header->decoded_bytes * (1 + sizeof(uint64_t));
}

void client_batch_free(struct client_batch *batch)
{
	array_free(&batch->sorted);
	array_free(&batch->records);
	free(batch->frames);
	free(batch->unpacked);
	*batch = (struct client_batch){ 0 };
}
