/* Client records to chunks and back. A stack or a text is stored once in each chunk that has it. */
#pragma once

#include "format/chunk.h"
#include "format/client.h"

#define CLIENT_CHUNK_MAX_RECORDS 16384

struct client_encoder;

struct client_encoder *client_encoder_new(uint32_t stream);
void client_encoder_free(struct client_encoder *enc);

/* Returns whether the record has a stack that is new to this chunk, for its process. */
bool client_encoder_add(struct client_encoder *enc, const struct client_record *record);

bool client_encoder_is_full(const struct client_encoder *enc);
bool client_encoder_is_empty(const struct client_encoder *enc);

/* The chunk so far, valid until the encoder next changes. */
void client_encoder_draft(struct client_encoder *enc, struct chunk_draft *draft);
void client_encoder_restart(struct client_encoder *enc);

/* The records of one chunk, in time order. All zeros is an empty one, and one can be reused. */
struct client_batch {
	ARRAY(const struct client_record *) sorted;
	ARRAY(struct client_record) records;
	uint64_t *frames;
	uint8_t *unpacked;
};

/* False, with the batch empty, if the chunk is malformed. */
bool client_batch_decode(struct client_batch *batch, const struct chunk_header *header,
			 const uint8_t *payload);
void client_batch_free(struct client_batch *batch);

/* The most memory that a batch holds for this chunk. */
size_t client_batch_bytes(const struct chunk_header *header);
