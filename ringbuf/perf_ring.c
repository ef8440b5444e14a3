#include "ringbuf/perf_ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void perf_ring_attach(struct perf_ring *ring, void *memory, size_t size)
{
	*ring = (struct perf_ring){
		.control = memory,
		.data = (const uint8_t *)memory + getpagesize(),
		.size = size,
	};
	ring->head = ring->tail = ring->released = ring->control->data_tail;
}

int perf_ring_map(struct perf_ring *ring, int fd, size_t size)
{
	void *memory = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return -errno;
	perf_ring_attach(ring, memory, size);
	return 0;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->control)
		munmap(ring->control, getpagesize() + ring->size);
	*ring = (struct perf_ring){ 0 };
}

const struct perf_event_header *perf_ring_unwrap(const struct perf_ring *ring, void *scratch)
{
	uint64_t at = ring->tail & (ring->size - 1);
	const struct perf_event_header *record = (const void *)(ring->data + at);
	size_t first = ring->size - at;

	memcpy(scratch, record, first);
	memcpy((uint8_t *)scratch + first, ring->data, record->size - first);
	return scratch;
}

int perf_ring_write(void *memory, size_t size, const struct perf_event_header *record)
{
	struct perf_event_mmap_page *control = memory;
	uint8_t *data = (uint8_t *)memory + getpagesize();
	uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_RELAXED);
	uint64_t tail = __atomic_load_n(&control->data_tail, __ATOMIC_ACQUIRE); /* D */
	size_t at = head & (size - 1);
	size_t first = record->size < size - at ? record->size : size - at;

	if (head - tail + record->size > size)
		return -ENOSPC;
	memcpy(data + at, record, first);
	memcpy(data, (const uint8_t *)record + first, record->size - first);
	__atomic_store_n(&control->data_head, head + record->size, __ATOMIC_RELEASE); /* A */
	return 0;
}
