/*
 * page_marks flood COUNT: that many brief slices and instants on many tracks, around one long slice
 *                         and one rare instant.
 * page_marks names NAME...: each name as an object, a slice, an argument, a track and a counter.
 */
#include <math.h>
#include <sys/mman.h>

#include "../../client/include/umrec.h"

#define PAGE 4096L
#define PAGES 200
#define TRACKS 100

static void flood(long count)
{
	UMREC_SCOPE("whole");
	char name[32];

	for (long i = 0; i < count; i++) {
		uint64_t now = umrec_now();

		snprintf(name, sizeof(name), "brief %ld", i);
		umrec_begin(name);
		umrec_end();
		umrec_instant(i == count / 2 ? "rare" : "common");
		snprintf(name, sizeof(name), "track %ld", i % TRACKS);
		umrec_track_slice(name, "work", now, now + 100);
	}
	for (int i = 0; i < 15; i++) {
		snprintf(name, sizeof(name), "counter %d", i);
		umrec_counter(name, i);
	}
	umrec_counter("counter 0", NAN);
}

static void use_name(const char *name)
{
	struct umrec_arg arg = umrec_string(name, name);
	char *base = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	uint64_t start = umrec_now();
	UMREC_SCOPE_WITH(name, name, &arg, 1);

	if (base == MAP_FAILED || umrec_alloc(base, PAGES * PAGE, name))
		abort();
	madvise(base, PAGES * PAGE, MADV_NOHUGEPAGE);
	for (long page = 0; page < PAGES; page++)
		((volatile char *)base)[page * PAGE] = 1;
	umrec_track_slice(name, name, start, umrec_now());
	umrec_counter(name, 1);
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "flood")) {
		flood(strtol(argv[2], NULL, 10));
		return 0;
	}
	for (int i = 2; i < argc; i++)
		use_name(argv[i]);
	return 0;
}
