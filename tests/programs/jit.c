/*
 * A JIT of one instruction. It prints its pid.
 *   jit map FILE   takes FILE as its perf map, and faults once in each of 256 slots of 16 bytes
 *   jit dump       writes a jitdump, and runs "first", "second" in its place, and "second" moved
 */
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "touch.h"

#define CODE ((char *)0x40000000)
#define SLOT 16L

static void run(long slot, long faults)
{
	char *pages = counted_pages(faults);

	for (long i = 0; i < faults; i++)
		((void (*)(char *))(CODE + slot * SLOT))(pages + i * PAGE);
}

static void copy_map(const char *from)
{
	char path[64];
	FILE *in = fopen(from, "r"), *out;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	out = fopen(path, "w");
	for (int c; (c = getc(in)) != EOF;)
		putc(c, out);
	fclose(in);
	fclose(out);
}

static void put_record(FILE *dump, uint32_t type, const uint64_t *words, size_t count,
		       const char *name)
{
	size_t name_bytes = name ? strlen(name) + 1 : 0;
	uint32_t head[] = { type, 24 + 8 * count + name_bytes };
	struct timespec now;
	uint64_t time;

	clock_gettime(CLOCK_MONOTONIC, &now);
	time = now.tv_sec * 1000000000ULL + now.tv_nsec;
	fwrite(head, 1, sizeof(head), dump);
	fwrite(&time, 8, 1, dump);
	fwrite((uint32_t[]){ getpid(), getpid() }, 4, 2, dump);
	fwrite(words, 8, count, dump);
	fwrite(name ? name : "", 1, name_bytes, dump);
}

/* The recording has another clock than the dump, so the phases keep a little apart. */
static void load_and_run(FILE *dump, uint32_t type, const uint64_t *words, const char *name,
			 long slot, long faults)
{
	usleep(2000);
	put_record(dump, type, words, name ? 4 : 5, name);
	usleep(2000);
	run(slot, faults);
}

static void write_dump(void)
{
	uint64_t at = (uintptr_t)CODE, moved = at + SLOT;
	char path[64];
	FILE *dump;

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	dump = fopen(path, "w+");
	fwrite((uint32_t[10]){ 0x4a695444, 1, 40, 62, 0, getpid() }, 4, 10, dump);
	if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		abort();
	load_and_run(dump, 0, (uint64_t[]){ at, at, SLOT, 1 }, "first", 0, 30);
	put_record(dump, 2, (uint64_t[]){ 0 }, 1, NULL); /* of a kind that has no name */
	load_and_run(dump, 0, (uint64_t[]){ at, at, SLOT, 2 }, "second", 0, 20);
	load_and_run(dump, 1, (uint64_t[]){ moved, at, moved, SLOT, 2 }, NULL, 1, 5);
	put_record(dump, 0, (uint64_t[]){ at, at, SLOT, 3 }, 4, "never run");
	fclose(dump);
}

int main(int argc, char **argv)
{
	if (mmap(CODE, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != CODE)
		return 1;
	for (long slot = 0; slot < PAGE / SLOT; slot++)
		memcpy(CODE + slot * SLOT, "\xc6\x07\x01\xc3", 5); /* movb $1, (%rdi); ret */
	printf("%d\n", getpid());
	if (!strcmp(argv[1], "dump")) {
		write_dump();
		return 0;
	}
	if (argc > 2)
		copy_map(argv[2]);
	for (long slot = 0; slot < PAGE / SLOT; slot++)
		run(slot, 1);
	return 0;
}
