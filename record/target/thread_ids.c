#include "record/target/thread_ids.h"

#include "base/file.h"
#include "base/units.h"

#define MAX_KNOWN 65536
#define GONE UINT64_MAX

/* Ids that do not exist must not keep the reader in /proc. */
#define SEARCH_PAUSE_NS (200 * 1000ULL)

/* It is the last of the ids on the NSpid line. */
uint32_t thread_inner_id(uint32_t tid)
{
	char *status = file_read_text("/proc/%u/status", tid);
	char *at = status ? strstr(status, "\nNSpid:") : NULL;

	for (at = at ? at + strlen("\nNSpid:") : NULL; at && *at == '\t';)
		tid = strtoul(at, &at, 10);
	free(status);
	return tid;
}

static void list_threads(struct thread_ids *ids)
{
	struct names threads = file_list("/proc/%u/task", ids->pid);

	array_for_each (name, &threads) {
		uint32_t tid = strtoul(*name, NULL, 10);

		map_put(&ids->known, thread_inner_id(tid), tid);
	}
	names_free(&threads);
}

uint32_t thread_ids_search(struct thread_ids *ids, uint32_t inner_tid)
{
	uint64_t found = map_get(&ids->known, inner_tid);

	if (!found && clock_ns(CLOCK_MONOTONIC) - ids->searched_at > SEARCH_PAUSE_NS) {
		if (ids->known.len > MAX_KNOWN)
			map_free(&ids->known);
		list_threads(ids);
		ids->searched_at = clock_ns(CLOCK_MONOTONIC);
		found = map_get(&ids->known, inner_tid);
		map_put(&ids->known, inner_tid, found ? found : GONE);
	}
	return found == GONE ? 0 : found;
}
