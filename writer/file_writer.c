#include "writer/file_writer.h"

#include "base/file.h"

void file_writer_init(struct file_writer *w, int fd, uint64_t recording, int level)
{
	*w = (struct file_writer){ .fd = fd, .packer = packer_new(recording, level) };
}

void file_writer_fini(struct file_writer *w)
{
	packer_free(w->packer);
	density_fini(&w->density);
	buffer_free(&w->object);
	buffer_free(&w->packed);
}

void file_writer_copy(struct file_writer *w, const uint8_t *chunk, size_t len)
{
	if (!w->error)
		w->error = file_write_all(w->fd, chunk, len, -1);
	w->chunks++;
}

static void put(struct file_writer *w, struct chunk_draft *draft)
{
	uint8_t *out;

	if (w->pads) {
		density_pad(&w->density, draft);
		density_note(&w->density, &draft->header);
	}
	out = buffer_reserve(&w->packed, chunk_bound(draft));
	file_writer_copy(w, out, chunk_pack(w->packer, draft, out));
}

void file_writer_flush(struct file_writer *w, struct encoder *encoder)
{
	struct chunk_draft draft;

	if (!encoder || encoder_is_empty(encoder))
		return;
	encoder_draft(encoder, &draft);
	put(w, &draft);
	encoder_restart(encoder);
}

void file_writer_put(struct file_writer *w, enum chunk_kind kind, uint32_t stream,
		     const struct field *schema, const void *object)
{
	struct chunk_draft draft = {
		.header = { .kind = kind, .flags = chunk_flags(kind), .stream = stream },
		.column_count = 1,
		.least_bytes = w->pads ? density_of_object(kind, object) : 0,
	};

	w->object.len = 0;
	schema_encode(schema, object, &w->object);
	draft.columns[0] = (struct column){ w->object.data, w->object.len };
	put(w, &draft);
}
