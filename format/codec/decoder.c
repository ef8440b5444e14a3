#include "format/codec/decoder.h"

#include <errno.h>

#include "format/codec/state.h"
#include "format/varint.h"

struct decoder {
	struct input in[COLUMN_COUNT];
	bool broken;
	uint32_t records_left;
	size_t words;		    /* of the record so far */
	struct chunk_header header; /* its raw bytes are those that are left */
	uint8_t *unpacked;
	struct codec_state state;
	record_word record[MAX_RECORD_WORDS];
};

_Static_assert(sizeof(struct decoder) <= DECODER_BYTES, "readers plan by this");
_Static_assert(SHADOW_WORDS * sizeof(uint64_t) == DECODER_SHADOW_BYTES, "likewise");

struct decoder *decoder_new(const struct sample_layout *layouts, size_t event_count)
{
	struct decoder *dec = pages_alloc(sizeof(*dec));

	codec_state_init(&dec->state, layouts, event_count);
	return dec;
}

void decoder_free(struct decoder *dec)
{
	if (!dec)
		return;
	free(dec->unpacked);
	pages_free(dec->state.shadows, DECODER_SHADOW_BYTES);
	pages_free(dec, sizeof(*dec));
}

bool decoder_start(struct decoder *dec, const struct chunk_header *header, const uint8_t *payload)
{
	struct column columns[CHUNK_MAX_COLUMNS];

	dec->records_left = 0;
	dec->header = *header;
	/* It holds no more than this chunk needs, whatever the last one did. */
	free(dec->unpacked);
	dec->unpacked = xrealloc(NULL, header->decoded_bytes, 1);
	if (header->kind != CHUNK_SAMPLES) {
		pages_free(dec->state.shadows, DECODER_SHADOW_BYTES);
		dec->state.shadows = NULL;
	}
	if (!chunk_unpack(header, payload, dec->unpacked, columns))
		return false;
	for (int i = 0; i < COLUMN_COUNT; i++)
		dec->in[i] = input_of(columns[i].data, columns[i].len);
	dec->records_left = header->records;
	dec->broken = false;
	codec_state_reset(&dec->state);
	return true;
}

static inline uint64_t take_number(struct decoder *dec)
{
	return input_varint(&dec->in[COLUMN_TAGS]);
}

/* Room for @count more words of the record, or NULL if that is more than a record can hold. */
static inline record_word *extend(struct decoder *dec, uint64_t count)
{
	if (count > MAX_RECORD_WORDS - dec->words) {
		dec->broken = true;
		return NULL;
	}
	dec->words += count;
	return dec->record + dec->words - count;
}

static inline uint64_t take_digits(struct decoder *dec, unsigned int count)
{
	struct input *in = &dec->in[COLUMN_DIGITS];
	uint64_t value = 0;

	if (in->end - in->at >= 8) {
		memcpy(&value, in->at, 8);
		in->at += count;
		return value & (UINT64_MAX >> (64 - 8 * count));
	}
	for (unsigned int i = 0; i < count; i++)
		value |= (uint64_t)input_byte(in) << (8 * i);
	return value;
}

static inline uint64_t take_word(struct decoder *dec)
{
	unsigned int token = input_byte(&dec->in[COLUMN_TOKENS]);
	struct history *last = &dec->state.last;
	uint64_t word;

	if (token < TOKEN_KNOWN)
		return token;
	if (token < TOKEN_LITERAL)
		return last->dictionary[(token - TOKEN_KNOWN) << 8 |
					input_byte(&dec->in[COLUMN_INDEXES])];
	if (token < TOKEN_NEAR) {
		dec->broken |= token >= TOKEN_LITERAL + 8;
		word = take_digits(dec, (token - TOKEN_LITERAL) % 8 + 1);
	} else {
		token -= TOKEN_NEAR;
		word = last->regions[token / NEAR_MAX_DIGITS] +
		       unzigzag(take_digits(dec, token % NEAR_MAX_DIGITS + 1));
	}
	last->dictionary[word_hash(word, DICTIONARY_BITS)] = last->regions[region_of(word)] = word;
	return word;
}

static void take_group(struct decoder *dec, record_word *out, uint64_t *known, unsigned int count,
		       uint64_t address)
{
	struct input *masks = &dec->in[COLUMN_MASKS];
	uint64_t changed = input_byte(masks);

	if (count > 8) {
		unsigned int summary = changed;

		for (changed = 0; summary; summary &= summary - 1)
			changed |= (uint64_t)input_byte(masks) << (8 * __builtin_ctz(summary));
	}
	if (count < GROUP_WORDS && changed >> count) {
		dec->broken = true;
		return;
	}
	for (; changed; changed &= changed - 1) {
		unsigned int i = __builtin_ctzll(changed);
		uint64_t at = address ? address + 8 * i : 0;

		known[i] = shift_if_local(take_word(dec), at, at);
	}
	if (count == 1)
		*out = *known;
	else
		memcpy(out, known, count * sizeof(*known));
}

