#include "ringbuf/client_ring_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "ringbuf/process.h"

#define REVOKE_NS 1000000

/*
 * When a thread dies, the kernel follows its list of these, and marks the futex that lies at a
 * fixed distance from each. An entry has a private page, which the ring's first page follows.
 */
struct robust_entry {
	struct robust_list list, *previous;
};

static __thread struct robust_list_head robust_head;

static int map_robust_entry(struct client_ring_reader *r)
{
	size_t page = getpagesize();
	int access = PROT_READ | PROT_WRITE;
	char *memory = mmap(NULL, 2 * page, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return -errno;
	if (!robust_head.list.next) {
		robust_head = (struct robust_list_head){ { &robust_head.list }, (long)page };
		syscall(SYS_set_robust_list, &robust_head, sizeof(robust_head));
	}
	r->robust = (struct robust_entry *)memory;
	*r->robust = (struct robust_entry){ robust_head.list, &robust_head.list };
	if (robust_head.list.next != &robust_head.list)
		((struct robust_entry *)robust_head.list.next)->previous = &r->robust->list;
	robust_head.list.next = &r->robust->list;
	r->shared->listener = syscall(SYS_gettid);
	return mmap(memory + page, page, access, MAP_SHARED | MAP_FIXED, r->fd, 0) == MAP_FAILED
		       ? -errno
		       : 0;
}

/* A file that shrinks, or a hole in huge pages, would end the recorder with SIGBUS. */
static bool cannot_vanish(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs fs;

	return seals >= 0 && (seals & F_SEAL_SHRINK) && !fstatfs(fd, &fs) &&
	       fs.f_type == TMPFS_MAGIC;
}

/*
 * The writers' mappings keep their open file alive, and with it a lock. The reader opens the file
 * again for itself, so that the lock goes with the last of those mappings.
 */
static int lock_and_reopen(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK }))
		return -1;
	return open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
}

bool client_ring_reader_is_orphaned(const struct client_ring_reader *r)
{
	struct flock probe = { .l_type = F_WRLCK };

	return !fcntl(r->fd, F_OFD_GETLK, &probe) && probe.l_type == F_UNLCK;
}

int client_ring_reader_open(struct client_ring_reader *r, int fd)
{
	struct stat st;
	void *memory;
	int rc;

	if (!cannot_vanish(fd) || fstat(fd, &st) || st.st_size < (off_t)client_ring_bytes(1) ||
	    st.st_size > (off_t)client_ring_bytes(CLIENT_FIRST_BLOCKS))
		return -EINVAL;
	r->mapped = r->blocks = (st.st_size - client_ring_bytes(0)) / sizeof(struct client_block);
	r->fd = lock_and_reopen(fd);
	if (r->fd < 0)
		return -errno;
	memory = mmap(NULL, client_ring_bytes(r->mapped), PROT_READ | PROT_WRITE, MAP_SHARED, r->fd,
		      0);
	r->shared = memory == MAP_FAILED ? NULL : memory;
	rc = r->shared ? map_robust_entry(r) : -errno;
	if (rc)
		client_ring_reader_close(r);
	return rc;
}

void client_ring_reader_shut(struct client_ring_reader *r)
{
	r->shared->listener = FUTEX_OWNER_DIED;
}

void client_ring_reader_close(struct client_ring_reader *r)
{
	if (r->shared) {
		client_ring_reader_shut(r);
		munmap(r->shared, client_ring_bytes(r->mapped));
	}
	if (r->robust) {
		r->robust->previous->next = r->robust->list.next;
		if (r->robust->list.next != &robust_head.list)
			((struct robust_entry *)r->robust->list.next)->previous =
				r->robust->previous;
		munmap(r->robust, 2 * (size_t)getpagesize());
	}
	close(r->fd);
}

static int read_block(struct client_ring_reader *r, uint32_t at, uint64_t *out, size_t *seen)
{
	struct client_block *block = &r->shared->blocks[at];
	uint64_t head = block->head; /* B */
	bool is_taken = head && !(head & CLIENT_HEAD_LOCKED) &&
			atomic_compare_exchange_strong(&block->head, &head, 0); /* B */
	size_t len = CLIENT_HEAD_LEN(head);
	bool is_sound = len >= r->seen[at] && len <= CLIENT_BLOCK_WORDS;

	if (!head)
		return 0;
	*seen = r->seen[at];
	if (is_sound && len > *seen)
		memcpy(out, block->words, len * sizeof(*out));
	r->seen[at] = is_sound && !is_taken ? len : 0;
	if (!is_sound)
		block->head = 0;
	r->met_lock |= !is_taken;
	if (is_taken || !is_sound) {
		r->shared->states[at] = CLIENT_BLOCK_FREE; /* C */
		r->shared->freed++;
	}
	return !is_sound ? -EBADMSG : len > *seen ? (int)len : 0;
}

