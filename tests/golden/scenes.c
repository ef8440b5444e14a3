/* scenes NAME: the programs behind the golden recordings. Each is the recorder's own child. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <umrec.h>
#include <unistd.h>

#define PAGE 4096L
#define PAGES 20

#define FRAME __attribute__((noinline)) static

static char table[PAGES * PAGE] __attribute__((aligned(PAGE)));

FRAME void touch(volatile char *base, long pages)
{
	for (long i = 0; i < pages; i++)
		base[i * PAGE] = 1;
}

static char *map_pages(long pages)
{
	char *base = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	if (base == MAP_FAILED)
		abort();
	return base;
}

FRAME void fill(long pages)
{
	volatile char note[] = "a golden text on the stack";

	touch(map_pages(pages), pages);
	(void)note[0];
}

static void *helper(void *unused)
{
	prctl(PR_SET_NAME, "helper");
	fill(PAGES);
	return unused;
}

static void on_thread(void *(*run)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, NULL) || pthread_join(thread, NULL))
		abort();
}

/* The main thread, another one and a child process each touch PAGES pages. */
static void family(void)
{
	fill(PAGES);
	on_thread(helper);
	if (!fork()) {
		prctl(PR_SET_NAME, "child");
		fill(PAGES);
		_exit(0);
	}
	wait(NULL);
}

static void loss(void)
{
	for (int round = 0; round < 2; round++) {
		kill(getppid(), SIGSTOP);
		usleep(100000);
		fill(500);
		kill(getppid(), SIGCONT);
		usleep(100000);
		fill(PAGES);
	}
}

static void unfinished(void)
{
	family();
	sleep(3);
	kill(getppid(), SIGKILL);
}

FRAME char *make_block(long pages)
{
	return malloc((pages + 1) * PAGE);
}

static void allocations(void)
{
	char *block = make_block(2 * PAGES), *small = calloc(10, 10), *pool = map_pages(PAGES);

	touch(block + PAGE, 2 * PAGES);
	touch(table, PAGES);
	umrec_alloc(pool, PAGES * PAGE, "pool");
	touch(pool, PAGES);
	munmap(pool, PAGES * PAGE);
	free(block);
	block = realloc(small, 1000);
	free(block ? block : small);
}

static void *consumer(void *unused)
{
	umrec_flow_end("taken", 7);
	return unused;
}

static void markers(void)
{
	struct umrec_arg args[] = { umrec_int("rows", -3), umrec_double("share", 0.25),
				    umrec_string("file", "caf\xc3\xa9.txt") };
	uint64_t start = umrec_now();
	UMREC_SCOPE_WITH("load", "io", args, 3);

	for (int i = 0; i < 3; i++) {
		umrec_begin("step");
		fill(PAGES);
		umrec_end();
		umrec_counter("depth", i + 0.5);
	}
	umrec_instant("ready");
	umrec_flow("given", 7);
	on_thread(consumer);
	umrec_track_slice("queue", "wait", start, umrec_now());
}

static void command(const char *line)
{
	int commands = open("ctl", O_WRONLY), answers = open("ack", O_RDONLY);
	char answer[5];

	if (write(commands, line, strlen(line)) < 0 || read(answers, answer, sizeof(answer)) <= 0)
		abort();
	close(commands);
	close(answers);
}

static void pauses(void)
{
	fill(PAGES);
	command("disable\n");
	fill(5 * PAGES);
	command("enable\n");
	fill(PAGES);
}

/* What the last faults need for their names happened two parts earlier. */
static void parts(void)
{
	char *block = make_block(2 * PAGES);

	umrec_begin("outer");
	fill(PAGES);
	command("snapshot\n");
	fill(PAGES);
	command("snapshot\n");
	touch(block + PAGE, 2 * PAGES);
	umrec_end();
	free(block);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenes[] = {
		{ "family", family },	{ "loss", loss },     { "unfinished", unfinished },
		{ "markers", markers }, { "pauses", pauses }, { "allocations", allocations },
		{ "parts", parts },
	};

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	for (size_t i = 0; argc == 2 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			scenes[i].run();
			return 0;
		}
	}
	return 2;
}
