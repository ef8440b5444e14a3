#include "writer/sink.h"

#include <errno.h>
#include <numaif.h>
#include <poll.h>

#include "format/density.h"
#include "writer/uring.h"

struct sink {
	struct output *output;
	struct uring *uring; /* NULL for plain writes */
	struct packer *packer;
	struct density density;
	struct arena arena;
	struct buffer object;
	uint64_t bytes;
	unsigned int idle_waits; /* since a block was last taken back */
};

struct sink *sink_open(const struct sink_options *options)
{
	struct sink *sink = xcalloc(1, sizeof(*sink));

	sink->output = options->output;
	sink->packer = packer_new(options->recording, options->level);
	arena_init(&sink->arena, options->bytes, options->node);
	if (output_destination(sink->output)->seekable && !options->plain_writes)
		uring_open(&sink->uring, sink->output);
	return sink;
}

void sink_close(struct sink *sink)
{
	if (!sink)
		return;
	uring_close(sink->uring);
	/* After a failure a write may still be reading the arena, so it is left mapped. */
	if (!sink->arena.oldest)
		arena_fini(&sink->arena);
	packer_free(sink->packer);
	density_fini(&sink->density);
	buffer_free(&sink->object);
	free(sink);
}

void sink_adopt(struct sink *sink, const struct cpumask *cpus)
{
	if (sink->uring)
		uring_place_workers(sink->uring, cpus);
}

void sink_redirect(struct sink *sink, struct output *output)
{
	sink->output = output;
}

struct output *sink_output(const struct sink *sink)
{
	return sink->output;
}

uint64_t sink_bytes(const struct sink *sink)
{
	return sink->bytes;
}

size_t sink_chunk_bytes(size_t bytes)
{
	return MIN(bytes / 8, 128 * KIB);
}

bool sink_advance(struct sink *sink)
{
	const struct block *oldest = sink->arena.oldest;
	bool backlog = sink->uring && uring_advance(sink->uring);

	arena_collect(&sink->arena);
	if (sink->arena.oldest != oldest)
		sink->idle_waits = 0;
	return backlog && !output_error(sink->output);
}

static struct block *reserve(struct sink *sink, size_t len, size_t keep_free)
{
	struct block *block;

	sink_advance(sink);
	block = arena_reserve(&sink->arena, len, keep_free);
	if (!block && !sink->arena.oldest)
		output_fail(sink->output, -EMSGSIZE); /* waiting would never end */
	return block;
}

static void submit(struct sink *sink, struct block *block, size_t len)
{
	block->len = len;
	arena_commit(&sink->arena, block);
	sink->bytes += len;
	output_place(sink->output, block);
	if (sink->uring)
		uring_write(sink->uring, block);
	else
		output_enqueue(block);
}

int sink_put(struct sink *sink, const struct chunk_draft *draft)
{
	struct chunk_draft padded = *draft;
	struct block *block;

	if (output_error(sink->output))
		return 0;
	density_pad(&sink->density, &padded);
	block = reserve(sink, chunk_bound(&padded),
			draft->header.kind == CHUNK_SAMPLES ? sink->arena.cap / 8 : 0);
	if (!block)
		return -ENOBUFS;
	density_note(&sink->density, &draft->header);
	submit(sink, block, chunk_pack(sink->packer, &padded, block->data));
	return 0;
}

int sink_put_packed(struct sink *sink, const struct buffer *chunk)
{
	struct block *block;

	if (output_error(sink->output))
		return 0;
	block = reserve(sink, chunk->len, 0);
	if (!block)
		return -ENOBUFS;
	memcpy(block->data, chunk->data, chunk->len);
	submit(sink, block, chunk->len);
	return 0;
}

int sink_put_object(struct sink *sink, const struct chunk_header *header,
		    const struct field *schema, const void *object)
{
	struct chunk_draft draft = { .header = *header, .column_count = 1 };

	draft.least_bytes = density_of_object(header->kind, object);
	sink->object.len = 0;
	schema_encode(schema, object, &sink->object);
	draft.columns[0] = (struct column){ sink->object.data, sink->object.len };
	return sink_put(sink, &draft);
}

bool sink_is_idle(struct sink *sink)
{
	sink_advance(sink);
	return !sink->arena.oldest || output_error(sink->output);
}

void sink_wait(struct sink *sink)
{
	struct pollfd ring = { .fd = sink->uring ? uring_fd(sink->uring) : -1, .events = POLLIN };
	/* Plain writes send no signal. Look often at first, and seldom once the output is stuck. */
	struct timespec pause = { .tv_nsec = 100000L << MIN(sink->idle_waits, 7) };

	sink->idle_waits++;
	ppoll(&ring, 1, &pause, NULL);
	sink_advance(sink);
}

int sink_node(const struct sink *sink)
{
	int node;

	return get_mempolicy(&node, NULL, 0, sink->arena.memory, MPOL_F_NODE | MPOL_F_ADDR) ? -1
											    : node;
}
