#include "events/fault_work.h"

#include <string.h>

const struct work_tracepoint_name work_tracepoints[WORK_TRACEPOINTS] = {
	[WORK_PAGE_READ] = { "filemap", "mm_filemap_add_to_page_cache" },
	[WORK_RECLAIM_BEGIN] = { "vmscan", "mm_vmscan_direct_reclaim_begin" },
	[WORK_RECLAIM_END] = { "vmscan", "mm_vmscan_direct_reclaim_end" },
	[WORK_CGROUP_RECLAIM_BEGIN] = { "vmscan", "mm_vmscan_memcg_reclaim_begin" },
	[WORK_CGROUP_RECLAIM_END] = { "vmscan", "mm_vmscan_memcg_reclaim_end" },
	[WORK_COMPACTION_BEGIN] = { "compaction", "mm_compaction_begin" },
	[WORK_COMPACTION_END] = { "compaction", "mm_compaction_end" },
};

enum work_tracepoint work_tracepoint_of(const char *event_name)
{
	const char *colon = strchr(event_name, ':');

	for (int i = WORK_NONE + 1; colon && i < WORK_TRACEPOINTS; i++) {
		if (!strcmp(colon + 1, work_tracepoints[i].name))
			return i;
	}
	return WORK_NONE;
}
