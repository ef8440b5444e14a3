/*
 * A pool allocator that asks libumrec which of its objects take the most page faults.
 *
 *   cc pool.c $(pkg-config --cflags --libs umrec) -o pool && ./pool
 *
 * `./pool memory` samples loads and stores instead, where the CPU can. Under `umrec record`, the
 * same names appear in `umrec report --sort object`.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <umrec.h>
#include <unistd.h>

#define POOL_PAGES 4096
#define SHOWN 5

struct pool {
	char *memory;
	size_t page, used;
};

static char *pool_take(struct pool *pool, size_t pages, const char *name)
{
	char *block = pool->memory + pool->used;

	pool->used += pages * pool->page;
	umrec_alloc(block, pages * pool->page, name);
	return block;
}

/* Frees the latest block. Its pages go back to the kernel, so their next owner faults again. */
static void pool_pop(struct pool *pool, char *block)
{
	umrec_free(block);
	madvise(block, (size_t)(pool->memory + pool->used - block), MADV_DONTNEED);
	pool->used = (size_t)(block - pool->memory);
}

static void work(struct pool *pool)
{
	char *table = pool_take(pool, 1000, "hash table");
	char *log = pool_take(pool, 2000, "log");

	memset(table, 1, 1000 * pool->page);
	memset(log, 1, 10 * pool->page);
	for (int request = 0; request < 50; request++) {
		UMREC_SCOPE("request");
		char *buffer = pool_take(pool, 64, "request buffer");

		memset(buffer, 1, 64 * pool->page);
		pool_pop(pool, buffer);
	}
}

static void print_hottest(struct umrec_sampler *sampler)
{
	struct umrec_count counts[SHOWN];
	size_t names = umrec_counts(counts, SHOWN);
	struct umrec_ledger ledger;

	printf("samples  objects      bytes  name\n");
	for (size_t i = 0; i < names && i < SHOWN; i++)
		printf("%7" PRIu64 " %8" PRIu64 " %10" PRIu64 "  %s\n", counts[i].samples,
		       counts[i].objects, counts[i].bytes, counts[i].name);
	if (!umrec_read_ledger(sampler, &ledger))
		printf("%" PRIu64 " counted, %" PRIu64 " samples, %" PRIu64 " lost\n",
		       ledger.counted, ledger.samples, ledger.lost);
}

int main(int argc, char **argv)
{
	struct umrec_options options = { .size = sizeof(options) };
	struct pool pool = { .page = (size_t)sysconf(_SC_PAGESIZE) };
	struct umrec_sampler *sampler;

	pool.memory = mmap(NULL, POOL_PAGES * pool.page, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pool.memory == MAP_FAILED) {
		perror("pool");
		return 1;
	}
	madvise(pool.memory, POOL_PAGES * pool.page, MADV_NOHUGEPAGE);
	if (argc > 1 && !strcmp(argv[1], "memory"))
		options.source = UMREC_MEMORY;
	if (umrec_open(&sampler, &options)) {
		fprintf(stderr, "pool: %s\n", umrec_error());
		return 1;
	}
	umrec_listen(sampler, NULL, NULL);
	work(&pool);
	umrec_stop(sampler);
	print_hottest(sampler);
	umrec_close(sampler);
	return 0;
}