static void take_span(struct decoder *dec, uint64_t *known)
{
	uint64_t len = take_number(dec);
	record_word *out = extend(dec, len);

	for (uint64_t i = 0; out && i < len; i += GROUP_WORDS)
		take_group(dec, out + i, known, MIN(len - i, GROUP_WORDS), 0);
}

static void take_chain(struct decoder *dec)
{
	struct codec_state *s = &dec->state;
	uint64_t fresh = take_number(dec), kept = take_number(dec), *known;
	record_word *out;

	dec->broken |= fresh > MAX_RECORD_WORDS || kept > s->last.chain_len;
	out = dec->broken ? NULL : extend(dec, 1 + fresh + kept);
	if (!out)
		return;
	out[0] = s->last.chain_len = fresh + kept;
	known = s->chain + MAX_RECORD_WORDS - out[0];
	for (uint64_t i = 0; i < fresh; i++)
		known[i] = take_word(dec);
	memcpy(out + 1, known, out[0] * sizeof(*known));
}

static void take_tree_chain(struct decoder *dec)
{
	struct history *last = &dec->state.last;
	uint64_t fresh = take_number(dec), place = take_number(dec), back = place / 2;
	uint32_t node = last->leaf;
	struct stack_node *nodes;
	record_word *out;

	if (!dec->state.shadows)
		dec->state.shadows = pages_alloc(DECODER_SHADOW_BYTES);
	nodes = (struct stack_node *)dec->state.shadows;
	nodes[0] = (struct stack_node){ 0 };
	dec->broken |= fresh >= STACK_NODES - last->nodes ||
		       back > (place % 2 ? last->nodes : nodes[node].depth);
	if (dec->broken)
		return;
	if (place % 2)
		node = last->nodes - back;
	for (; place % 2 == 0 && back; back--)
		node = nodes[node].parent;
	for (; fresh; fresh--, node = last->nodes)
		nodes[++last->nodes] =
			(struct stack_node){ take_word(dec), node, nodes[node].depth + 1 };
	last->leaf = node;
	out = extend(dec, 1 + nodes[node].depth);
	if (!out)
		return;
	for (*out++ = nodes[node].depth; node; node = nodes[node].parent)
		*out++ = nodes[node].word;
}

/* The registers come just before the stack, so the sample so far tells where the stack was. */
static uint64_t stack_pointer(struct decoder *dec, const struct sample_layout *layout)
{
	struct sample_layout so_far = *layout;
	struct sample sample;

	so_far.type &= PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
		       PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER;
	dec->record[0] = (uint64_t)dec->words * 8 << 48;
	if (layout->sp_index < 0 || !sample_parse(&so_far, (const void *)dec->record, &sample))
		return 0;
	return sample.regs ? sample.regs[layout->sp_index] : 0;
}

static void take_stack(struct decoder *dec, const struct sample_layout *layout)
{
	uint64_t address = stack_pointer(dec, layout), size_words = take_number(dec);
	uint64_t unused = size_words ? take_number(dec) : 0,
		 slot = size_words ? take_number(dec) : 0;
	uint32_t window_words = dec->state.window_words, used;
	const uint8_t *odd_bytes;
	uint64_t *window;
	record_word *out;

	dec->broken |= size_words > MAX_RECORD_WORDS || unused > 8 * size_words ||
		       slot >= shadow_count(&dec->state);
	out = dec->broken ? NULL : extend(dec, size_words ? size_words + 2 : 1);
	if (!out)
		return;
	*out++ = 8 * size_words;
	if (!size_words)
		return;
	out[size_words] = used = 8 * size_words - unused;
	if (!dec->state.shadows)
		dec->state.shadows = pages_alloc(DECODER_SHADOW_BYTES);
	window = shadow_window(&dec->state, slot);
	for (uint32_t left = used / 8; left;) {
		uint32_t at = (address / 8) & (window_words - 1);
		uint32_t count = MIN(MIN(left, GROUP_WORDS), window_words - at);

		take_group(dec, out, window + at, count, address);
		out += count;
		address += 8 * count;
		left -= count;
	}
	odd_bytes = input_take(&dec->in[COLUMN_BYTES], used % 8);
	if (odd_bytes)
		memset(mempcpy(out, odd_bytes, used % 8), 0, unused);
}

