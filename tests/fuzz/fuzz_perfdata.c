/* perf.data. What follows the mark <zstd> is compressed into records first, as perf -z does it. */
#include <linux/perf_event.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "read/file/perfdata/layout.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/views.h"

#define MARK "<zstd>"
#define PIECE_BYTES 504

/* In pieces, so that records lie across the joins, and in both of perf's layouts. */
static void put_compressed(const uint8_t *data, size_t len, struct buffer *out)
{
	uint8_t *packed = xrealloc(NULL, ZSTD_compressBound(len), 1);
	size_t size = ZSTD_compress(packed, ZSTD_compressBound(len), data, len, 1);

	require(!ZSTD_isError(size));
	for (size_t at = 0; at < size; at += PIECE_BYTES) {
		uint64_t piece = MIN(size - at, PIECE_BYTES);
		size_t length_bytes = at / PIECE_BYTES % 2 ? sizeof(piece) : 0;
		struct perf_event_header header = {
			.type = length_bytes ? USER_RECORD_COMPRESSED2 : USER_RECORD_COMPRESSED,
			.size = sizeof(header) + length_bytes + piece,
		};

		buffer_append(out, &header, sizeof(header));
		buffer_append(out, &piece, length_bytes);
		buffer_append(out, packed + at, piece);
	}
	free(packed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	const uint8_t *mark = len ? memmem(data, len, MARK, strlen(MARK)) : NULL;
	struct buffer real = { 0 };

	buffer_append(&real, data, mark ? (size_t)(mark - data) : len);
	if (mark)
		put_compressed(mark + strlen(MARK), len - real.len - strlen(MARK), &real);
	views_read(real.data, real.len);
	buffer_free(&real);
	return 0;
}
