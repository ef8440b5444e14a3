#include "export/perfetto/proto.h"

#include <endian.h>

#include "base/alloc.h"
#include "base/text.h"

void proto_fixed64(struct buffer *b, unsigned int field, uint64_t value)
{
	uint8_t *at = proto_tag(b, field, WIRE_FIXED64);

	value = htole64(value);
	memcpy(at, &value, sizeof(value));
	b->len = at + sizeof(value) - b->data;
}

void proto_bytes(struct buffer *b, unsigned int field, const void *data, size_t len)
{
	uint8_t *end = varint_put(proto_tag(b, field, WIRE_BYTES), len);

	b->len = end - b->data;
	buffer_append(b, data, len);
}

void proto_text(struct buffer *b, unsigned int field, const char *text)
{
	size_t plain = 0;
	char *safe;

	if (!text)
		return;
	while (text[plain] >= ' ' && text[plain] <= '~')
		plain++;
	if (!text[plain]) {
		proto_bytes(b, field, text, plain);
		return;
	}
	safe = text_escape(text);
	proto_bytes(b, field, safe, strlen(safe));
	free(safe);
}

/* One byte was left for the length, which nearly always suffices. */
void proto_end_long(struct buffer *b, size_t start)
{
	uint8_t length[VARINT_MAX_BYTES];
	size_t len = b->len - start, more = varint_put(length, len) - length - 1;

	buffer_reserve(b, more);
	memmove(b->data + start + more, b->data + start, len);
	memcpy(b->data + start - 1, length, more + 1);
	b->len += more;
}