int client_ring_reader_read(struct client_ring_reader *r, uint32_t *left, uint64_t *out,
			    size_t *seen)
{
	int len = 0;

	for (; *left && !len; --*left) {
		uint32_t at = r->next < r->blocks ? r->next : 0;

		r->next = at + 1;
		if (atomic_load_explicit(&r->shared->states[at], memory_order_relaxed) >=
		    CLIENT_BLOCK_OPEN)
			len = read_block(r, at, out, seen);
	}
	return len;
}

uint64_t client_ring_reader_locker(const struct client_ring_reader *r, uint32_t block)
{
	uint64_t head =
		r->shared->states[block] == CLIENT_BLOCK_OPEN ? r->shared->blocks[block].head : 0;

	return head & CLIENT_HEAD_LOCKED ? CLIENT_SERIAL(head) : 0;
}

void client_ring_reader_unlock(struct client_ring_reader *r, uint32_t block)
{
	r->shared->blocks[block].head &= CLIENT_HEAD_UNLOCKED(UINT64_MAX);
}

void client_ring_reader_revoke(struct client_ring_reader *r)
{
	if (!r->met_lock || process_clock_ns(CLOCK_MONOTONIC) - r->revoked_at < REVOKE_NS)
		return;
	r->met_lock = false;
	for (uint32_t i = 0; i < r->blocks; i++) {
		struct client_block *block = &r->shared->blocks[i];
		uint64_t head = r->seen[i] ? block->head : 0;

		if (!(head & CLIENT_HEAD_KEPT) || CLIENT_HEAD_LEN(head) != r->seen[i])
			continue;
		if (!(head & CLIENT_HEAD_REVOKED))
			atomic_compare_exchange_strong(&block->head, &head,
						       head | CLIENT_HEAD_REVOKED); /* F */
		else if (!block->is_writing)					    /* E */
			atomic_compare_exchange_strong(&block->head, &head,
						       CLIENT_HEAD_UNLOCKED(head));
	}
	r->revoked_at = process_clock_ns(CLOCK_MONOTONIC);
}

bool client_ring_reader_grow(struct client_ring_reader *r, uint32_t blocks)
{
	size_t from = client_ring_bytes(r->blocks) & -(size_t)getpagesize();
	size_t bytes = client_ring_bytes(blocks);

	if (blocks > r->mapped) {
		void *memory = ftruncate(r->fd, (off_t)bytes)
				       ? MAP_FAILED
				       : mremap(r->shared, client_ring_bytes(r->mapped), bytes,
						MREMAP_MAYMOVE);

		if (memory == MAP_FAILED)
			return false;
		r->shared = memory;
		r->mapped = blocks;
	}
	madvise((char *)r->shared + from, bytes - from, MADV_POPULATE_WRITE);
	while (r->blocks < blocks)
		r->shared->states[r->blocks++] = CLIENT_BLOCK_FREE;
	return true;
}

bool client_ring_reader_trim(struct client_ring_reader *r)
{
	size_t page = getpagesize(), bytes = client_ring_bytes(r->mapped);
	size_t kept = (client_ring_bytes(0) + page) & -page;
	uint32_t taken = 0;
	bool is_empty;

	for (uint8_t state = CLIENT_BLOCK_FREE;
	     taken < r->blocks && atomic_compare_exchange_strong(&r->shared->states[taken], &state,
								 CLIENT_BLOCK_ABSENT);)
		taken++;
	is_empty = taken == r->blocks;
	if (is_empty) {
		if (kept < bytes)
			madvise((char *)r->shared + kept, bytes - kept, MADV_REMOVE);
		r->shared->trims++;
		taken = r->blocks =
			r->blocks < CLIENT_FIRST_BLOCKS ? r->blocks : CLIENT_FIRST_BLOCKS;
	}
	while (taken)
		r->shared->states[--taken] = CLIENT_BLOCK_FREE;
	return is_empty;
}
