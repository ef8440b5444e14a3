/*
 * The consumer's side of a kernel perf ring. One thread uses a ring at a time.
 *
 *   kernel                          reader
 *   write record                    (B) acquire data_head
 *   (A) release data_head           read record
 *   (D) load data_tail              (C) release data_tail
 *
 * A-B: a visible record is complete.  C-D: a record is not overwritten while it is being read.
 *
 * A pass is: refresh, then peek and consume until peek gives NULL, then release.
 */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

/* A record's size field has 16 bits. */
#define RECORD_MAX_BYTES 65536

struct perf_ring {
	struct perf_event_mmap_page *control; /* NULL while unmapped */
	const uint8_t *data;
	uint64_t size; /* a power of two */
	uint64_t head; /* as of the last refresh */
	uint64_t tail;
	uint64_t released;
};

/* Maps the ring of event @fd, with @size bytes of data. Returns 0 or a negative errno. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

/* Uses memory that is laid out like a ring: one control page, then @size bytes. */
void perf_ring_attach(struct perf_ring *ring, void *memory, size_t size);

/* The producer's side, for rings in ordinary memory. Returns 0, or -ENOSPC if @record won't fit. */
int perf_ring_write(void *memory, size_t size, const struct perf_event_header *record);

const struct perf_event_header *perf_ring_unwrap(const struct perf_ring *ring, void *scratch);

static inline void perf_ring_refresh(struct perf_ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE); /* B */
}

/*
 * The oldest unconsumed record, valid until it is consumed and released. One that wraps around
 * is copied to @scratch, which holds RECORD_MAX_BYTES.
 */
static inline const struct perf_event_header *perf_ring_peek(const struct perf_ring *ring,
							     void *scratch)
{
	uint64_t at = ring->tail & (ring->size - 1);
	const struct perf_event_header *record = (const void *)(ring->data + at);

	if (ring->tail == ring->head)
		return NULL;
	/* Records are multiples of 8 bytes, so the header itself never wraps. */
	return at + record->size <= ring->size ? record : perf_ring_unwrap(ring, scratch);
}

/* How many bytes of records follow the peeked @record in memory: none if it wrapped. */
static inline uint64_t perf_ring_following(const struct perf_ring *ring,
					   const struct perf_event_header *record)
{
	uint64_t to_end = ring->size - (ring->tail & (ring->size - 1));
	uint64_t bytes = ring->head - ring->tail < to_end ? ring->head - ring->tail : to_end;

	return bytes > record->size ? bytes - record->size : 0;
}

/* Returns word @index of the oldest unconsumed record, without copying the record. */
static inline uint64_t perf_ring_word(const struct perf_ring *ring, unsigned int index)
{
	return *(const uint64_t *)(ring->data + ((ring->tail + 8UL * index) & (ring->size - 1)));
}

static inline void perf_ring_consume(struct perf_ring *ring, const struct perf_event_header *record)
{
	ring->tail += record->size;
}

/* Gives the consumed space back to the kernel. */
static inline void perf_ring_release(struct perf_ring *ring)
{
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE); /* C */
	ring->released = ring->tail;
}

/* Gives back everything that the ring holds, unread. */
static inline void perf_ring_skip(struct perf_ring *ring)
{
	perf_ring_refresh(ring);
	ring->tail = ring->head;
	perf_ring_release(ring);
}

/* Returns the share of a mapped ring that is in use. Any thread may call it. */
static inline double perf_ring_fill(const struct perf_ring *ring)
{
	uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);

	return (double)(__atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED) - tail) /
	       (double)ring->size;
}
