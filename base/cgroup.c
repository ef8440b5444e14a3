#include "base/cgroup.h"

#include "base/file.h"
#include "base/units.h"

/* The first version of cgroups writes "no limit" as a number just below 2^63. */
#define NO_LIMIT (1ULL << 62)

/* Returns the lowest limit in @file, from the cgroup after @mark in @groups up to the root. */
static uint64_t lowest_limit(const char *groups, const char *mark, const char *root,
			     const char *file)
{
	const char *path = groups ? strstr(groups, mark) : NULL;
	uint64_t lowest = UNKNOWN;

	if (!path)
		return lowest;
	path += strlen(mark);
	for (int len = (int)strcspn(path, "\n"); len >= 0; len--) {
		if (!path[len] || path[len] == '\n' || path[len] == '/') {
			uint64_t limit = file_read_number(-1, "%s%.*s/%s", root, len, path, file);

			lowest = MIN(lowest, limit);
		}
	}
	return lowest;
}

uint64_t cgroup_memory_limit(int pid)
{
	char *groups = file_read_text("/proc/%d/cgroup", pid);
	uint64_t v1 =
		lowest_limit(groups, ":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes");
	uint64_t max = lowest_limit(groups, "0::", "/sys/fs/cgroup", "memory.max");
	uint64_t high = lowest_limit(groups, "0::", "/sys/fs/cgroup", "memory.high");
	uint64_t lowest = MIN(v1, MIN(max, high));

	free(groups);
	return lowest < NO_LIMIT ? lowest : UNKNOWN;
}
