#include "format/chunk.h"

#include <errno.h>
#include <lz4.h>
#include <xxhash.h>
#include <zstd.h>

#define CHECKSUM_BYTES 8

/* Shorter columns are stored as they are: setting up the compressor would cost more. */
#define LEAST_TO_COMPRESS 48

struct column_sizes {
	uint32_t decoded, stored; /* equal when the column is not compressed */
};

struct packer {
	uint64_t recording;
	int level;
	ZSTD_CCtx *zstd;
};

struct packer *packer_new(uint64_t recording, int level)
{
	struct packer *packer = xcalloc(1, sizeof(*packer));

	packer->recording = recording;
	packer->level = level;
	packer->zstd = level ? ZSTD_createCCtx() : NULL;
	return packer;
}

void packer_free(struct packer *packer)
{
	if (packer)
		ZSTD_freeCCtx(packer->zstd);
	free(packer);
}

static size_t header_bytes(size_t count_entries)
{
	return sizeof(struct chunk_header) + count_entries * sizeof(struct chunk_count) +
	       CHECKSUM_BYTES;
}

size_t chunk_bound(const struct chunk_draft *draft)
{
	size_t bytes = header_bytes(draft->header.count_entries);

	for (size_t i = 0; i < draft->column_count; i++)
		bytes += sizeof(struct column_sizes) + draft->columns[i].len;
	return MAX(bytes, draft->least_bytes);
}

/* Returns the compressed length, or 0 if that is no shorter. */
static size_t compress(const struct packer *packer, const struct column *column, uint8_t *out)
{
	size_t len;

	if (!packer || column->len < LEAST_TO_COMPRESS)
		return 0;
	if (!packer->zstd)
		return LZ4_compress_default((const char *)column->data, (char *)out, column->len,
					    column->len - 1);
	len = ZSTD_compressCCtx(packer->zstd, out, column->len - 1, column->data, column->len,
				packer->level);
	return ZSTD_isError(len) ? 0 : len;
}

static uint8_t *pack_column(const struct packer *packer, const struct column *column, uint8_t *out)
{
	struct column_sizes sizes = { .decoded = column->len };
	uint8_t *data = out + sizeof(sizes);

	sizes.stored = compress(packer, column, data);
	if (!sizes.stored && column->len) {
		memcpy(data, column->data, column->len);
		sizes.stored = column->len;
	}
	memcpy(out, &sizes, sizeof(sizes));
	return data + sizes.stored;
}

/* Without a @packer, the columns are stored as they are. Returns the payload's length. */
static size_t pack_payload(const struct packer *packer, const struct chunk_draft *draft,
			   uint8_t *out)
{
	uint8_t *end = out;

	for (size_t i = 0; i < draft->column_count; i++)
		end = pack_column(packer, &draft->columns[i], end);
	return end - out;
}

size_t chunk_pack(struct packer *packer, const struct chunk_draft *draft, uint8_t *out)
{
	struct chunk_header header = draft->header;
	uint8_t *payload = out + header_bytes(header.count_entries);
	size_t len = pack_payload(packer, draft, payload), padded;
	uint64_t checksum;

	/* The padding goes between the counts and the header's checksum, where room is limited. */
	if (draft->least_bytes > len + CHUNK_MAX_HEADER_BYTES)
		len = pack_payload(NULL, draft, payload);
	padded = MIN(draft->least_bytes - MIN(draft->least_bytes, len), CHUNK_MAX_HEADER_BYTES);
	if (out + padded > payload) {
		payload = memmove(out + padded, payload, len);
		memset(out, 0, padded);
	}
	header.decoded_bytes = 0;
	for (size_t i = 0; i < draft->column_count; i++)
		header.decoded_bytes += draft->columns[i].len;
	memcpy(header.magic, CHUNK_MAGIC, sizeof(header.magic));
	header.version = FORMAT_VERSION;
	if (header.flags & CHUNK_STACK_TREE)
		header.kind = CHUNK_TREE_SAMPLES;
	header.flags &= ~CHUNK_STACK_TREE;
	header.header_bytes = payload - out;
	header.codec = packer->zstd ? CODEC_ZSTD : CODEC_LZ4;
	header.recording = packer->recording;
	header.payload_bytes = len;
	header.payload_checksum = XXH3_64bits(payload, header.payload_bytes);
	memcpy(out, &header, sizeof(header));
	if (header.count_entries)
		memcpy(out + sizeof(header), draft->counts,
		       header.count_entries * sizeof(*draft->counts));
	checksum = XXH3_64bits(out, header.header_bytes - CHECKSUM_BYTES);
	memcpy(payload - CHECKSUM_BYTES, &checksum, CHECKSUM_BYTES);
	return header.header_bytes + len;
}

