#include "format/codec/encoder.h"

#include "format/codec/encoding.h"

#define CHILD_BITS 16
#define CHILDREN_BYTES (sizeof(uint16_t) << CHILD_BITS)

static uint8_t *column_start(const struct encoder *enc, enum column_id column)
{
	return enc->columns + column * enc->column_cap;
}

static void start_chunk(struct encoder *enc)
{
	enc->cursors = (struct cursors){
		column_start(enc, COLUMN_TAGS),	   column_start(enc, COLUMN_TIMES),
		column_start(enc, COLUMN_MASKS),   column_start(enc, COLUMN_TOKENS),
		column_start(enc, COLUMN_INDEXES), column_start(enc, COLUMN_DIGITS),
		column_start(enc, COLUMN_BYTES),
	};
	enc->full_at = cursors_sum(&enc->cursors) + enc->chunk_bytes;
	enc->header.min_time = UINT64_MAX;
}

struct encoder *encoder_new(const struct encoder_options *options)
{
	struct encoder *enc = pages_alloc(sizeof(*enc));

	enc->chunk_bytes = options->chunk_bytes;
	/* The odd amount keeps the columns' starts out of each other's cache sets. */
	enc->column_cap = options->chunk_bytes + ENCODED_RECORD_MAX + 576;
	enc->columns = pages_alloc(COLUMN_COUNT * enc->column_cap);
	enc->diff = options->diff ? options->diff : diff_select();
	enc->header.kind = options->kind;
	enc->header.flags = CHUNK_MUST_UNDERSTAND;
	enc->header.stream = options->stream;
	if (options->stack_tree) {
		enc->header.flags |= CHUNK_STACK_TREE;
		enc->children = pages_alloc(CHILDREN_BYTES);
	}
	codec_state_init(&enc->state, options->layouts, options->event_count);
	enc->state.shadows = enc->shadows;
	start_chunk(enc);
	return enc;
}

void encoder_free(struct encoder *enc)
{
	if (!enc)
		return;
	pages_free(enc->columns, COLUMN_COUNT * enc->column_cap);
	if (enc->children)
		pages_free(enc->children, CHILDREN_BYTES);
	pages_free(enc, sizeof(*enc));
}

void encoder_restart(struct encoder *enc)
{
	enc->header = (struct chunk_header){
		.kind = enc->header.kind,
		.flags = enc->header.flags,
		.stream = enc->header.stream,
		.sequence = enc->header.sequence + 1,
	};
	memset(enc->samples, 0, enc->state.event_count * sizeof(*enc->samples));
	if (enc->state.last.nodes)
		memset(enc->children, 0, CHILDREN_BYTES);
	if (enc->header.kind == CHUNK_SAMPLES) {
		codec_state_reset(&enc->state);
	} else {
		/* Only samples use the rest, and clearing it would make its pages resident. */
		enc->state.last.event = 0;
		enc->state.last.time = 0;
	}
	start_chunk(enc);
}

void encoder_set_stream(struct encoder *enc, uint32_t stream, uint32_t sequence)
{
	enc->header.stream = stream;
	enc->header.sequence = sequence;
}

void encoder_prefetch(const struct encoder *enc)
{
	for (size_t i = 0; i < ARRAY_LEN(enc->state.last.dictionary); i += 8)
		__builtin_prefetch(&enc->state.last.dictionary[i], 1);
}

bool encoder_is_full(const struct encoder *enc)
{
	return is_full(enc, &enc->cursors);
}

bool encoder_is_empty(const struct encoder *enc)
{
	return !enc->header.records;
}

void encoder_draft(struct encoder *enc, struct chunk_draft *draft)
{
	const struct cursors *p = &enc->cursors;
	const uint8_t *ends[COLUMN_COUNT] = { p->tags,	  p->times,  p->masks, p->tokens,
					      p->indexes, p->digits, p->bytes };

	*draft = (struct chunk_draft){
		.header = enc->header,
		.counts = enc->counts,
		.column_count = COLUMN_COUNT,
	};
	for (int i = 0; i < COLUMN_COUNT; i++)
		draft->columns[i] =
			(struct column){ column_start(enc, i), ends[i] - column_start(enc, i) };
	for (uint32_t i = 0; i < enc->state.event_count; i++) {
		if (enc->samples[i])
			enc->counts[draft->header.count_entries++] =
				(struct chunk_count){ i, enc->samples[i] };
	}
}

