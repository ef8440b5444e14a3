/*
 * A CUDA program for the double: it does what the lines of a file, or of its input, say. Times are
 * nanoseconds after the last "epoch". An address is a number, or @OFFSET into the last "map".
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/cuda/puppet.h"

#define BLOCK_BYTES (2UL << 20)
#define CPU UINT32_MAX

uint64_t epoch;
static uint64_t um_epoch;
static char *mapped;
static bool only_reads;
static _Atomic useconds_t flush_pause_us;
static char *rest;

char *word(void)
{
	return rest ? strsep(&rest, " \t") : "";
}

uint64_t number(void)
{
	const char *text = word();

	return *text == '@' ? (uintptr_t)mapped + strtoull(text + 1, NULL, 0)
			    : strtoull(text, NULL, 0);
}

/* CUPTI keeps its strings for as long as the process lasts. */
const char *name(void)
{
	return strdup(rest ? rest : "");
}

static void put_memory(uint32_t correlation, bool frees, uint64_t address, uint64_t bytes,
		       const char *variable)
{
	double_put(
		&(CUpti_ActivityMemory4){
			.kind = CUPTI_ACTIVITY_KIND_MEMORY2,
			.memoryOperationType =
				frees ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE
				      : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
			.memoryKind = variable ? CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC
					       : CUPTI_ACTIVITY_MEMORY_KIND_MANAGED,
			.correlationId = correlation,
			.address = address,
			.bytes = bytes,
			.timestamp = double_now(false),
			.name = variable },
		sizeof(CUpti_ActivityMemory4));
}

#define ALLOCATOR(function)                                                                        \
	static __attribute__((noinline)) void function(void)                                       \
	{                                                                                          \
		CUdeviceptr address = number();                                                    \
		cuMemAllocManaged_params p = { &address, number() };                               \
		put_memory(double_call(DRIVER(cuMemAllocManaged), &p), false, address, p.bytesize, \
			   NULL);                                                                  \
	}

ALLOCATOR(make_grid)
ALLOCATOR(make_table)

static void variable(void)
{
	uint64_t address = number(), bytes = number();

	put_memory(0, false, address, bytes, name());
}

static void release(void)
{
	cuMemFree_v2_params p = { number() };

	put_memory(double_call(DRIVER(cuMemFree_v2), &p), true, p.dptr, 0, NULL);
}

/* ADDRESS BYTES DEVICE ADVICE */
static void advise(void)
{
	uint64_t address = number(), bytes = number(), device = number(), advice = number();
	CUmemLocation where = { device == CPU ? CU_MEM_LOCATION_TYPE_HOST
					      : CU_MEM_LOCATION_TYPE_DEVICE,
				(int)device };

	if (advice)
		double_call(DRIVER(cuMemAdvise_v2),
			    &(cuMemAdvise_v2_params){ address, bytes, advice, where });
	else
		double_call(DRIVER(cuMemPrefetchAsync),
			    &(cuMemPrefetchAsync_params){ address, bytes, (int)device });
}

/* KIND START DURATION ADDRESS VALUE FLAGS FROM TO */
static void unified(void)
{
	CUpti_ActivityUnifiedMemoryCounter3 r = { CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
						  number() };

	r.start = um_epoch + number();
	r.end = r.start + number();
	r.address = number();
	r.value = number();
	r.flags = number();
	r.srcId = number();
	r.dstId = number();
	r.processId = getpid();
	double_put(&r, sizeof(r));
}

/* FLAGS ID NAME, now */
static void nvtx(void)
{
	CUpti_ActivityMarker2 r = { CUPTI_ACTIVITY_KIND_MARKER, number(), double_now(false) };

	r.id = number();
	r.objectKind = CUPTI_ACTIVITY_OBJECT_THREAD;
	r.objectId.pt.processId = getpid();
	r.objectId.pt.threadId = gettid();
	r.name = r.flags & CUPTI_ACTIVITY_FLAG_MARKER_END ? NULL : name();
	double_put(&r, sizeof(r));
}

/*
 * ADDRESS BYTES_MIGRATED: a real fault, with the records that the driver would make of it. The
 * driver's stamp is within the fault, so one that was interrupted is taken again.
 */
static __attribute__((noinline)) void touch_on_cpu(void)
{
	volatile char *address = (char *)number();
	uint64_t migrated = number(), before;
	CUpti_ActivityUnifiedMemoryCounter3 r = {
		.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
		.counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT,
		.value = (uintptr_t)touch_on_cpu + 1,
		.address = (uintptr_t)address,
		.flags = only_reads ? CUPTI_ACTIVITY_UNIFIED_MEMORY_ACCESS_TYPE_READ
				    : CUPTI_ACTIVITY_UNIFIED_MEMORY_ACCESS_TYPE_WRITE,
	};

	for (int tries = 0; tries < 1000; tries++) {
		madvise((void *)address, only_reads ? 65536 : 4096, MADV_DONTNEED);
		usleep(100);
		before = double_now(true);
		if (only_reads)
			(void)*address;
		else
			*address = 1;
		r.start = double_now(true);
		if (r.start - before < 20000)
			break;
	}
	double_put(&r, sizeof(r));
	r.counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;
	r.dstId = CPU;
	for (int part = 0; migrated; part++) {
		r.value = part ? migrated : 4096;
		r.flags = CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_COHERENCE + part;
		r.end = r.start + 1000;
		double_put(&r, sizeof(r));
		r.address += r.value;
		migrated -= r.value;
	}
}

