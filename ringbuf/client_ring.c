#include "ringbuf/client_ring.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Long enough for a recorder that shares its CPU with busy threads to get a turn. */
#define WAIT_STEP_NS 200000
#define WAIT_NS 100000000

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

static size_t ring_bytes(uint32_t blocks)
{
	return sizeof(struct client_shared) + blocks * sizeof(struct client_block);
}

/* Raises no fault event, so the ring does not show up in the recording that it is part of. */
static void populate(void *start, size_t len)
{
	uintptr_t skew = (uintptr_t)start % getpagesize();

	madvise((char *)start - skew, len + skew, MADV_POPULATE_WRITE);
}

/* A memfd counts as a file, and one past the size limit would raise SIGXFSZ in the program. */
static uint32_t blocks_within_limit(uint32_t blocks)
{
	struct rlimit limit;

	while (blocks && !getrlimit(RLIMIT_FSIZE, &limit) && ring_bytes(blocks) > limit.rlim_cur)
		blocks /= 2;
	return blocks;
}

/* System calls are made directly, because the program's mmap() may be hooked, by us too. */
int client_ring_create(struct client_ring *ring, uint32_t blocks)
{
	int fd = memfd_create("umrec-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	long memory = -1;

	if (fd < 0)
		return -errno;
	for (blocks = blocks_within_limit(blocks); blocks; blocks /= 2) {
		memory = syscall(SYS_mmap, 0, ring_bytes(blocks), PROT_READ | PROT_WRITE,
				 MAP_SHARED, fd, 0);
		if (memory != -1)
			break;
	}
	*ring = (struct client_ring){ blocks ? (struct client_shared *)memory : NULL, blocks };
	if (!blocks || ftruncate(fd, ring_bytes(blocks)) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)) {
		client_ring_destroy(ring);
		syscall(SYS_close, fd);
		return -ENOMEM;
	}
	madvise(ring->shared, ring_bytes(blocks), MADV_DONTDUMP);
	populate(ring->shared, offsetof(struct client_shared, states) + blocks);
	return fd;
}

void client_ring_destroy(struct client_ring *ring)
{
	if (ring->shared)
		syscall(SYS_munmap, ring->shared, ring_bytes(ring->blocks));
	ring->shared = NULL;
}

static struct client_block *claim(struct client_ring *ring)
{
	struct client_shared *s = ring->shared;

	for (uint32_t i = 0; i < ring->blocks; i++) {
		uint8_t state = CLIENT_BLOCK_FREE;
		uint32_t used;

		if (atomic_load_explicit(&s->states[i], memory_order_relaxed) != state ||
		    !atomic_compare_exchange_strong(&s->states[i], &state,
						    CLIENT_BLOCK_OPEN)) /* D */
			continue;
		used = atomic_load(&s->used_blocks);
		if (i >= used)
			populate(&s->blocks[i], sizeof(s->blocks[i]));
		while (i >= used && !atomic_compare_exchange_weak(&s->used_blocks, &used, i + 1))
			;
		return &s->blocks[i];
	}
	return NULL;
}

static int64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static struct client_block *claim_or_wait(struct client_ring *ring)
{
	uint64_t freed = atomic_load(&ring->shared->freed) + 1ULL;
	struct client_block *block;
	int64_t deadline = 0;

	if (atomic_load_explicit(&ring->stuck, memory_order_relaxed) == freed)
		return NULL;
	while (!(block = claim(ring))) {
		deadline = deadline ? deadline : monotonic_ns() + WAIT_NS;
		if (client_ring_is_closed(ring) || monotonic_ns() > deadline) {
			atomic_store_explicit(&ring->stuck, freed, memory_order_relaxed);
			break;
		}
		syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = WAIT_STEP_NS }, NULL);
	}
	return block;
}

uint64_t *client_ring_reserve_slowly(struct client_ring *ring, struct client_lane *lane)
{
	int saved = errno;

	client_ring_leave(ring, lane);
	lane->block = claim_or_wait(ring);
	errno = saved;
	return lane->block ? lane->block->words : NULL;
}

void client_ring_leave(struct client_ring *ring, struct client_lane *lane)
{
	if (lane->block)
		atomic_store_explicit(&ring->shared->states[lane->block - ring->shared->blocks],
				      CLIENT_BLOCK_FULL, memory_order_release); /* A */
	*lane = (struct client_lane){ 0 };
}

void client_ring_drop(struct client_ring *ring, uint64_t time)
{
	struct client_shared *s = ring->shared;

	if (!atomic_load_explicit(&s->first_drop, memory_order_relaxed))
		atomic_store_explicit(&s->first_drop, time, memory_order_relaxed);
	atomic_store_explicit(&s->last_drop, time, memory_order_relaxed);
	atomic_fetch_add_explicit(&s->dropped, 1, memory_order_release);
}
