#include "export/perfetto/sequence.h"

#include "base/alloc.h"

/* What the pool, the two maps and malloc() spend on a key. */
#define ENTRY_OVERHEAD_BYTES 128

uint64_t sequence_find(struct sequence *s, unsigned int table, const void *key, size_t len,
		       bool *is_new)
{
	uintptr_t copy = (uintptr_t)intern(&s->keys, key, len);
	uint64_t id = map_get(&s->ids[table], copy);

	*is_new = !id;
	if (id)
		return id;
	id = s->ids[table].len + 1;
	map_put(&s->ids[table], copy, id);
	s->bytes += len + ENTRY_OVERHEAD_BYTES;
	return id;
}

uint64_t sequence_text(struct sequence *s, unsigned int table, const char *text)
{
	bool is_new;
	uint64_t id = sequence_find(s, table, text, strlen(text), &is_new);

	if (is_new) {
		size_t entry = proto_begin(&s->fresh, table);

		proto_number(&s->fresh, ENTRY_ID, id);
		proto_text(&s->fresh, ENTRY_TEXT, text);
		proto_end(&s->fresh, entry);
	}
	return id;
}

void sequence_settle(struct sequence *s, struct buffer *packet, size_t most_bytes)
{
	proto_number(packet, PACKET_FLAGS,
		     SEQUENCE_NEEDS_STATE | (s->started ? 0 : SEQUENCE_CLEARED));
	s->started = true;
	if (!s->fresh.len)
		return;
	proto_bytes(packet, PACKET_INTERNED_DATA, s->fresh.data, s->fresh.len);
	s->fresh.len = 0;
	if (s->bytes > most_bytes)
		sequence_free(s);
}

void sequence_free(struct sequence *s)
{
	intern_free(&s->keys);
	for (size_t i = 0; i < ARRAY_LEN(s->ids); i++)
		map_free(&s->ids[i]);
	buffer_free(&s->fresh);
	*s = (struct sequence){ .id = s->id };
}
