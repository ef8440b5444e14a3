/* Encodes and decodes chunks of client records. A chunk stores each stack or text only once. */
#pragma once

#include "format/chunk.h"
#include "format/client.h"

#define CLIENT_CHUNK_MAX_RECORDS 16384

struct client_encoder;

struct client_encoder *client_encoder_new(uint32_t stream);
void client_encoder_free(struct client_encoder *enc);

/* Adds @record. Returns whether it has a stack that its process has not yet had in this chunk. */
bool client_encoder_add(struct client_encoder *enc, const struct client_record *record);

bool client_encoder_is_full(const struct client_encoder *enc);
bool client_encoder_is_empty(const struct client_encoder *enc);

/* Describes the chunk so far in @draft, which is valid until the encoder next changes. */
void client_encoder_draft(struct client_encoder *enc, struct chunk_draft *draft);
void client_encoder_restart(struct client_encoder *enc);

/* The records of one chunk, in time order. A zeroed batch is empty, and a batch can be reused. */
struct client_batch {
	ARRAY(const struct client_record *) sorted;
	ARRAY(struct client_record) records;
	uint64_t *frames;
	uint8_t *unpacked;
};

/* Fills @batch from a chunk. If the chunk is malformed, empties the batch and returns false. */
bool client_batch_decode(struct client_batch *batch, const struct chunk_header *header,
			 const uint8_t *payload);
void client_batch_free(struct client_batch *batch);

/* Returns the most memory that a batch needs to hold this chunk. */
size_t client_batch_bytes(const struct chunk_header *header);
