/* sampler CASE: uses libumrec as a runtime would, and prints what it saw as JSON. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <umrec.h>
#include <unistd.h>

#include "touch.h"

#define CHECK(condition) check(condition, #condition)

static struct umrec_sampler *sampler;
static pthread_barrier_t gate;
static uint64_t taken, named;

static void check(bool holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "not so: %s (%s)\n", what, umrec_error());
	exit(1);
}

static void touch(volatile char *base, long count)
{
	for (long i = 0; i < count; i++)
		base[i * PAGE] = 1;
}

static char *use(const char *name, long count)
{
	char *base = fresh_pages(count);

	CHECK(!umrec_alloc(base, count * PAGE, name));
	touch(base, count);
	return base;
}

static void take(const struct umrec_sample *s, void *context)
{
	CHECK(context == &taken && s->ip && s->tid && s->time && s->period);
	CHECK(!strcmp(s->operation, "fault") && !s->level);
	CHECK(!s->object || s->address - s->object_address < s->object_size);
	taken++;
	named += s->object != NULL;
}

static void *early_thread(void *unused)
{
	pthread_barrier_wait(&gate);
	use("early", 100);
	return unused;
}

static void *late_thread(void *unused)
{
	umrec_free(use("late", 200));
	return unused;
}

static void threads(void)
{
	pthread_t ids[6];

	pthread_barrier_init(&gate, NULL, 4);
	for (int i = 0; i < 3; i++)
		pthread_create(&ids[i], NULL, early_thread, NULL);
	CHECK(!umrec_open(&sampler, NULL) && !umrec_listen(sampler, take, &taken));
	CHECK(umrec_listen(sampler, take, &taken) == -EBUSY);
	for (int i = 3; i < 6; i++)
		pthread_create(&ids[i], NULL, late_thread, NULL);
	pthread_barrier_wait(&gate);
	for (int i = 0; i < 6; i++)
		pthread_join(ids[i], NULL);
}

/* All the samples are read after the address has had several owners. */
static void reuse(void)
{
	char *base = fresh_pages(30);
	struct umrec_object o;

	CHECK(!umrec_open(&sampler, NULL));
	for (int round = 0; round < 100; round++) {
		CHECK(!umrec_alloc(base, 30 * PAGE, round % 2 ? "odd" : "even"));
		touch(base, round % 2 ? 10 : 20);
		madvise(base, 30 * PAGE, MADV_DONTNEED);
		if (round % 4 == 0)
			CHECK(!umrec_free(base) && umrec_free(base) == -ENOENT);
	}
	CHECK(!umrec_alloc(base + PAGE, 5 * PAGE, "last"));
	touch(base, 30);
	CHECK(umrec_poll(sampler, 0, take, &taken) >= 1530);
	CHECK(!umrec_lookup(base + 6 * PAGE - 1, &o) && !strcmp(o.name, "last"));
	CHECK(o.address == base + PAGE && o.size == 5 * PAGE && o.samples == 5);
	CHECK(umrec_lookup(base + 6 * PAGE, &o) == -ENOENT && umrec_lookup(base, &o) == -ENOENT);
	CHECK(umrec_free(base + 2 * PAGE) == -ENOENT);
}

static void overflow(void)
{
	struct umrec_options options = { .size = sizeof(options), .ring_bytes = PAGE };

	CHECK(!umrec_open(&sampler, &options));
	use("flood", 5000);
	CHECK(poll(&(struct pollfd){ umrec_fd(sampler), POLLIN, 0 }, 1, 10000) == 1);
}

static void *wait_for_ever(void *unused)
{
	pthread_barrier_wait(&gate);
	while (umrec_poll(sampler, -1, take, &taken) > 0)
		;
	return unused;
}

/* The ring never gets a quarter full, so only umrec_stop() can end the wait. */
static void stop(void)
{
	pthread_t id;

	pthread_barrier_init(&gate, NULL, 2);
	CHECK(!umrec_open(&sampler, NULL) && !pthread_create(&id, NULL, wait_for_ever, NULL));
	pthread_barrier_wait(&gate);
	usleep(100000);
	use("few", 10);
	alarm(60);
	CHECK(!umrec_stop(sampler) && !pthread_join(id, NULL));
}

static void forks(void)
{
	int status;

	CHECK(!umrec_open(&sampler, NULL) && !umrec_listen(sampler, take, &taken));
	if (!fork()) {
		use("child", 300);
		CHECK(umrec_poll(sampler, 0, NULL, NULL) == -EINVAL &&
		      umrec_stop(sampler) == -EINVAL);
		umrec_close(sampler);
		CHECK(!umrec_open(&sampler, NULL));
		_exit(0);
	}
	CHECK(wait(&status) > 0 && !status);
	use("parent", 400);
}

static void mistakes(void)
{
	struct rlimit limit, few;
	int free_fd = dup(0);

	CHECK(umrec_alloc(NULL, 1, "x") == -EINVAL && umrec_alloc(&limit, 0, "x") == -EINVAL);
	CHECK(umrec_alloc(&limit, 1, NULL) == -EINVAL &&
	      umrec_alloc(&limit, SIZE_MAX, "x") == -EINVAL);
	CHECK(umrec_open(&sampler, &(struct umrec_options){ 0 }) == -EINVAL && !sampler);
	CHECK(strstr(umrec_error(), "sizeof"));
	CHECK(umrec_poll(NULL, 0, NULL, NULL) == -EINVAL && umrec_counts(NULL, 0) == 0);
	umrec_close(NULL);
	close(free_fd);
	getrlimit(RLIMIT_NOFILE, &limit);
	few = (struct rlimit){ free_fd + 2, limit.rlim_max };
	setrlimit(RLIMIT_NOFILE, &few);
	CHECK(umrec_open(&sampler, NULL) == -EMFILE && strstr(umrec_error(), "ulimit -n"));
	setrlimit(RLIMIT_NOFILE, &limit);
	CHECK(!umrec_open(&sampler, NULL));
	umrec_close(sampler);
	CHECK(dup(0) == free_fd);
	CHECK(!umrec_open(&sampler, NULL));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = { { "threads", threads }, { "reuse", reuse }, { "overflow", overflow },
		      { "stop", stop },	      { "forks", forks }, { "mistakes", mistakes } };
	struct umrec_count counts[8];
	struct umrec_ledger ledger;
	size_t names;

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		if (!strcmp(argv[argc - 1], cases[i].name))
			cases[i].run();
	}
	CHECK(!umrec_stop(sampler) && umrec_poll(sampler, 1000000, take, &taken) >= 0);
	CHECK(!umrec_read_ledger(sampler, &ledger) && ledger.samples == taken);
	printf("{\"counted\": %" PRIu64 ", \"samples\": %" PRIu64 ", \"lost\": %" PRIu64
	       ", \"named\": %" PRIu64 ", \"counts\": [",
	       ledger.counted, ledger.samples, ledger.lost, named);
	names = umrec_counts(counts, 8);
	for (size_t i = 0; i < names; i++)
		printf("%s[\"%s\", %" PRIu64 ", %" PRIu64 "]", i ? ", " : "", counts[i].name,
		       counts[i].objects, counts[i].samples);
	puts("]}");
	umrec_close(sampler);
	return 0;
}
