/* A file writer appends chunks with plain writes. It serves recordings that are made from others.
 */
#pragma once

#include "format/codec/encoder.h"
#include "format/density.h"
#include "format/meta.h"

struct file_writer {
	int fd;
	struct packer *packer;
	struct buffer object, packed;
	/* The caller sets this for a file that is kept. A converted perf.data must earn its limits.
	 */
	bool pads;
	struct density density;
	uint64_t chunks;
	int error; /* the first, as a negative errno */
};

/* Borrows @fd. The other arguments are as for packer_new(). */
void file_writer_init(struct file_writer *w, int fd, uint64_t recording, int level);
void file_writer_fini(struct file_writer *w);

/* Writes the encoder's chunk, if it has anything, and restarts it. */
void file_writer_flush(struct file_writer *w, struct encoder *encoder);

/* Writes a whole chunk of the same recording as it is. */
void file_writer_copy(struct file_writer *w, const uint8_t *chunk, size_t len);

void file_writer_put(struct file_writer *w, enum chunk_kind kind, uint32_t stream,
		     const struct field *schema, const void *object);