int chunk_header_read(const uint8_t *data, size_t len, struct chunk_header *header)
{
	uint64_t checksum;

	if (memcmp(data, CHUNK_MAGIC, MIN(len, CHUNK_MAGIC_BYTES)) != 0)
		return -EINVAL;
	if (len < sizeof(*header))
		return -EAGAIN;
	memcpy(header, data, sizeof(*header));
	if (header->header_bytes < header_bytes(0))
		return -EINVAL;
	if (len < header->header_bytes)
		return -EAGAIN;
	memcpy(&checksum, data + header->header_bytes - CHECKSUM_BYTES, CHECKSUM_BYTES);
	if (checksum != XXH3_64bits(data, header->header_bytes - CHECKSUM_BYTES))
		return -EINVAL;
	if (header->version > FORMAT_VERSION)
		return -EPROTO;
	header->flags &= ~CHUNK_STACK_TREE;
	if (header->kind == CHUNK_TREE_SAMPLES) {
		header->kind = CHUNK_SAMPLES;
		header->flags |= CHUNK_STACK_TREE;
	}
	if (header->header_bytes < header_bytes(header->count_entries))
		return -EINVAL;
	return MAX(header->payload_bytes, header->decoded_bytes) > CHUNK_MAX_BYTES ? -EFBIG : 0;
}

struct chunk_count chunk_header_count(const uint8_t *data, size_t index)
{
	struct chunk_count count;

	memcpy(&count, data + sizeof(struct chunk_header) + index * sizeof(count), sizeof(count));
	return count;
}

bool chunk_payload_intact(const struct chunk_header *header, const uint8_t *payload)
{
	return header->payload_checksum == XXH3_64bits(payload, header->payload_bytes);
}

static bool decompress(int codec, const uint8_t *data, struct column_sizes sizes, uint8_t *out)
{
	if (sizes.stored == sizes.decoded) {
		memcpy(out, data, sizes.stored);
		return true;
	}
	if (codec == CODEC_LZ4)
		return LZ4_decompress_safe((const char *)data, (char *)out, sizes.stored,
					   sizes.decoded) == (int)sizes.decoded;
	return codec == CODEC_ZSTD &&
	       ZSTD_decompress(out, sizes.decoded, data, sizes.stored) == sizes.decoded;
}

bool chunk_unpack(const struct chunk_header *header, const uint8_t *payload, uint8_t *out,
		  struct column columns[CHUNK_MAX_COLUMNS])
{
	size_t left = header->payload_bytes, room = header->decoded_bytes;

	for (size_t i = 0; i < CHUNK_MAX_COLUMNS; i++) {
		struct column_sizes sizes;

		columns[i] = (struct column){ .data = out };
		if (left < sizeof(sizes))
			continue;
		memcpy(&sizes, payload, sizeof(sizes));
		payload += sizeof(sizes);
		left -= sizeof(sizes);
		if (sizes.stored > left || sizes.decoded > room ||
		    !decompress(header->codec, payload, sizes, out))
			return false;
		columns[i].len = sizes.decoded;
		payload += sizes.stored;
		left -= sizes.stored;
		out += sizes.decoded;
		room -= sizes.decoded;
	}
	return !left && !room;
}
