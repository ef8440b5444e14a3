/* The recorder's side of a client ring. The thread that opens a reader uses it and closes it. */
#pragma once

#include "ringbuf/client_ring.h"

struct client_ring_reader {
	struct client_shared *shared; /* It moves when the ring grows. */
	struct robust_entry *robust;
	int fd;
	uint32_t mapped, blocks; /* The writers are offered @blocks of those that are mapped. */
	uint32_t next;
	bool met_lock;
	uint64_t revoked_at;
	uint16_t seen[CLIENT_MAX_BLOCKS]; /* So many words were read while a block was locked. */
};

/*
 * Fills a zeroed @reader, and borrows @fd. It refuses memory that could vanish. Returns 0 or a
 * negative errno. The calling thread can use no robust mutex from then on.
 */
int client_ring_reader_open(struct client_ring_reader *reader, int fd);

/* Tells the writers to stop. What they have published can still be read. */
void client_ring_reader_shut(struct client_ring_reader *reader);
void client_ring_reader_close(struct client_ring_reader *reader);

/* Returns whether every process that had the ring has ended or called exec. */
bool client_ring_reader_is_orphaned(const struct client_ring_reader *reader);

/*
 * Copies the next block that has new words to @out, which holds CLIENT_BLOCK_WORDS. An earlier call
 * gave the first @seen of them. Returns the block's length, or -EBADMSG if that was impossible, or
 * 0 once @left blocks have been visited. Start with reader->blocks in @left.
 */
int client_ring_reader_read(struct client_ring_reader *reader, uint32_t *left, uint64_t *out,
			    size_t *seen);

/* Call this after each round of reads. It takes back the locks of threads that have paused. */
void client_ring_reader_revoke(struct client_ring_reader *reader);

/* Returns the serial of the writer that has @block locked, or 0. If it has died, unlock @block. */
uint64_t client_ring_reader_locker(const struct client_ring_reader *reader, uint32_t block);
void client_ring_reader_unlock(struct client_ring_reader *reader, uint32_t block);

/* Offers the writers @blocks. Their memory is charged to the recorder. Returns whether it could. */
bool client_ring_reader_grow(struct client_ring_reader *reader, uint32_t blocks);

/* Frees all but two pages of an empty ring, and offers only its first blocks. False if in use. */
bool client_ring_reader_trim(struct client_ring_reader *reader);
