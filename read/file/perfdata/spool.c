#include "read/file/perfdata/spool.h"

#define CHUNK_BYTES (128 * KIB)
#define QUEUE_BYTES MIB
#define MAX_HELD_BYTES (128 * MIB)

struct queue {
	enum chunk_kind kind;
	uint32_t stream, sequence;
	struct buffer waiting; /* each record follows its label */
};

struct label {
	uint64_t event, time;
};

static struct encoder *encoder_for(struct spool *s, const struct queue *q)
{
	struct encoder **encoder = q->kind == CHUNK_SAMPLES ? &s->samples : &s->sideband;

	if (!*encoder)
		*encoder = encoder_new(&(struct encoder_options){ .layouts = s->layouts,
								  .event_count = s->event_count,
								  .kind = q->kind,
								  .chunk_bytes = CHUNK_BYTES });
	return *encoder;
}

static void write_queue(struct spool *s, struct queue *q)
{
	struct encoder *encoder = encoder_for(s, q);

	for (size_t at = 0; at < q->waiting.len;) {
		const struct label *label = (const void *)(q->waiting.data + at);
		const struct perf_event_header *record = (const void *)(label + 1);

		at += sizeof(*label) + record->size;
		if (encoder_add(encoder, label->event, record, label->time) ||
		    at == q->waiting.len) {
			encoder_set_stream(encoder, q->stream, q->sequence++);
			file_writer_flush(s->out, encoder);
		}
	}
	q->waiting.len = 0;
}

static void write_all(struct spool *s)
{
	map_for_each (slot, &s->queues) {
		struct queue *q = slot->ptr;

		write_queue(s, q);
		buffer_free(&q->waiting);
	}
	s->held_bytes = 0;
}

void spool_add(struct spool *s, enum chunk_kind kind, uint32_t stream, uint32_t event,
	       const struct perf_event_header *record, uint64_t time)
{
	struct queue *q = map_find_or_add(&s->queues, (uint64_t)kind << 32 | stream, sizeof(*q));

	q->kind = kind;
	q->stream = stream;
	s->held_bytes -= q->waiting.cap;
	buffer_append(&q->waiting, &(struct label){ event, time }, sizeof(struct label));
	buffer_append(&q->waiting, record, record->size);
	s->held_bytes += q->waiting.cap;
	if (s->held_bytes > MAX_HELD_BYTES)
		write_all(s);
	else if (q->waiting.len >= QUEUE_BYTES)
		write_queue(s, q);
}

void spool_finish(struct spool *s)
{
	write_all(s);
	map_free_values(&s->queues);
	encoder_free(s->samples);
	encoder_free(s->sideband);
}
