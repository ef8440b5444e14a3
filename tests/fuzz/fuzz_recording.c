/* Recordings: real ones as they are, for the search for chunks, and loose ones for all behind it.
 */
#include "base/alloc.h"
#include "tests/fuzz/fields.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/loose.h"
#include "tests/fuzz/views.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct buffer real = { 0 };

	if (is_loose(data, len))
		loose_to_chunks(data, len, &real);
	else
		buffer_append(&real, data, len);
	views_read(real.data, real.len);
	buffer_free(&real);
	return 0;
}

__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t len, size_t cap);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t len, size_t cap, unsigned int seed);

/* Every chunk is as likely as any other, so the small objects get their share. */
static void choose_chunk(const uint8_t *data, size_t len, unsigned int *seed, size_t *start,
			 size_t *end)
{
	size_t seen = 0;

	for (size_t at = 0, next; at < len; at = next) {
		next = loose_next_chunk(data, len, at);
		if (rand_r(seed) % ++seen == 0) {
			*start = at;
			*end = next;
		}
	}
}

static void change_chunk(const uint8_t *chunk, size_t len, unsigned int *seed, struct buffer *out)
{
	size_t object = loose_object_at(chunk, len), at = rand_r(seed) % MAX(len, 1);
	int how = rand_r(seed) % 8;

	if (object && how < 6) {
		buffer_append(out, chunk, object);
		fields_mutate(chunk + object, len - object, seed, out);
	} else if (how < 2) {
		/* Changing single bytes would rarely make a long varint. */
		buffer_append(out, chunk, at);
		fields_put_edge(seed, out);
		buffer_append(out, chunk + at + 1, len - at - 1);
	} else {
		uint8_t *room = memcpy(buffer_reserve(out, len + 64), chunk, len);

		/* A change of length shifts all that follows in its column, so most keep it. */
		out->len += LLVMFuzzerMutate(room, len, how == 7 ? len + 64 : len);
	}
}

/* Doubles a chunk, drops it or changes it. */
static void mutate_chunk(const uint8_t *data, size_t len, unsigned int seed, struct buffer *out)
{
	size_t start = 0, end = len;
	int how = rand_r(&seed) % 16;

	choose_chunk(data, len, &seed, &start, &end);
	buffer_append(out, data, how == 0 ? end : start);
	if (how != 1)
		change_chunk(data + start, end - start, &seed, out);
	if (rand_r(&seed) % 4 == 0 && out->len > start)
		loose_widen(out->data + start, out->len - start);
	buffer_append(out, data + end, len - end);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t len, size_t cap, unsigned int seed)
{
	struct buffer next = { 0 };

	if (is_loose(data, len))
		mutate_chunk(data, len, seed, &next);
	else if (seed % 4)
		loose_from_chunks(data, len, &next);
	if (next.len)
		memcpy(data, next.data, len = MIN(next.len, cap));
	else
		len = LLVMFuzzerMutate(data, len, cap);
	buffer_free(&next);
	return len;
}
