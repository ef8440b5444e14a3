#include "tests/fuzz/round_trip.h"

#include "tests/fuzz/fuzz.h"

void round_trip_add(struct round_trip *trip, const struct client_record *record)
{
	struct client_record *copy = array_push(&trip->given);

	require(record->text_bytes <= CLIENT_MAX_TEXT);
	*copy = *record;
	copy->frames = xmemdup(record->frame_count ? (const void *)record->frames : "",
			       record->frame_count * sizeof(*record->frames));
	copy->text = xmemdup(record->text, record->text_bytes);
	if (!trip->encoder)
		trip->encoder = client_encoder_new(0);
	client_encoder_add(trip->encoder, copy);
	if (client_encoder_is_full(trip->encoder))
		round_trip_finish(trip);
}

static void require_same(const struct client_record *a, const struct client_record *b)
{
	struct marker_arg args[MARKER_MAX_ARGS];

	require(a->type == b->type && a->pid == b->pid && a->tid == b->tid && a->time == b->time);
	require(!memcmp(a->values, b->values, sizeof(a->values)));
	require(a->frame_count == b->frame_count && a->text_bytes == b->text_bytes);
	require(!a->frame_count ||
		!memcmp(a->frames, b->frames, a->frame_count * sizeof(*a->frames)));
	require(!memcmp(a->text, b->text, a->text_bytes));
	for (size_t i = marker_args(a, args); i--;)
		require(strlen(args[i].name) < CLIENT_MAX_TEXT);
}

void round_trip_finish(struct round_trip *trip)
{
	struct client_batch batch = { 0 };
	struct chunk_header header;
	struct chunk_draft draft;
	struct packer *packer;
	uint8_t *chunk;

	if (!trip->encoder)
		return;
	client_encoder_draft(trip->encoder, &draft);
	packer = packer_new(1, 0);
	chunk = xrealloc(NULL, chunk_bound(&draft), 1);
	require(!chunk_header_read(chunk, chunk_pack(packer, &draft, chunk), &header));
	require(client_batch_decode(&batch, &header, chunk + header.header_bytes));
	require(batch.records.len == trip->given.len);
	array_for_each (r, &trip->given) {
		require_same(r, &batch.records.items[r - trip->given.items]);
		free((void *)r->frames);
		free((void *)r->text);
	}
	client_batch_free(&batch);
	free(chunk);
	packer_free(packer);
	client_encoder_free(trip->encoder);
	array_free(&trip->given);
	trip->encoder = NULL;
}
