/* Memory is mapped through syscall(), because the program's mmap() may be hooked, by umrec too. */
#include "ringbuf/client_ring.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ringbuf/process.h"

/* The wait is long enough for a recorder that shares its CPU with busy threads to get a turn. */
#define WAIT_STEP_NS 200000
#define WAIT_NS 1000000000

/* A thread keeps its lock from this many records on. Only the first blocks are shared. */
#define BUSY_STREAK 16
#define SHARED_BLOCKS 64

/* This raises no fault event, so the ring does not show in the recording that it is part of. */
static void populate(struct client_shared *s, size_t from, size_t to)
{
	if (!madvise((char *)s + from, to - from, MADV_POPULATE_WRITE))
		atomic_fetch_add(&s->populated_bytes, to - from);
}

/* The header's other pages hold slots, which few programs ever use. */
static void populate_first(struct client_shared *s, uint32_t blocks)
{
	size_t page = getpagesize();

	populate(s, 0, page);
	populate(s, (client_ring_bytes(0) + page - 1) & -page, client_ring_bytes(blocks));
}

/* A memfd counts as a file, and one past the size limit would raise SIGXFSZ in the program. */
static uint32_t blocks_within_limit(void)
{
	struct rlimit limit = { RLIM_INFINITY };
	uint32_t blocks = CLIENT_FIRST_BLOCKS;

	getrlimit(RLIMIT_FSIZE, &limit);
	while (blocks && client_ring_bytes(blocks) > limit.rlim_cur)
		blocks--;
	return blocks;
}

int client_ring_create(struct client_ring *ring, uint32_t pid)
{
	size_t bytes = client_ring_bytes(CLIENT_FIRST_BLOCKS);
	int fd = memfd_create("umrec-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	uint32_t blocks = blocks_within_limit();
	long memory = -1;

	if (fd < 0)
		return -errno;
	if (blocks && !ftruncate(fd, client_ring_bytes(blocks)) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL))
		memory = syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0L);
	if (memory == -1) {
		syscall(SYS_close, fd);
		return -ENOMEM;
	}
	*ring = (struct client_ring){ .shared = (struct client_shared *)memory,
				      .widest = (struct client_shared *)memory,
				      .mapped = CLIENT_FIRST_BLOCKS };
	madvise(ring->shared, bytes, MADV_DONTDUMP);
	madvise(ring->shared, bytes, MADV_NOHUGEPAGE);
	populate_first(ring->shared, blocks);
	for (uint32_t i = 0; i < blocks; i++)
		atomic_init(&ring->shared->states[i], CLIENT_BLOCK_FREE);
	client_ring_join(ring, pid);
	return fd;
}

void client_ring_destroy(struct client_ring *ring)
{
	if (ring->widest != ring->shared)
		syscall(SYS_munmap, ring->widest, client_ring_bytes(ring->mapped));
	if (ring->shared)
		syscall(SYS_munmap, ring->shared, client_ring_bytes(CLIENT_FIRST_BLOCKS));
	ring->widest = ring->shared = NULL;
}

void client_ring_join(struct client_ring *ring, uint32_t pid)
{
	uint64_t serial = atomic_fetch_add(&ring->shared->serials, 1) + 1ULL;

	ring->writer = serial * CLIENT_FOUNDER | pid << 8 | CLIENT_WRITER_TAG;
	ring->slot = NULL;
	ring->reach = CLIENT_FIRST_BLOCKS;
	ring->is_growing = false;
}

void client_ring_abandon(struct client_ring *ring)
{
	size_t first = client_ring_bytes(CLIENT_FIRST_BLOCKS);

	/* Only a process that had a grant has grown its ring. The flag stays set for good. */
	if (!atomic_exchange(&ring->is_growing, true) && ring->widest != ring->shared &&
	    !ring->is_sandboxed)
		madvise((char *)ring->widest + first, client_ring_bytes(ring->mapped) - first,
			MADV_REMOVE);
}

