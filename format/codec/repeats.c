/* The quick ways of encoder.h to add samples that differ only in time and address. */
#include "format/codec/encoder.h"
#include "format/codec/encoding.h"

#define REPEAT_PREFETCH_WORDS 128

static inline bool repeats(const record_word *words, const record_word *first, unsigned int count,
			   unsigned int time_at, unsigned int rest_at)
{
	uint64_t differs = 0;

	for (unsigned int i = 0; i < time_at; i++)
		differs |= words[i] ^ first[i];
	for (unsigned int i = rest_at; i < count; i++)
		differs |= words[i] ^ first[i];
	return !differs;
}

size_t encoder_add_repeats(struct encoder *enc, const struct perf_event_header *record,
			   size_t bytes)
{
	struct history *last = &enc->state.last;
	const struct sample_layout *layout = &enc->state.layouts[last->event];
	struct event_history *e = &enc->state.events[last->event % EVENT_SLOTS];
	unsigned int len = layout->head_words, time_at = layout->time_at, addr_at = layout->addr_at;
	unsigned int rest_at = MAX(time_at, addr_at) + 1;
	const record_word *first = (const record_word *)record, *words = first + len;
	struct chunk_header header = enc->header;
	struct cursors p = enc->cursors;
	size_t count = 0;

	if (layout->has_body || !time_at || record->type != PERF_RECORD_SAMPLE ||
	    record->size != 8 * len || header.kind != CHUNK_SAMPLES)
		return 0;
	for (; bytes >= 8UL * len && !is_full(enc, &p) &&
	       repeats(words, first, len, time_at, rest_at);
	     bytes -= 8UL * len, words += len, count++) {
		uint64_t time = words[time_at], interval = time - last->time;
		uint8_t tag;

		__builtin_prefetch(words + REPEAT_PREFETCH_WORDS);
		note_record(&header, 8 * len, time);
		last->time = time;
		p.times = put_interval(p.times, e, interval);
		tag = addr_at ? put_address(&p, last, words[addr_at]) : 0;
		*p.tags++ = tag;
	}
	enc->header = header;
	enc->cursors = p;
	enc->samples[last->event] += count;
	return count;
}

/* Puts a sample that differs from its event's last one only in time and address. */
__attribute__((always_inline)) static inline void put_like(struct encoder *enc, struct cursors *p,
							   struct chunk_header *header,
							   uint32_t event, uint16_t size,
							   uint64_t time, uint64_t addr)
{
	const struct sample_layout *layout = &enc->state.layouts[event];
	struct history *last = &enc->state.last;
	unsigned int rest = size / 8 - layout->head_words, tag = 0;
	uint8_t *tag_at = p->tags++;

	note_record(header, size, time);
	if (event != last->event) {
		p->tags = varint_put(p->tags, event);
		last->event = event;
		tag = TAG_EVENT;
	}
	p->times =
		put_interval(p->times, &enc->state.events[event % EVENT_SLOTS], time - last->time);
	last->time = time;
	*tag_at = tag | (layout->addr_at ? put_address(p, last, addr) : 0);
	if (layout->type & PERF_SAMPLE_CALLCHAIN) {
		*p->tags++ = 0;
		p->tags = varint_put(p->tags, enc->children ? 0 : last->chain_len);
		rest -= 1 + last->chain_len;
	}
	if (layout->has_body)
		*p->tags++ = rest;
	if (rest)
		*p->masks++ = 0;
}

size_t encoder_add_occurrences(struct encoder *enc, const struct pattern *pattern,
			       const struct occurrence *occurrences, size_t count)
{
	const struct pattern own = *pattern;
	struct chunk_header header = enc->header;
	struct cursors p = enc->cursors;
	size_t added = 0;

	/* Events that share a history overwrite what would have to stay the same. */
	if (own.len == 2 && own.events[0] % EVENT_SLOTS == own.events[1] % EVENT_SLOTS)
		return 0;
	for (; added < count && !is_full(enc, &p); added++) {
		const struct occurrence o = occurrences[added];

		put_like(enc, &p, &header, own.events[0], own.sizes[0], o.times[0], o.addr);
		if (own.len == 2)
			put_like(enc, &p, &header, own.events[1], own.sizes[1], o.times[1], o.addr);
	}
	enc->header = header;
	enc->cursors = p;
	for (unsigned int i = 0; i < own.len; i++)
		enc->samples[own.events[i]] += added;
	return added;
}
