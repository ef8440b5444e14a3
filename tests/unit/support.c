#include "tests/unit/support.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/file.h"

static uint64_t random_state;

void random_seed(uint64_t seed)
{
	random_state = seed;
}

/* SplitMix64. */
uint64_t random_word(void)
{
	uint64_t z = random_state += 0x9e3779b97f4a7c15ULL;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
	z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
	return z ^ z >> 31;
}

uint64_t random_below(uint64_t limit)
{
	return limit ? random_word() % limit : 0;
}

int scratch_setup(void **state)
{
	*state = mkdtemp(xasprintf("%s/umrec-test-XXXXXX", file_temp_dir()));
	return *state ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
	(void)st;
	(void)type;
	(void)walk;
	return remove(path);
}

int scratch_teardown(void **state)
{
	int rc = nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);

	free(*state);
	return rc;
}

void put_file(const char *root, const char *text, const char *path, ...)
{
	char relative[256], *full;
	va_list args;
	FILE *file;

	va_start(args, path);
	vsnprintf(relative, sizeof(relative), path, args);
	va_end(args);
	full = xasprintf("%s/%s", root, relative);
	for (char *slash = full + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(full, 0700);
	}
	file = fopen(full, "we");
	assert_non_null(file);
	fprintf(file, "%s\n", text);
	assert_int_equal(fclose(file), 0);
	free(full);
}

struct cpumask mask_of(const char *list)
{
	struct cpumask mask;

	assert_true(cpumask_parse(&mask, list));
	return mask;
}

void assert_mask(const struct cpumask *mask, const char *list)
{
	char *text = cpumask_format(mask);

	assert_string_equal(text, list);
	free(text);
}

void put_machine(const char *root, int nodes, int cores, int threads)
{
	char text[32];

	snprintf(text, sizeof(text), "0-%d", nodes * cores * threads - 1);
	put_file(root, text, "devices/system/cpu/online");
	snprintf(text, sizeof(text), "0-%d", nodes - 1);
	put_file(root, text, "devices/system/node/online");
	for (int node = 0; node < nodes; node++) {
		struct buffer list = { 0 };

		for (int i = 0; i < cores * threads; i++) {
			int core = node * cores + i % cores, cpu = core + i / cores * nodes * cores;

			buffer_printf(&list, "%d,", cpu);
			snprintf(text, sizeof(text), "%d", node);
			put_file(root, text,
				 "devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
			snprintf(text, sizeof(text), "%d,%d", core, core + nodes * cores);
			put_file(root, text,
				 "devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
		}
		put_file(root, buffer_string(&list), "devices/system/node/node%d/cpulist", node);
		buffer_free(&list);
	}
}
