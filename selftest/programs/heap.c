/* The programs whose blocks of memory are known. */
#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/file.h"
#include "base/units.h"
#include "selftest/programs/programs.h"
#include "selftest/programs/support.h"

#define LINE_BYTES 64
#define LEAST_ARRAY_BYTES (256 * MIB)
#define CHASE_NS NS_PER_S

struct line {
	struct line *next;
	char rest[LINE_BYTES - sizeof(void *)];
};

#define ALLOCATOR(name)                                                                            \
	void *name(size_t bytes);                                                                  \
	KNOWN void *name(size_t bytes)                                                             \
	{                                                                                          \
		void *block = malloc(bytes);                                                       \
                                                                                                   \
		require(block, "malloc");                                                          \
		return block;                                                                      \
	}

ALLOCATOR(known_freed)
ALLOCATOR(known_leaked)
ALLOCATOR(known_temporary)
ALLOCATOR(known_array)

void known_link(struct line *lines, size_t count);
const struct line *known_chase(const struct line *at);

/* It keeps the last block reachable, so that a leak checker is content. */
static void *volatile leaked;

static char *page_within(char *block)
{
	return block + -(uintptr_t)block % page_bytes();
}

static void fault_within(char *block, size_t pages)
{
	madvise(page_within(block), pages * page_bytes(), MADV_NOHUGEPAGE);
	madvise(page_within(block), pages * page_bytes(), MADV_DONTNEED);
	known_write(page_within(block), pages);
}

void program_heap(struct json *truth)
{
	size_t bytes = (FREED_PAGES + 1) * page_bytes();
	char *block;

	/* With a fixed threshold, both blocks are mappings, and the second lies where the first
	 * did. */
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);
	block = known_freed(bytes);
	fault_within(block, FREED_PAGES);
	free(block);
	leaked = known_leaked(bytes);
	fault_within(leaked, LEAKED_PAGES);
	for (int i = 0; i < TEMPORARY_BLOCKS; i++)
		free(known_temporary(100));
	json_count(truth, "block_bytes", bytes);
}

static uint64_t largest_cache_bytes(int cpu)
{
	uint64_t largest = 0;

	for (int index = 0; index < 8; index++) {
		uint64_t kib = file_read_number(
			0, "/sys/devices/system/cpu/cpu%d/cache/index%d/size", cpu, index);

		largest = MAX(largest, kib * KIB);
	}
	return largest;
}

/* Returns a power of two that is four times the largest cache, if half of the memory holds it. */
static size_t choose_array_bytes(uint64_t cache_bytes)
{
	char *meminfo = file_read_text("/proc/meminfo");
	uint64_t available = meminfo ? file_field(meminfo, "MemAvailable", -1) * KIB : UNKNOWN;
	uint64_t limit = cgroup_memory_limit(getpid()), room = MIN(available, limit) / 2;
	size_t bytes = MIB;

	while ((bytes < LEAST_ARRAY_BYTES || bytes < 4 * cache_bytes) && 2 * bytes <= room)
		bytes *= 2;
	free(meminfo);
	return bytes;
}

/* This step visits every line once, because @count is a power of two, and no prefetcher sees it. */
KNOWN void known_link(struct line *lines, size_t count)
{
	for (size_t i = 0; i < count; i++)
		lines[i].next =
			&lines[(i * 6364136223846793005ULL + 1442695040888963407ULL) % count];
}

/* Even without the optimiser, nearly all of its loads are those of the array. */
KNOWN const struct line *known_chase(const struct line *at)
{
#define FOUR_STEPS next->next->next->next
#define SIXTEEN_STEPS FOUR_STEPS->FOUR_STEPS->FOUR_STEPS->FOUR_STEPS
	for (int i = 0; i < 1000; i++)
		at = at->SIXTEEN_STEPS->SIXTEEN_STEPS->SIXTEEN_STEPS->SIXTEEN_STEPS;
	return at;
}

void program_chase(struct json *truth)
{
	int cpu = sched_getcpu();
	uint64_t cache_bytes = largest_cache_bytes(cpu);
	size_t bytes = choose_array_bytes(cache_bytes);
	char *block = known_array(bytes + page_bytes());
	struct line *lines = (struct line *)page_within(block);
	const struct line *at = lines;

	run_on(cpu);
	madvise(lines, bytes, MADV_HUGEPAGE);
	known_link(lines, bytes / LINE_BYTES);
	for (uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + CHASE_NS;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		at = known_chase(at);
	json_address(truth, "start", (uintptr_t)lines);
	json_address(truth, "end", (uintptr_t)lines + bytes);
	json_count(truth, "cache_bytes", cache_bytes);
	free(block);
}
