/*
 * Managed arrays of one block each, which the CPU walks in order. The CPU's faults are real ones.
 * A kernel's faults come in batches, so their records name few of the pages.
 */
#include <signal.h>
#include <sys/mman.h>

#include "tests/cuda/gpu/gpu.h"

#define BLOCK_BYTES (2UL << 20)
#define LEAST_BYTES (64UL << 10)
#define BATCH_BYTES (512UL << 10)
#define BATCH_NS 40000
#define CPU UINT32_MAX
#define KIND(name) CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_##name
#define CAUSE(name) CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_##name

static struct array {
	uint64_t start;
	enum {
		NOWHERE,
		ON_CPU,
		ON_GPU
	} home;
} arrays[4];

static struct array *array_at(uint64_t address)
{
	for (struct array *a = arrays; a < arrays + sizeof(arrays) / sizeof(*arrays); a++) {
		if (a->start == address / BLOCK_BYTES * BLOCK_BYTES)
			return a;
	}
	return NULL;
}

static void put(CUpti_ActivityUnifiedMemoryCounter3 r)
{
	r.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;
	double_put(&r, sizeof(r));
}

static void migrate(uint64_t address, uint64_t bytes, uint64_t time, bool to_gpu)
{
	CUpti_ActivityUnifiedMemoryCounter3 r = {
		.counterKind = to_gpu ? KIND(BYTES_TRANSFER_HTOD) : KIND(BYTES_TRANSFER_DTOH),
		.value = 4096,
		time,
		time + 1000,
		address,
		to_gpu ? CPU : 0,
		to_gpu ? 0 : CPU,
		.flags = CAUSE(COHERENCE),
	};

	put(r);
	r.address += 4096;
	r.value = bytes - 4096;
	r.flags = CAUSE(PREFETCH);
	if (!quirk("no_prefetch_records"))
		put(r);
}

static void serve_cpu_fault(int number, siginfo_t *info, void *context)
{
	uint64_t page = (uintptr_t)info->si_addr / 4096 * 4096, offset = page % BLOCK_BYTES;
	uint64_t bytes = offset > LEAST_BYTES ? offset : LEAST_BYTES, time;
	struct array *a = array_at(page);

	(void)number, (void)context;
	demand(a, "the program crashed");
	mprotect((void *)page, bytes, PROT_READ | PROT_WRITE);
	(void)*(volatile char *)page;
	time = double_now(true);
	put((CUpti_ActivityUnifiedMemoryCounter3){
		.counterKind = KIND(CPU_PAGE_FAULT_COUNT),
		.start = time,
		.address = page,
		.flags = CUPTI_ACTIVITY_UNIFIED_MEMORY_ACCESS_TYPE_WRITE });
	if (a->home == ON_GPU)
		migrate(page, bytes, time, false);
	if (offset + bytes == BLOCK_BYTES)
		a->home = ON_CPU;
}

void *managed_map(size_t bytes)
{
	char *memory = mmap(NULL, 2 * BLOCK_BYTES, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct array *a = array_at(0);

	demand(a && bytes == BLOCK_BYTES && memory != MAP_FAILED, "no such array can be simulated");
	sigaction(SIGSEGV,
		  &(struct sigaction){ .sa_sigaction = serve_cpu_fault, .sa_flags = SA_SIGINFO },
		  NULL);
	memory += -(uintptr_t)memory % BLOCK_BYTES;
	a->start = (uintptr_t)memory;
	return memory;
}

void managed_begin_kernel(uint64_t address, uint64_t start)
{
	struct array *a = array_at(address);

	if (!a)
		return;
	for (uint64_t at = a->start; at < a->start + BLOCK_BYTES;
	     at += BATCH_BYTES, start += BATCH_NS) {
		put((CUpti_ActivityUnifiedMemoryCounter3){
			.counterKind = KIND(GPU_PAGE_FAULT),
			.value = BATCH_BYTES / 4096,
			start,
			start + BATCH_NS - 1000,
			at,
			.flags = CUPTI_ACTIVITY_UNIFIED_MEMORY_ACCESS_TYPE_READ });
		if (a->home == ON_CPU)
			migrate(at, BATCH_BYTES, start + 5000, true);
	}
	a->home = ON_GPU;
	mprotect((void *)a->start, BLOCK_BYTES, PROT_READ | PROT_WRITE);
}

void managed_end_kernel(uint64_t address)
{
	struct array *a = array_at(address);

	if (!a)
		return;
	madvise((void *)a->start, BLOCK_BYTES, MADV_DONTNEED);
	mprotect((void *)a->start, BLOCK_BYTES, PROT_NONE);
}
