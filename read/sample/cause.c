#include "read/sample/cause.h"

const char *const cause_names[CAUSES] = {
	[CAUSE_NOT_KNOWN] = "unknown",
	[CAUSE_FIRST_TOUCH] = "first touch",
	[CAUSE_REFAULT] = "refault",
	[CAUSE_COPY_ON_WRITE] = "copy-on-write",
	[CAUSE_ZERO_PAGE_WRITE] = "zero-page write",
	[CAUSE_PAGE_CACHE] = "page cache",
	[CAUSE_DIRTY_TRACKING] = "dirty tracking",
	[CAUSE_DISK_READ] = "disk read",
	[CAUSE_SWAP] = "swap",
	[CAUSE_NUMA_HINT] = "numa hint",
	[CAUSE_PROTECTION] = "protection",
};

const char *const fault_access_names[FAULT_ACCESSES] = {
	[FAULT_READ] = "read",
	[FAULT_WRITE] = "write",
	[FAULT_EXECUTE] = "execute",
};

const char *const fault_amount_names[AMOUNTS] = {
	[AMOUNT_NEW_BYTES] = "new_bytes",
	[AMOUNT_COPIED_BYTES] = "copied_bytes",
	[AMOUNT_READ_BYTES] = "read_bytes",
	[AMOUNT_MAPPED_BYTES] = "mapped_bytes",
	[AMOUNT_IO_NS] = "io_ns",
	[AMOUNT_RECLAIM_NS] = "reclaim_ns",
	[AMOUNT_COMPACTION_NS] = "compaction_ns",
};
