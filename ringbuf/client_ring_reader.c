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

static size_t mapped_bytes(const struct client_ring_reader *reader)
{
	return sizeof(struct client_shared) + reader->blocks * sizeof(struct client_block);
}

int client_ring_reader_open(struct client_ring_reader *reader, int fd)
{
	struct stat st;
	uint64_t blocks;
	void *memory;

	if (!cannot_vanish(fd) || fstat(fd, &st))
		return -EINVAL;
	blocks = (st.st_size - sizeof(struct client_shared)) / sizeof(struct client_block);
	if (!blocks || blocks > CLIENT_MAX_BLOCKS)
		return -EINVAL;
	reader->blocks = blocks;
	memory = mmap(NULL, mapped_bytes(reader), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return -errno;
	reader->shared = memory;
	return 0;
}

void client_ring_reader_shut(struct client_ring_reader *reader)
{
	atomic_store(&reader->shared->closed, 1);
}

void client_ring_reader_close(struct client_ring_reader *reader)
{
	if (reader->shared)
		munmap(reader->shared, mapped_bytes(reader));
	reader->shared = NULL;
}

uint32_t client_ring_reader_round(const struct client_ring_reader *reader)
{
	uint32_t used = atomic_load(&reader->shared->used_blocks);

	return used < reader->blocks ? used : reader->blocks;
}

size_t client_ring_reader_used_bytes(const struct client_ring_reader *reader)
{
	return offsetof(struct client_shared, states) + reader->blocks +
	       client_ring_reader_round(reader) * sizeof(struct client_block);
}

int client_ring_reader_read(struct client_ring_reader *reader, uint64_t *out)
{
	struct client_shared *s = reader->shared;
	uint32_t at = reader->next < client_ring_reader_round(reader) ? reader->next : 0;
	uint8_t state = atomic_load_explicit(&s->states[at], memory_order_acquire); /* B */
	uint64_t len, taken = reader->taken[at];
	bool sound;

	reader->next = at + 1;
	if (state == CLIENT_BLOCK_FREE)
		return 0;
	len = atomic_load_explicit(&s->blocks[at].len, memory_order_acquire); /* B */
	sound = len >= taken && len <= CLIENT_BLOCK_WORDS;
	if (sound) {
		memcpy(out, s->blocks[at].words + taken, (len - taken) * sizeof(*out));
		reader->taken[at] = len;
	}
	if (!sound || state != CLIENT_BLOCK_OPEN) {
		reader->taken[at] = 0;
		atomic_store_explicit(&s->blocks[at].len, 0, memory_order_relaxed);
		atomic_store_explicit(&s->states[at], CLIENT_BLOCK_FREE,
				      memory_order_release); /* C */
		atomic_fetch_add(&s->freed, 1);
	}
	return sound ? (int)(len - taken) : -EBADMSG;
}

uint64_t client_ring_reader_drops(struct client_ring_reader *reader, uint64_t *first,
				  uint64_t *last)
{
	uint64_t before = reader->dropped;
	uint64_t dropped = atomic_load_explicit(&reader->shared->dropped, memory_order_acquire);

	if (dropped <= before)
		return 0;
	reader->dropped = dropped;
	*first = atomic_exchange(&reader->shared->first_drop, 0);
	*last = atomic_load(&reader->shared->last_drop);
	return dropped - before;
}