/* Says which of @count words differ from @known, then gives those. @address is 0 off the stack. */
__attribute__((always_inline)) static inline void put_group(struct encoder *enc, struct cursors *p,
							    const record_word *words,
							    uint64_t *known, unsigned int count,
							    uint64_t address)
{
	uint64_t changed = count == 1 ? *words != *known : enc->diff(words, known, count);
	uint8_t *first = p->masks++;

	*first = count <= 8 ? changed : 0;
	if (!changed)
		return;
	if (count > 8) {
		unsigned int summary = 0;

		for (unsigned int i = 0; i < 8; i++) {
			uint8_t byte = changed >> (8 * i);

			*p->masks = byte;
			p->masks += byte != 0;
			summary |= (byte != 0) << i;
		}
		*first = summary;
	}
	for (; changed; changed &= changed - 1) {
		unsigned int i = __builtin_ctzll(changed);
		uint64_t word = words[i], at = address ? address + 8 * i : 0;

		known[i] = word;
		put_word(p, &enc->state.last, shift_if_local(word, at, -at));
	}
}

static void put_span(struct encoder *enc, uint64_t *known, const record_word *from,
		     const record_word *to)
{
	struct cursors p = enc->cursors;

	p.tags = varint_put(p.tags, to - from);
	while (from < to) {
		unsigned int count = MIN(to - from, GROUP_WORDS);

		put_group(enc, &p, from, known, count, 0);
		from += count;
	}
	enc->cursors = p;
}

/* Callers change less often than callees, so chains are compared from their far end. */
static void put_chain(struct encoder *enc, const record_word *chain, uint32_t len)
{
	struct codec_state *s = &enc->state;
	uint64_t *known = s->chain + MAX_RECORD_WORDS - len;
	uint32_t fresh = len, least = len - MIN(len, s->last.chain_len);
	struct cursors p = enc->cursors;

	while (fresh > least && chain[fresh - 1] == known[fresh - 1])
		fresh--;
	p.tags = varint_put(varint_put(p.tags, fresh), len - fresh);
	for (uint32_t i = 0; i < fresh; i++) {
		known[i] = chain[i];
		put_word(&p, &s->last, chain[i]);
	}
	s->last.chain_len = len;
	enc->cursors = p;
}

/* Returns where the table has the child of @parent for @word, or where it would go. */
static inline uint16_t *child_slot(struct encoder *enc, uint32_t parent, uint64_t word)
{
	const struct stack_node *nodes = (const struct stack_node *)enc->shadows;
	uint16_t at = word_hash(word + ((uint64_t)parent << 40), CHILD_BITS);

	for (uint16_t n;
	     (n = enc->children[at]) && (nodes[n].word != word || nodes[n].parent != parent);)
		at++;
	return &enc->children[at];
}

/* Gives only the words by which the chain leaves the tree, and the node at which it does. */
static void put_tree_chain(struct encoder *enc, const record_word *chain, uint32_t len)
{
	struct stack_node *nodes = (struct stack_node *)enc->shadows;
	struct codec_state *s = &enc->state;
	uint64_t *known = s->chain + MAX_RECORD_WORDS - len;
	uint32_t fresh = len, least = len - MIN(len, s->last.chain_len), node = s->last.leaf,
		 climbed;
	struct cursors p = enc->cursors;
	uint64_t place;

	while (fresh > least && chain[fresh - 1] == known[fresh - 1])
		fresh--;
	if (fresh)
		memcpy(known, chain, fresh * sizeof(*known));
	for (climbed = 0; nodes[node].depth > len - fresh; climbed++)
		node = nodes[node].parent;
	place = 2UL * climbed;
	for (uint16_t child; fresh && (child = *child_slot(enc, node, chain[fresh - 1])); fresh--) {
		node = child;
		place = 2UL * (s->last.nodes - node) + 1;
	}
	p.tags = varint_put(varint_put(p.tags, fresh), place);
	while (fresh--) {
		nodes[++s->last.nodes] = (struct stack_node){ chain[fresh], node, len - fresh };
		*child_slot(enc, node, chain[fresh]) = s->last.nodes;
		node = s->last.nodes;
		put_word(&p, &s->last, chain[fresh]);
	}
	s->last.leaf = node;
	s->last.chain_len = len;
	enc->cursors = p;
	/* The chunk ends while the longest chain would still fit. */
	if (s->last.nodes >= STACK_NODES - MAX_RECORD_WORDS)
		enc->full_at = cursors_sum(&p);
}

