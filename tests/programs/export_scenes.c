/* export_scenes SCENE [COUNT]: programs whose timelines are known, for the tests of the exports. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "touch.h"
#include "umrec.h"

#define AWKWARD "it's \"q\"); DROP TABLE samples;-- \xff\xc3\x28 \x1b[2J caf\xc3\xa9"

TOUCHER(touch_in_load, 300)
TOUCHER(touch_in_parse, 200)

static long count;
static int pipes[2][2];

static void *consume(void *unused)
{
	prctl(PR_SET_NAME, "consumer");
	umrec_flow("taken", 7);
	umrec_flow_end("done", 7);
	return unused;
}

static void on_thread(void *(*run)(void *))
{
	pthread_t thread;

	pthread_create(&thread, NULL, run, NULL);
	pthread_join(thread, NULL);
}

static void nested(void)
{
	struct umrec_arg args[] = { umrec_int("depth", -3), umrec_double("ratio", 0.25),
				    umrec_string("file", "a.txt") };
	struct umrec_arg result = umrec_int("result", 42);

	umrec_begin_with("io", "load", args, 3);
	touch_in_load();
	umrec_counter("queue", 1.5);
	usleep(20000);
	umrec_begin("parse");
	touch_in_parse();
	umrec_instant("parsed");
	usleep(20000);
	umrec_end();
	umrec_counter("queue", -2);
	umrec_emit(&(struct umrec_marker){ .kind = UMREC_END, .args = &result, .arg_count = 1 });
	/* The id is free again after its end. */
	for (int i = 0; i < 2; i++) {
		umrec_flow("sent", 7);
		on_thread(consume);
	}
	umrec_begin("never ended");
}

/* Prints each slice's name and duration. */
static void overlapping(void)
{
	uint64_t start = umrec_now();
	char name[32];

	usleep(20000);
	for (long i = 0; i < count; i++) {
		uint64_t time = start + i * 7919 % 1000 * 1000, duration = i * 613 % 50 * 1000;

		snprintf(name, sizeof(name), "job %ld", i);
		printf("%s,%lu\n", name, (unsigned long)duration);
		umrec_emit(&(struct umrec_marker){ .kind = UMREC_SLICE,
						   .name = name,
						   .track = i % 4 ? "queue" : NULL,
						   .time = time,
						   .duration = duration });
	}
}

static void awkward(void)
{
	struct umrec_arg args[] = { umrec_string(AWKWARD, AWKWARD), umrec_int("", 1),
				    umrec_double("nan", NAN), umrec_int("least", INT64_MIN) };
	uint64_t start = umrec_now();
	char long_name[1900] = { 0 };

	prctl(PR_SET_NAME, "a'\"\xff\n");
	umrec_begin_with(AWKWARD, AWKWARD, args, 4);
	touch_in_parse();
	umrec_end();
	umrec_end();
	umrec_instant(NULL);
	umrec_instant("cut\0here");
	umrec_instant(memset(long_name, 'x', sizeof(long_name) - 1));
	umrec_counter(AWKWARD, 3);
	umrec_track_slice(AWKWARD, AWKWARD, start, start + 5);
}

static void many_names(void)
{
	char name[64];

	for (long i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "a name that is used once: %ld", i);
		umrec_instant_with("again", name, NULL, 0);
		if (i % 1000 == 0)
			usleep(1000);
	}
}

static void *answer(void *unused)
{
	char byte;

	prctl(PR_SET_NAME, "pong");
	for (long i = 0; i < count && read(pipes[0][0], &byte, 1) == 1; i++) {
		usleep(200);
		if (write(pipes[1][1], &byte, 1) != 1)
			break;
	}
	return unused;
}

/* Each of two threads sleeps at least once a round. */
static void ping_pong(void)
{
	pthread_t thread;
	char byte = 0;

	if (pipe(pipes[0]) || pipe(pipes[1]) || pthread_create(&thread, NULL, answer, NULL))
		exit(1);
	for (long i = 0; i < count; i++) {
		usleep(200);
		if (write(pipes[0][1], &byte, 1) != 1 || read(pipes[1][0], &byte, 1) != 1)
			exit(1);
	}
	pthread_join(thread, NULL);
}

static __attribute__((noinline)) void go_left(long path, int depth, volatile char *page);

static __attribute__((noinline)) void go_right(long path, int depth, volatile char *page)
{
	if (depth)
		(path & 1 ? go_right : go_left)(path >> 1, depth - 1, page);
	*page = 1;
}

static void go_left(long path, int depth, volatile char *page)
{
	if (depth)
		(path & 1 ? go_right : go_left)(path >> 1, depth - 1, page);
	*page = 2;
}

/* One fault on each of @count different stacks, 60 frames deep. */
static void many_stacks(void)
{
	char *page = counted_pages(1);

	for (long i = 0; i < count; i++) {
		go_left(i, 60, page);
		madvise(page, PAGE, MADV_DONTNEED);
	}
}

static void blocks(void)
{
	volatile char *block = malloc(1000 * PAGE);

	for (long i = 1; block && i <= 100; i++)
		block[i * PAGE] = 1;
	free((void *)block);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "nested", nested },	   { "overlapping", overlapping }, { "awkward", awkward },
		{ "names", many_names },   { "ping-pong", ping_pong },	   { "blocks", blocks },
		{ "stacks", many_stacks },
	};

	count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