static void map(void)
{
	size_t bytes = number();

	mapped = mmap(NULL, bytes + BLOCK_BYTES, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(mapped, bytes + BLOCK_BYTES, MADV_NOHUGEPAGE);
	mapped += -(uintptr_t)mapped % BLOCK_BYTES;
}

static void set_epoch(void)
{
	epoch = double_now(false);
	um_epoch = double_settings.um_in_real_time ? double_now(true) : epoch;
}

static void *flood_from_thread(void *count)
{
	CUpti_ActivityUnifiedMemoryCounter3 r = {
		.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
		.counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
		.value = 4096,
		.flags = CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_USER,
	};

	for (uintptr_t i = 0; i < (uintptr_t)count; i++) {
		r.start = r.end = double_now(true);
		r.address = i * 4096;
		double_put(&r, sizeof(r));
	}
	return NULL;
}

/* RECORDS, from each of eight threads */
static void flood(void)
{
	void *count = (void *)number();
	pthread_t threads[8];

	for (int i = 0; i < 8; i++)
		pthread_create(&threads[i], NULL, flood_from_thread, count);
	for (int i = 0; i < 8; i++)
		pthread_join(threads[i], NULL);
}

static void fork_and_exit(void)
{
	int status = 0;

	if (!fork())
		exit(0);
	if (wait(&status) < 0 || status)
		exit(1);
}

static void configure(void)
{
	const char *setting = word();

	if (!strcmp(setting, "version")) {
		double_settings.version = number();
	} else if (!strcmp(setting, "um_from")) {
		double_settings.um_from = number();
	} else if (!strcmp(setting, "early_refusal")) {
		double_settings.early_refusal = number();
	} else if (!strcmp(setting, "drift_ppm")) {
		double_settings.drift_ppm = (int64_t)number();
	} else if (!strcmp(setting, "batches")) {
		double_settings.batches = true;
	} else if (!strcmp(setting, "um_kinds")) {
		double_settings.um_kinds = number();
	} else if (!strcmp(setting, "um_in_real_time")) {
		double_settings.um_in_real_time = true;
	} else if (!strcmp(setting, "one_device")) {
		double_settings.one_device = true;
	} else if (!strcmp(setting, "holds_buffers")) {
		double_settings.holds_buffers = true;
	} else if (!strcmp(setting, "subscribe_inits")) {
		double_settings.subscribe_inits = true;
	} else {
		snprintf(double_settings.refused, sizeof(double_settings.refused), "%s", setting);
		double_settings.refusal = number();
	}
}

static void drop(void)
{
	double_drop(number());
}

static void fatal(void)
{
	double_fail(number());
}

static void nap(void)
{
	usleep(number() / 1000);
}

static void die(void)
{
	raise(SIGKILL);
}

static void quit(void)
{
	_exit(0);
}

/* The new program reads on where this one stopped. */
static void start_over(void)
{
	execl("/proc/self/exe", "puppet", NULL);
	exit(1);
}

static void say(void)
{
	puts(rest ? rest : "");
	fflush(stdout);
}

static void start_nvtx(void)
{
	printf("nvtx %d\n", double_init_nvtx());
	fflush(stdout);
}

static void fork_and_use_cuda(void)
{
	int status = 0;

	if (!fork()) {
		double_init();
		double_make_context();
		exit(0);
	}
	if (wait(&status) < 0 || status)
		exit(1);
}

/* ADDRESS BYTES */
static void fail_to_allocate(void)
{
	CUdeviceptr address = number();

	double_call_with(DRIVER(cuMemAllocManaged),
			 &(cuMemAllocManaged_params){ &address, number() },
			 CUDA_ERROR_OUT_OF_MEMORY);
}

/* ADDRESS BYTES: three ranges in a row; two go to GPU 1, and the last to the host. */
static void prefetch_batch(void)
{
#if CUDA_VERSION >= 13000
	uint64_t address = number(), bytes = number();

	double_call(DRIVER(cuMemPrefetchBatchAsync),
		    &(cuMemPrefetchBatchAsync_params){
			    (CUdeviceptr[]){ address, address + bytes, address + 2 * bytes },
			    (size_t[]){ bytes, bytes, bytes }, 3,
			    (CUmemLocation[]){ { CU_MEM_LOCATION_TYPE_DEVICE, 1 },
					       { CU_MEM_LOCATION_TYPE_HOST } },
			    (size_t[]){ 0, 2 }, 2 });
#else
	puts("no batches");
#endif
}

/* ADDRESS BYTES PREFETCHES: with the last, the range then goes to GPU 1. */
static void discard(void)
{
#if CUDA_VERSION >= 13000
	CUdeviceptr address = number();
	size_t bytes = number();

	if (number())
		double_call(DRIVER(cuMemDiscardAndPrefetchBatchAsync),
			    &(cuMemDiscardAndPrefetchBatchAsync_params){
				    &address, &bytes, 1,
				    &(CUmemLocation){ CU_MEM_LOCATION_TYPE_DEVICE, 1 },
				    &(size_t){ 0 }, 1 });
	else
		double_call(DRIVER(cuMemDiscardBatchAsync),
			    &(cuMemDiscardBatchAsync_params){ &address, &bytes, 1 });
#else
	puts("no batches");
#endif
}

/* DURATION, of this thread's CPU time */
static __attribute__((noinline)) void spin(void)
{
	for (clock_t end = clock() + (clock_t)(number() / 1000); clock() < end;) {
		for (volatile int i = 0; i < 100000; i++)
			continue;
	}
}

/* START DURATION DEVICE STREAM BYTES */
static void copy_to_peer(void)
{
	CUpti_ActivityMemcpyPtoP4 r = { CUPTI_ACTIVITY_KIND_MEMCPY2,
					CUPTI_ACTIVITY_MEMCPY_KIND_PTOP };

	r.start = epoch + number();
	r.end = r.start + number();
	r.deviceId = number();
	r.streamId = number();
	r.bytes = number();
	double_put(&r, sizeof(r));
}

/* START END, as they are */
static void stamp_kernel(void)
{
	kernel_record r = { .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = "stamped" };

	r.start = number();
	r.end = number();
	double_put(&r, sizeof(r));
}

/* As when the program has used CUPTI itself. It crashes if the buffer is taken from it. */
static void return_own_buffer(void)
{
	volatile char *buffer =
		mmap(NULL, BLOCK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	double_return((void *)buffer, BLOCK_BYTES);
	*buffer = 1;
}

/* BYTES: like "map", but a read maps its neighbours too, as the driver's faults do. */
static void map_file(void)
{
	size_t bytes = strtoull(rest, NULL, 0);
	int fd = memfd_create("managed", 0);
	char *zeros = calloc(1, bytes);

	map();
	if (write(fd, zeros, bytes) != (ssize_t)bytes ||
	    mmap(mapped, bytes, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
		exit(1);
	free(zeros);
	only_reads = true;
}

/* The injection library's calls come here, as the program's symbols are searched first. */
int usleep(useconds_t useconds)
{
	if (double_flushed_here())
		flush_pause_us = useconds;
	return nanosleep(&(struct timespec){ useconds / 1000000, useconds % 1000000 * 1000 }, NULL);
}

/* Waits for a periodic flush to end, and prints how long its thread then asks to sleep. */
static void print_flush_pause(void)
{
	while (!flush_pause_us)
		usleep(1000);
	printf("%u\n", flush_pause_us);
	fflush(stdout);
}

static void *obey(void *line);

static void on_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, obey, rest);
	pthread_join(thread, NULL);
}

static const struct {
	const char *name;
	void (*run)(void);
} verbs[] = {
	{ "set", configure },
	{ "init", double_init },
	{ "context", double_make_context },
	{ "epoch", set_epoch },
	{ "map", map },
	{ "grid", make_grid },
	{ "table", make_table },
	{ "variable", variable },
	{ "free", release },
	{ "advise", advise },
	{ "um", unified },
	{ "kernel", kernel },
	{ "copy", copy },
	{ "nvtx", nvtx },
	{ "touch", touch_on_cpu },
	{ "flood", flood },
	{ "fork", fork_and_exit },
	{ "drop", drop },
	{ "fatal", fatal },
	{ "sleep", nap },
	{ "die", die },
	{ "thread", on_thread },
	{ "quit", quit },
	{ "exec", start_over },
	{ "say", say },
	{ "nvtx_init", start_nvtx },
	{ "fork_init", fork_and_use_cuda },
	{ "no_room", fail_to_allocate },
	{ "batch", prefetch_batch },
	{ "peer", copy_to_peer },
	{ "stamped", stamp_kernel },
	{ "own_buffer", return_own_buffer },
	{ "map_file", map_file },
	{ "flush_pause", print_flush_pause },
	{ "call", call },
	{ "train_step", train_step },
	{ "graph", graph },
	{ "memset", fill },
	{ "sync", synchronise },
	{ "memory", memory },
	{ "range", range },
	{ "launches", launch_many },
	{ "discard", discard },
	{ "spin", spin },
	{ "profiler", double_start_other_profiler },
	{ "finalize", double_finalize },
};

static void *obey(void *line)
{
	const char *verb;

	rest = line;
	verb = word();
	for (size_t i = 0; i < sizeof(verbs) / sizeof(*verbs); i++) {
		if (!strcmp(verb, verbs[i].name)) {
			verbs[i].run();
			return NULL;
		}
	}
	fprintf(stderr, "unknown verb '%s'\n", verb);
	exit(2);
}

int main(int argc, char **argv)
{
	char line[16384];

	if (argc > 1 && !freopen(argv[1], "r", stdin))
		return 2;
	if (argc == 1)
		setvbuf(stdin, NULL, _IONBF, 0);
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		obey(line);
	}
	puts("done");
	return 0;
}
