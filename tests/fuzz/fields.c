#include "tests/fuzz/fields.h"

#include "base/alloc.h"
#include "format/varint.h"

#define WIRE_BYTES 2
#define MAX_TAG 36

struct wire_field {
	const uint8_t *start, *end;
	uint64_t key;
	const uint8_t *bytes; /* NULL for a number */
};

static void put_varint(struct buffer *out, uint64_t value)
{
	uint8_t *at = buffer_reserve(out, VARINT_MAX_BYTES);

	out->len += varint_put(at, value) - at;
}

void fields_put_edge(unsigned int *seed, struct buffer *out)
{
	static const uint64_t edges[] = { 0, 1024, 8192, 1ULL << 31, 1ULL << 32, 1ULL << 63 };

	put_varint(out, rand_r(seed) % 2
				? (uint64_t)rand_r(seed) % 12
				: edges[rand_r(seed) % ARRAY_LEN(edges)] - rand_r(seed) % 3);
}

/* False if the bytes are no message, or an empty one. */
static bool choose_field(const uint8_t *data, size_t len, unsigned int *seed,
			 struct wire_field *chosen)
{
	struct input in = input_of(data, len);
	size_t seen = 0;

	while (in.at < in.end && !in.broken) {
		struct wire_field f = { .start = in.at };
		uint64_t value;

		f.key = input_varint(&in);
		value = input_varint(&in);
		f.bytes = f.key % 8 == WIRE_BYTES ? input_take(&in, value) : NULL;
		f.end = in.at;
		in.broken |= !f.bytes && f.key % 8;
		if (rand_r(seed) % ++seen == 0)
			*chosen = f;
	}
	return seen && !in.broken;
}

/* The last of a tag counts, so this both adds absent numbers and replaces present ones. */
static void add_number(unsigned int *seed, struct buffer *out)
{
	put_varint(out, (1 + rand_r(seed) % (rand_r(seed) % 2 ? MAX_TAG : 6)) << 3);
	fields_put_edge(seed, out);
}

static void put_changed(const struct wire_field *f, unsigned int *seed, struct buffer *out)
{
	struct buffer inner = { 0 };

	put_varint(out, f->key);
	if (!f->bytes) {
		fields_put_edge(seed, out);
		return;
	}
	fields_mutate(f->bytes, f->end - f->bytes, seed, &inner);
	put_varint(out, inner.len);
	buffer_append(out, inner.data, inner.len);
	buffer_free(&inner);
}

void fields_mutate(const uint8_t *data, size_t len, unsigned int *seed, struct buffer *out)
{
	struct wire_field f = { data, data };
	int how = rand_r(seed) % 8;

	if (!choose_field(data, len, seed, &f)) {
		/* Text, or an event's attribute, whose flags are near its start. */
		buffer_append(out, data, len);
		if (len)
			out->data[out->len - len + rand_r(seed) % MIN(len, 96)] ^= 1 << how;
		return;
	}
	buffer_append(out, data, (how < 2 ? f.end : f.start) - data);
	if (how == 0)
		buffer_append(out, f.start, f.end - f.start);
	else if (how > 2)
		put_changed(&f, seed, out);
	buffer_append(out, f.end, data + len - f.end);
	if (how == 1)
		add_number(seed, out);
}
