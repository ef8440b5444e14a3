#include "record/clients/sources/allowance.h"

#include <linux/capability.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/file.h"
#include "base/units.h"
#include "ringbuf/client_ring.h"
#include "ringbuf/process.h"

#define BYTES_PER_READER (32 * MIB)

/* The rings get at most these shares of the cgroup's memory, and of a process's limits. */
#define CGROUP_SHARE 16
#define LIMIT_SHARE 64

/* The recorder supplies the memory, so its own cgroup pays. The command is usually in it too. */
uint64_t allowance_of_recording(unsigned int readers)
{
	uint64_t limit = cgroup_memory_limit(getpid());

	return MIN(limit / CGROUP_SHARE, readers * BYTES_PER_READER);
}

/* Any thread can have a filter of its own. One that has just ended has no status. */
bool allowance_has_new_filter(uint32_t pid, uint64_t known, uint32_t *threads)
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
	return allowance_has_new_filter(pid, seccomp_filters, threads) ? 0 : blocks;
}