static void take_body(struct decoder *dec, const struct sample_layout *layout,
		      struct event_history *e)
{
	bool has_tree = dec->header.flags & CHUNK_STACK_TREE;

	if (has_tree && (layout->type & PERF_SAMPLE_STACK_USER)) {
		dec->broken = true;
		return;
	}
	if (layout->type & PERF_SAMPLE_CALLCHAIN) {
		if (layout->type & PERF_SAMPLE_READ)
			take_span(dec, e->spans[SPAN_BEFORE_CHAIN]);
		(has_tree ? take_tree_chain : take_chain)(dec);
	}
	if (layout->type & PERF_SAMPLE_STACK_USER) {
		take_span(dec, e->spans[SPAN_BEFORE_STACK]);
		take_stack(dec, layout);
	}
	take_span(dec, e->spans[SPAN_LAST]);
}

static void take_sample(struct decoder *dec, unsigned int tag, uint64_t interval)
{
	struct history *last = &dec->state.last;
	const struct sample_layout *layout = &dec->state.layouts[last->event];
	struct event_history *e = &dec->state.events[last->event % EVENT_SLOTS];
	uint64_t changed = tag & TAG_OTHERS ? take_number(dec) : 0;

	interval += expected_interval(e);
	note_interval(e, interval);
	last->time += interval;
	if (tag & TAG_IP)
		last->ip = take_word(dec);
	if (tag & TAG_TASK)
		last->task = take_word(dec);
	if (tag & TAG_ADDR)
		last->stride = take_word(dec) - last->addr;
	if (tag & (TAG_ADDR | TAG_STRIDE))
		last->addr += last->stride;
	dec->broken |= changed >> layout->head_words != 0;
	for (; changed && !dec->broken; changed &= changed - 1)
		e->head[__builtin_ctzll(changed)] = take_word(dec);

	/* An absent field has position 0, where the header is written last. */
	memcpy(dec->record, e->head, sizeof(e->head));
	dec->record[layout->ip_at] = last->ip;
	dec->record[layout->tid_at] = last->task;
	dec->record[layout->time_at] = last->time;
	dec->record[layout->addr_at] = last->addr;
	dec->words = layout->head_words;
	if (layout->has_body)
		take_body(dec, layout, e);
	dec->record[0] =
		PERF_RECORD_SAMPLE | (e->head[0] & 0xffff) << 32 | (uint64_t)dec->words * 8 << 48;
}

static void take_verbatim(struct decoder *dec, uint64_t interval)
{
	const uint8_t *bytes = input_take(&dec->in[COLUMN_BYTES], 8);
	struct perf_event_header header;

	dec->state.last.time += interval;
	if (!bytes)
		return;
	memcpy(&header, bytes, sizeof(header));
	if (!header.size || header.size % 8 || !input_take(&dec->in[COLUMN_BYTES], header.size - 8))
		dec->broken = true;
	else
		memcpy(dec->record, bytes, header.size);
}

static bool agrees_with_header(struct decoder *dec)
{
	struct chunk_header *h = &dec->header;
	uint64_t time = dec->state.last.time, size = dec->record[0] >> 48;

	if (time < h->min_time || time > h->max_time || size > h->raw_bytes)
		return false;
	h->raw_bytes -= size;
	return true;
}

int decoder_next(struct decoder *dec, struct decoded *out)
{
	struct history *last = &dec->state.last;
	uint64_t event, interval;
	unsigned int tag;

	if (!dec->records_left)
		return 0;
	tag = input_byte(&dec->in[COLUMN_TAGS]);
	event = tag & TAG_EVENT ? take_number(dec) : last->event;
	interval = unzigzag(input_varint(&dec->in[COLUMN_TIMES]));
	last->event = event;
	if (event >= dec->state.event_count ||
	    (!(tag & TAG_VERBATIM) && dec->header.kind != CHUNK_SAMPLES))
		dec->broken = true;
	else if (tag & TAG_VERBATIM)
		take_verbatim(dec, interval);
	else
		take_sample(dec, tag, interval);
	for (int i = 0; i < COLUMN_COUNT; i++)
		dec->broken |= dec->in[i].broken;
	dec->broken |= !agrees_with_header(dec);
	dec->records_left = dec->broken ? 0 : dec->records_left - 1;
	*out = (struct decoded){ (const void *)dec->record, last->event, last->time };
	return dec->broken ? -EBADMSG : 1;
}