static uint32_t shadow_slot(struct encoder *enc, uint32_t tid)
{
	uint32_t count = shadow_count(&enc->state), slot;

	if (enc->slot_owners[enc->slot] == tid)
		return enc->slot;
	for (slot = 0; slot < count; slot++) {
		if (enc->slot_owners[slot] == tid)
			return enc->slot = slot;
	}
	enc->slot = enc->next_victim;
	enc->next_victim = enc->slot + 1 < count ? enc->slot + 1 : 0;
	enc->slot_owners[enc->slot] = tid;
	return enc->slot;
}

/* A stack is compared, by address, with what the same thread's earlier dumps held there. */
static void put_stack(struct encoder *enc, const struct sample_layout *layout,
		      const struct sample *s)
{
	uint64_t address = s->regs && layout->sp_index >= 0 ? s->regs[layout->sp_index] : 0;
	uint32_t window_words = enc->state.window_words, left = s->stack_used / 8, slot;
	const record_word *words = s->stack;
	struct cursors p = enc->cursors;
	uint64_t *window;

	p.tags = varint_put(p.tags, s->stack_size / 8);
	if (!s->stack_size) {
		enc->cursors = p;
		return;
	}
	slot = shadow_slot(enc, s->tid);
	window = shadow_window(&enc->state, slot);
	p.tags = varint_put(varint_put(p.tags, s->stack_size - s->stack_used), slot);
	while (left) {
		uint32_t at = (address / 8) & (window_words - 1);
		uint32_t count = MIN(MIN(left, GROUP_WORDS), window_words - at);

		put_group(enc, &p, words, window + at, count, address);
		words += count;
		address += 8 * count;
		left -= count;
	}
	p.bytes = mempcpy(p.bytes, words, s->stack_used % 8);
	enc->cursors = p;
}

__attribute__((noinline)) static void
put_body(struct encoder *enc, const struct sample_layout *layout, struct event_history *e,
	 const struct perf_event_header *record, const struct sample *s)
{
	const record_word *at = (const record_word *)record + layout->head_words;
	const record_word *end = (const record_word *)record + record->size / 8;

	if (layout->type & PERF_SAMPLE_CALLCHAIN) {
		if (layout->type & PERF_SAMPLE_READ)
			put_span(enc, e->spans[SPAN_BEFORE_CHAIN], at, s->chain - 1);
		(enc->children ? put_tree_chain : put_chain)(enc, s->chain, s->chain_len);
		at = s->chain + s->chain_len;
	}
	if (layout->type & PERF_SAMPLE_STACK_USER) {
		put_span(enc, e->spans[SPAN_BEFORE_STACK], at, s->stack - 1);
		put_stack(enc, layout, s);
		at = s->stack_size ? s->stack + s->stack_size / 8 + 1 : s->stack;
	}
	put_span(enc, e->spans[SPAN_LAST], at, end);
}

__attribute__((always_inline)) static inline unsigned int
put_if_changed(struct cursors *p, struct history *last, const record_word *words, unsigned int at,
	       uint64_t *known, enum record_tag tag)
{
	if (!at || words[at] == *known)
		return 0;
	*known = words[at];
	put_word(p, last, words[at]);
	return tag;
}

