#include "record/clients/sources/allowance.h"

#include <linux/capability.h>

#include "base/file.h"
#include "base/units.h"
#include "ringbuf/client_ring.h"
#include "ringbuf/process.h"

#define BYTES_PER_READER (32 * MIB)

/* The rings get at most these shares of the cgroup's memory, and of a process's limits. */
#define CGROUP_SHARE 16
#define LIMIT_SHARE 64

/* Returns the lowest limit in @file, from the cgroup after @mark in @groups up to the root. */
static uint64_t lowest_limit(const char *groups, const char *mark, const char *root,
			     const char *file)
{
	const char *path = groups ? strstr(groups, mark) : NULL;
	uint64_t lowest = UINT64_MAX;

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

/* The recorder supplies the memory, so its own cgroup pays. The command is usually in it too. */
uint64_t allowance_of_recording(unsigned int readers)
{
	char *groups = file_read_text("/proc/self/cgroup");
	uint64_t v1 =
		lowest_limit(groups, ":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes");
	uint64_t v2 = lowest_limit(groups, "0::", "/sys/fs/cgroup", "memory.max");

	free(groups);
	return MIN(MIN(v1, v2) / CGROUP_SHARE, readers * BYTES_PER_READER);
}

/* Any thread can have a filter of its own. One that has just ended has no status. */
static bool has_new_filter(uint32_t pid, uint64_t known, uint32_t *threads)
{
	struct names all = file_list("/proc/%u/task", pid);
	int64_t most = -1;

	array_for_each (tid, &all) {
		char *path = xasprintf("/proc/%u/task/%s/status", pid, *tid);
		int64_t filters = process_seccomp_filters(path);

		most = MAX(most, filters);
		free(path);
	}
	*threads = all.len;
	names_free(&all);
	return (uint64_t)most > known;
}

/* Returns the number that follows @key, or UINT64_MAX for "unlimited". */
static uint64_t number_after(const char *text, const char *key, int base)
{
	const char *at = text ? strstr(text, key) : NULL;
	char *end = NULL;
	uint64_t number = at ? strtoull(at + strlen(key), &end, base) : 0;

	return at && end == at + strlen(key) ? UINT64_MAX : number;
}

uint32_t allowance_of_process(uint32_t pid, uint64_t seccomp_filters, uint32_t *threads)
{
	char *limits = file_read_text("/proc/%u/limits", pid);
	char *status = file_read_text("/proc/%u/status", pid);
	uint64_t space = number_after(limits, "Max address space", 10);
	uint64_t lockable = number_after(limits, "Max locked memory", 10);
	bool locks_freely = number_after(status, "\nCapEff:", 16) >> CAP_IPC_LOCK & 1;
	uint32_t blocks = CLIENT_MAX_BLOCKS;

	/* mlockall() counts every mapping. A process that is already too large cannot call it. */
	if (!locks_freely && (number_after(status, "\nVmLck:", 10) ||
			      number_after(status, "\nVmSize:", 10) * KIB <= lockable))
		space = MIN(space, lockable);
	while (blocks > CLIENT_FIRST_BLOCKS && client_ring_bytes(blocks) > space / LIMIT_SHARE)
		blocks = (blocks + 2) / 4 - 2;
	free(limits);
	free(status);
	return has_new_filter(pid, seccomp_filters, threads) ? 0 : blocks;
}