static struct client_slot *own_slot(struct client_ring *ring)
{
	struct client_shared *s = ring->shared;

	for (uint32_t i = 1; !ring->slot && i < CLIENT_SLOTS; i++) {
		uint32_t used = s->used_slots;
		uint64_t owner = 0;

		if (!atomic_compare_exchange_strong(&s->slots[i].writer, &owner, ring->writer) &&
		    owner != ring->writer)
			continue;
		while (used <= i && !atomic_compare_exchange_weak(&s->used_slots, &used, i + 1))
			;
		ring->slot = &s->slots[i];
	}
	if (!ring->slot)
		ring->slot = s->slots;
	return ring->slot;
}

/* Every waiting thread comes here, so a flag that is set already is only read. */
static void note_slot_change(struct client_shared *s)
{
	if (!s->slots_changed)
		s->slots_changed = true;
}

/* An old size of 0 makes mremap() map the same file again, without its descriptor. */
static bool grow(struct client_ring *ring, uint32_t blocks)
{
	bool grows;
	long memory;

	if (atomic_exchange(&ring->is_growing, true))
		return false;
	if (blocks > ring->mapped &&
	    (memory = syscall(SYS_mremap, ring->shared, 0L, client_ring_bytes(blocks),
			      (long)MREMAP_MAYMOVE)) != -1) {
		ring->widest = (struct client_shared *)memory;
		ring->mapped = blocks;
		ring->reach = CLIENT_FIRST_BLOCKS;
		populate_first(ring->widest, CLIENT_FIRST_BLOCKS);
	}
	grows = blocks > ring->reach && blocks <= ring->mapped;
	if (grows) {
		populate(ring->widest, client_ring_bytes(ring->reach), client_ring_bytes(blocks));
		ring->reach = blocks;
	}
	ring->is_growing = false;
	return grows;
}

/* Blocks that the recorder took back must be granted and populated again. */
static void follow_trims(struct client_ring *ring)
{
	if (ring->reach == CLIENT_FIRST_BLOCKS && ring->mapped == CLIENT_FIRST_BLOCKS)
		return;
	if (atomic_exchange(&ring->is_growing, true))
		return;
	if (ring->trims != ring->shared->trims)
		ring->reach = CLIENT_FIRST_BLOCKS;
	ring->trims = ring->shared->trims;
	ring->is_growing = false;
}

static void ask_and_wait(struct client_ring *ring)
{
	struct client_slot *slot = own_slot(ring);
	uint32_t grant = slot->grant;

	if (ring->is_sandboxed)
		return;
	follow_trims(ring);
	if (grant > ring->reach && grant <= CLIENT_MAX_BLOCKS && grow(ring, grant))
		return;
	if (slot->asks != ring->reach)
		slot->asks = ring->reach;
	note_slot_change(ring->shared);
	if (grant)
		syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = WAIT_STEP_NS }, NULL);
}

/* The writer's word is published with the lock, so the recorder knows whose lock it is. */
static uint64_t *lock_block(struct client_ring *ring, struct client_lane *lane,
			    struct client_block *block, uint64_t head)
{
	size_t len = CLIENT_HEAD_LEN(head);

	block->words[len] = ring->writer;
	lane->block = block;
	lane->head = CLIENT_SERIAL(ring->writer) | CLIENT_HEAD_TID(lane->tid) | (len + 1);
	atomic_store_explicit(&block->head, lane->head | CLIENT_HEAD_LOCKED,
			      memory_order_release); /* A */
	return block->words + len + 1;
}