static void put_others(struct encoder *enc, struct event_history *e,
		       const struct perf_event_header *record, unsigned int changed)
{
	enc->cursors.tags = varint_put(enc->cursors.tags, changed);
	for (; changed; changed &= changed - 1) {
		unsigned int i = __builtin_ctz(changed);

		e->head[i] = i ? ((const record_word *)record)[i] : record->misc;
		put_word(&enc->cursors, &enc->state.last, e->head[i]);
	}
}

/* Returns the bits for the record's tag. */
__attribute__((always_inline)) static inline unsigned int
put_head(struct encoder *enc, const struct sample_layout *layout, struct event_history *e,
	 const struct perf_event_header *record, uint64_t interval)
{
	const record_word *words = (const record_word *)record;
	struct history *last = &enc->state.last;
	unsigned int tag, changed = record->misc != e->head[0];
	struct cursors *p = &enc->cursors;

	p->times = put_interval(p->times, e, interval);
	tag = put_if_changed(p, last, words, layout->ip_at, &last->ip, TAG_IP);
	tag |= put_if_changed(p, last, words, layout->tid_at, &last->task, TAG_TASK);
	tag |= layout->addr_at ? put_address(p, last, words[layout->addr_at]) : 0;
	for (unsigned int rest = layout->other_words; rest; rest &= rest - 1) {
		unsigned int i = __builtin_ctz(rest);

		changed |= (words[i] != e->head[i]) << i;
	}
	if (!changed)
		return tag;
	put_others(enc, e, record, changed);
	return tag | TAG_OTHERS;
}

/* Finds the parts of the body that the codec needs. Returns false if the record is too short. */
static inline bool find_body(const struct sample_layout *layout,
			     const struct perf_event_header *record, struct sample *sample)
{
	const record_word *body = (const record_word *)record + layout->head_words;
	size_t words = record->size / 8;

	if (layout->type & (PERF_SAMPLE_READ | PERF_SAMPLE_STACK_USER))
		return sample_parse(layout, record, sample);
	if (words <= layout->head_words)
		return false;
	sample->chain = body + 1;
	sample->chain_len = *body;
	return !(layout->type & PERF_SAMPLE_CALLCHAIN) || *body < words - layout->head_words;
}

bool encoder_add(struct encoder *enc, uint32_t event, const struct perf_event_header *record,
		 uint64_t time)
{
	const struct sample_layout *layout = &enc->state.layouts[event];
	struct event_history *e = &enc->state.events[event % EVENT_SLOTS];
	bool codable = record->type == PERF_RECORD_SAMPLE && enc->header.kind == CHUNK_SAMPLES;
	struct history *last = &enc->state.last;
	uint64_t interval = time - last->time;
	uint8_t *tag_at = enc->cursors.tags++;
	unsigned int tag = 0;
	bool has_body = layout->has_body;
	struct sample sample;

	note_record(&enc->header, record->size, time);
	enc->samples[event] += codable;
	last->time = time;
	if (event != last->event) {
		enc->cursors.tags = varint_put(enc->cursors.tags, event);
		last->event = event;
		tag = TAG_EVENT;
	}
	if (codable && (has_body ? find_body(layout, record, &sample)
				 : record->size == 8 * layout->head_words)) {
		tag |= put_head(enc, layout, e, record, interval);
		/* The default events have just a page size there, which seldom changes. */
		if (has_body && record->size == 8 * layout->head_words + 8 &&
		    !(layout->type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) &&
		    ((const record_word *)record)[layout->head_words] == e->spans[SPAN_LAST][0]) {
			*enc->cursors.tags++ = 1;
			*enc->cursors.masks++ = 0;
		} else if (has_body) {
			put_body(enc, layout, e, record, &sample);
		}
	} else {
		tag |= TAG_VERBATIM;
		enc->cursors.times = varint_put(enc->cursors.times, zigzag(interval));
		enc->cursors.bytes = mempcpy(enc->cursors.bytes, record, record->size);
	}
	*tag_at = tag;
	return is_full(enc, &enc->cursors);
}
