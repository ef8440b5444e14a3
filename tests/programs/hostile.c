/* hostile HOW: hands the recorder a ring, and misuses it. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "format/client.h"
#include "ringbuf/client_ring.h"
#include "ringbuf/handover.h"

#define BLOCKS CLIENT_FIRST_BLOCKS

static struct handover_address address;
static struct client_ring ring;
static struct client_lane lane;

static void hand_over(int fd)
{
	if (handover_send(&address,
			  (struct handover_hello){ .source = SOURCE_MARKERS,
						   .pid = getpid(),
						   .content = HANDOVER_RING },
			  NULL, fd))
		abort();
}

static uint64_t now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC_RAW, &t);
	return t.tv_sec * 1000000000ULL + t.tv_nsec;
}

static void put(const struct client_record *r, bool publish)
{
	uint64_t *room = client_ring_reserve(&ring, &lane, client_wire_words(r));

	if (!room)
		abort();
	client_wire_put(r, room);
	if (publish)
		client_ring_commit(&lane, client_wire_words(r));
}

static void put_marker(bool publish)
{
	put(&(struct client_record){ .type = CLIENT_MARKER,
				     .value_count = 1,
				     .tid = getpid(),
				     .time = now(),
				     .text = "sound",
				     .text_bytes = 6,
				     .marker.kind = MARKER_INSTANT },
	    publish);
}

static uint64_t roll(void)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return state ^ state >> 29;
}

/* Every byte, the counters too, while the recorder reads. */
static void scribble(void)
{
	uint64_t *words = (uint64_t *)ring.shared, *end = (uint64_t *)&ring.shared->blocks[BLOCKS];

	for (int round = 0; round < 200; round++) {
		for (volatile uint64_t *at = words; at < end; at++)
			*at = roll() >> roll() % 64;
		for (int block = 0; block < BLOCKS; block++)
			ring.shared->blocks[block].head = roll() % (CLIENT_BLOCK_WORDS + 9);
		usleep(1000);
	}
}

/* Records of the right shape, with any numbers and any text. */
static void lie(void)
{
	for (int i = 0; i < 20000; i++) {
		uint64_t frames[] = { roll(), (uintptr_t)lie, roll() >> 17 },
			 text[] = { roll(), 0 };
		struct client_record r = { .type = 1 + roll() % 12,
					   .value_count = CLIENT_MAX_VALUES,
					   .frame_count = roll() % 4,
					   .tid = roll() % 2 ? (uint32_t)getpid()
							     : (uint32_t)roll(),
					   .time = now(),
					   .frames = frames,
					   .text = (const char *)text,
					   .text_bytes = 9 };

		for (int v = 0; v < CLIENT_MAX_VALUES; v++)
			r.values[v] = roll() % 2 ? roll() % 12 : roll() >> roll() % 64;
		put(&r, true);
	}
}

/* Memory that would vanish under the recorder, and descriptors that are no memory at all. */
static void shrink(void)
{
	int fd = memfd_create("unsealed", 0), ends[2];

	if (ftruncate(fd, 1 << 20) || pipe(ends))
		abort();
	hand_over(fd);
	hand_over(ends[0]);
	usleep(100000);
	if (ftruncate(fd, 0))
		abort();
	usleep(100000);
}

int main(int argc, char **argv)
{
	if (argc != 2 || !handover_find(&address))
		return 2;
	hand_over(client_ring_create(&ring, getpid()));
	for (int i = 0; i < 100; i++)
		put_marker(true);
	if (!strcmp(argv[1], "scribble"))
		scribble();
	if (!strcmp(argv[1], "lie"))
		lie();
	if (!strcmp(argv[1], "shrink"))
		shrink();
	if (!strcmp(argv[1], "die")) {
		put_marker(false);
		raise(SIGKILL);
	}
	return 0;
}
