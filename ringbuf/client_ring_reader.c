#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "ringbuf/client_ring.h"

/* A file that shrinks, or a hole in huge pages, would end the recorder with SIGBUS. */
static bool cannot_vanish(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs fs;

	return seals >= 0 && (seals & F_SEAL_SHRINK) && !fstatfs(fd, &fs) &&
	       fs.f_type == TMPFS_MAGIC;
}

static size_t mapped_bytes(const struct client_ring_reader *tap)
{
	return sizeof(struct client_shared) + tap->blocks * sizeof(struct client_block);
}

int client_ring_reader_open(struct client_ring_reader *tap, int fd)
{
	struct stat st;
	uint64_t blocks;
	void *memory;

	if (!cannot_vanish(fd) || fstat(fd, &st))
		return -EINVAL;
	blocks = (st.st_size - sizeof(struct client_shared)) / sizeof(struct client_block);
	if (!blocks || blocks > CLIENT_MAX_BLOCKS)
		return -EINVAL;
	tap->blocks = blocks;
	memory = mmap(NULL, mapped_bytes(tap), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return -errno;
	tap->shared = memory;
	return 0;
}

void client_ring_reader_shut(struct client_ring_reader *tap)
{
	atomic_store(&tap->shared->closed, 1);
}

void client_ring_reader_close(struct client_ring_reader *tap)
{
	if (tap->shared)
		munmap(tap->shared, mapped_bytes(tap));
	tap->shared = NULL;
}

uint32_t client_ring_reader_round(const struct client_ring_reader *tap)
{
	uint32_t used = atomic_load(&tap->shared->used_blocks);

	return used < tap->blocks ? used : tap->blocks;
}

size_t client_ring_reader_used_bytes(const struct client_ring_reader *tap)
{
	return offsetof(struct client_shared, states) + tap->blocks +
	       client_ring_reader_round(tap) * sizeof(struct client_block);
}

int client_ring_reader_read(struct client_ring_reader *tap, uint64_t *out)
{
	struct client_shared *s = tap->shared;
	uint32_t at = tap->next < client_ring_reader_round(tap) ? tap->next : 0;
	uint8_t state = atomic_load_explicit(&s->states[at], memory_order_acquire); /* B */
	uint64_t len, taken = tap->taken[at];
	bool sound;

	tap->next = at + 1;
	if (state == CLIENT_BLOCK_FREE)
		return 0;
	len = atomic_load_explicit(&s->blocks[at].len, memory_order_acquire); /* B */
	sound = len >= taken && len <= CLIENT_BLOCK_WORDS;
	if (sound) {
		memcpy(out, s->blocks[at].words + taken, (len - taken) * sizeof(*out));
		tap->taken[at] = len;
	}
	if (!sound || state != CLIENT_BLOCK_OPEN) {
		tap->taken[at] = 0;
		atomic_store_explicit(&s->blocks[at].len, 0, memory_order_relaxed);
		atomic_store_explicit(&s->states[at], CLIENT_BLOCK_FREE,
				      memory_order_release); /* C */
		atomic_fetch_add(&s->freed, 1);
	}
	return sound ? (int)(len - taken) : -EBADMSG;
}

uint64_t client_ring_reader_drops(struct client_ring_reader *tap, uint64_t *first, uint64_t *last)
{
	uint64_t before = tap->dropped;
	uint64_t dropped = atomic_load_explicit(&tap->shared->dropped, memory_order_acquire);

	if (dropped <= before)
		return 0;
	tap->dropped = dropped;
	*first = atomic_exchange(&tap->shared->first_drop, 0);
	*last = atomic_load(&tap->shared->last_drop);
	return dropped - before;
}