/* A block of its own comes first. With none free, threads and processes take turns in one. */
static uint64_t *find_room(struct client_ring *ring, struct client_lane *lane, size_t words)
{
	uint32_t reach = ring->reach; /* It is read first, because grow() sets it last. */
	struct client_block *blocks = ring->widest->blocks;
	_Atomic uint8_t *states = ring->shared->states;

	for (uint32_t i = 0; i < reach; i++) {
		uint8_t state = CLIENT_BLOCK_FREE;

		/* Reading the head makes a missing page a read fault, which maps its neighbours. */
		if (atomic_load_explicit(&states[i], memory_order_relaxed) == state &&
		    atomic_compare_exchange_strong(&states[i], &state, CLIENT_BLOCK_OPEN) && /* D */
		    !blocks[i].head)
			return lock_block(ring, lane, &blocks[i], 0);
	}
	for (uint32_t i = 0; i < reach && i < SHARED_BLOCKS; i++) {
		uint64_t head = states[i] == CLIENT_BLOCK_OPEN ? blocks[i].head : 0;

		if (head && !(head & CLIENT_HEAD_LOCKED) &&
		    CLIENT_HEAD_LEN(head) + 1 + words <= CLIENT_BLOCK_WORDS &&
		    atomic_compare_exchange_strong(&blocks[i].head, &head,
						   CLIENT_SERIAL(ring->writer) |
							   CLIENT_HEAD_LOCKED |
							   CLIENT_HEAD_LEN(head))) /* B */
			return lock_block(ring, lane, &blocks[i], head);
	}
	return NULL;
}

/* Returns room in the thread's last block, or else leaves that block unlocked. */
static uint64_t *lock_again(struct client_lane *lane, size_t words)
{
	uint64_t head = lane->head, kept = head | CLIENT_HEAD_LOCKED | CLIENT_HEAD_KEPT;
	bool fits = CLIENT_HEAD_LEN(head) + words <= CLIENT_BLOCK_WORDS;
	bool keeps = lane->streak >= BUSY_STREAK;

	if (head & CLIENT_HEAD_KEPT) {
		if (!atomic_compare_exchange_strong(&lane->block->head, &head,
						    CLIENT_HEAD_UNLOCKED(kept)) &&
		    head == (kept | CLIENT_HEAD_REVOKED))
			atomic_compare_exchange_strong(&lane->block->head, &head,
						       CLIENT_HEAD_UNLOCKED(kept));
	} else if (head && fits &&
		   atomic_compare_exchange_strong(&lane->block->head, &head,
						  head | CLIENT_HEAD_LOCKED)) { /* B */
		lane->streak += !keeps;
		lane->head = keeps ? kept : head;
		if (keeps)
			atomic_store_explicit(&lane->block->is_writing, true,
					      memory_order_relaxed); /* E */
		return lane->block->words + CLIENT_HEAD_LEN(head);
	}
	lane->streak = fits ? 0 : lane->streak;
	lane->head = 0;
	return NULL;
}

static uint64_t *wait_for_room(struct client_ring *ring, struct client_lane *lane, size_t words)
{
	uint64_t deadline = process_clock_ns(CLOCK_MONOTONIC) + WAIT_NS, *room = NULL;
	uint64_t freed = ring->shared->freed + 1ULL;
	int saved = errno;

	while (!room && !client_ring_is_closed(ring)) {
		if (process_clock_ns(CLOCK_MONOTONIC) > deadline) {
			ring->shared->stuck = freed;
			break;
		}
		ask_and_wait(ring);
		room = find_room(ring, lane, words);
	}
	errno = saved;
	return room;
}

uint64_t *client_ring_reserve_slowly(struct client_ring *ring, struct client_lane *lane,
				     size_t words)
{
	uint64_t *room = lock_again(lane, words);

	if (room || ring->shared->stuck == ring->shared->freed + 1ULL)
		return room;
	room = find_room(ring, lane, words);
	return room ? room : wait_for_room(ring, lane, words);
}

void client_ring_drop(struct client_ring *ring, uint64_t time)
{
	struct client_slot *slot = own_slot(ring);

	if (!atomic_load_explicit(&slot->first_drop, memory_order_relaxed))
		atomic_store_explicit(&slot->first_drop, time, memory_order_relaxed);
	atomic_store_explicit(&slot->last_drop, time, memory_order_relaxed);
	atomic_fetch_add(&slot->dropped, 1);
	note_slot_change(ring->shared);
}
