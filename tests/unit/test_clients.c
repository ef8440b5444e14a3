/* The client ring under many writers, and the two trees of ranges against plain arrays. */
#include <pthread.h>
#include <unistd.h>

#include "client/library/history.h"
#include "read/passes/objects/extents.h"
#include "ringbuf/client_ring_reader.h"
#include "tests/unit/support.h"

#define WRITERS 6
#define RECORDS_EACH 50000
#define ADDRESSES 64
#define STEPS 4000

static struct client_ring ring;
static atomic_int writers_done;

/* A record is its writer, its length and its number, repeated. */
static void *write_records(void *index)
{
	struct client_lane lane = { .tid = (uintptr_t)index };

	for (uint64_t i = 0; i < RECORDS_EACH; i++) {
		size_t len = 1 + i % 7;
		uint64_t *room = client_ring_reserve(&ring, &lane, len);

		for (size_t at = 0; room && at < len; at++)
			room[at] = (uintptr_t)index << 56 | len << 48 | i;
		if (room)
			client_ring_commit(&lane, len);
		else
			client_ring_drop(&ring, i + 1);
	}
	writers_done++;
	return NULL;
}

static uint64_t take_round(struct client_ring_reader *reader, bool taken[WRITERS][RECORDS_EACH])
{
	uint64_t words[CLIENT_BLOCK_WORDS], records = 0;
	uint32_t left = reader->blocks;
	size_t seen;

	for (int len; (len = client_ring_reader_read(reader, &left, words, &seen));) {
		assert_true(len > 0);
		for (int at = (int)seen, own; at < len; at += own) {
			bool *mark = &taken[words[at] >> 56][(uint16_t)words[at]];

			own = words[at] == ring.writer ? 1 : (uint8_t)(words[at] >> 48);
			if (words[at] == ring.writer)
				continue;
			assert_true(at + own <= len && words[at + own - 1] == words[at] && !*mark);
			*mark = true;
			records++;
		}
	}
	client_ring_reader_revoke(reader);
	return records;
}

static void test_each_record_arrives_whole_and_once_or_is_counted(void **state)
{
	static bool taken[WRITERS][RECORDS_EACH];
	static struct client_ring_reader reader, own;
	int fd = client_ring_create(&ring, 1);
	pthread_t threads[WRITERS];
	uint64_t records = 0;

	(void)state;
	assert_int_equal(client_ring_reader_open(&own, fd), 0);
	close(fd);
	/* Through the writers' own mapping, so that ThreadSanitizer sees both sides. */
	reader = (struct client_ring_reader){ .shared = ring.shared, .blocks = 4 };
	ring.reach = reader.blocks; /* With fewer blocks than writers, they must share them. */
	ring.shared->slots[1].grant = reader.blocks;
	for (uintptr_t i = 0; i < WRITERS; i++)
		pthread_create(&threads[i], NULL, write_records, (void *)i);
	while (writers_done < WRITERS)
		records += take_round(&reader, taken);
	for (int i = 0; i < WRITERS; i++)
		pthread_join(threads[i], NULL);
	records += take_round(&reader, taken);
	assert_int_equal(records + ring.shared->slots[1].dropped, WRITERS * RECORDS_EACH);
	assert_false(client_ring_reader_is_orphaned(&own));
	client_ring_destroy(&ring);
	assert_true(client_ring_reader_is_orphaned(&own));
	client_ring_reader_close(&own);
}

static void test_history_knows_each_owner_at_each_time(void **state)
{
	static struct lifetime lifetimes[STEPS], *owners[STEPS][ADDRESSES];
	struct lifetime *history = NULL, *old;
	unsigned int seed = 1;

	(void)state;
	for (uint64_t time = 1; time < STEPS; time++) {
		uint64_t start = rand_r(&seed) % (ADDRESSES - 8),
			 end = start + 1 + rand_r(&seed) % 8;

		memcpy(owners[time], owners[time - 1], sizeof(owners[time]));
		while ((old = history_find(history, start, end - 1, time))) {
			history_end(history, old, time);
			for (uint64_t at = old->start; at < old->end; at++)
				owners[time][at] = NULL;
		}
		lifetimes[time] = (struct lifetime){ start, end, time, STILL_LIVE };
		history_add(&history, &lifetimes[time]);
		for (uint64_t at = start; at < end; at++) {
			assert_null(owners[time][at]);
			owners[time][at] = &lifetimes[time];
		}
	}
	for (size_t i = 1; i < STEPS; i += 3)
		history_remove(&history, &lifetimes[i]);
	for (uint64_t time = 0; time < STEPS; time++) {
		for (uint64_t at = 0; at < ADDRESSES; at++) {
			old = owners[time][at];
			assert_ptr_equal(history_find(history, at, at, time),
					 old && old->born % 3 != 1 ? old : NULL);
		}
	}
}

static void test_copies_of_extents_change_apart(void **state)
{
	uint64_t owners[4][ADDRESSES] = { 0 };
	struct extents *sets[4] = { 0 };
	unsigned int seed = 2;

	(void)state;
	for (uint64_t serial = 1; serial < STEPS; serial++) {
		uint64_t start = rand_r(&seed) % (ADDRESSES - 8),
			 end = start + 1 + rand_r(&seed) % 8;
		int set = rand_r(&seed) % 4, action = rand_r(&seed) % 8, other = (set + 1) % 4;

		if (!action) {
			extents_release(sets[other]);
			sets[other] = extents_share(sets[set]);
			memcpy(owners[other], owners[set], sizeof(owners[set]));
		}
		if (action < 3)
			extents_clear(&sets[set], start, end, true);
		else
			extents_put(&sets[set],
				    &(struct extent){ start, end, { .serial = serial } }, true);
		for (uint64_t at = start; at < end; at++)
			owners[set][at] = action < 3 ? 0 : serial;
		for (int i = 0; i < 4 * ADDRESSES; i++) {
			const struct extent *e = extents_find(sets[i % 4], i / 4);

			assert_int_equal(e ? e->object.serial : 0, owners[i % 4][i / 4]);
		}
	}
	for (int i = 0; i < 4; i++)
		extents_release(sets[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_record_arrives_whole_and_once_or_is_counted),
		cmocka_unit_test(test_history_knows_each_owner_at_each_time),
		cmocka_unit_test(test_copies_of_extents_change_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
