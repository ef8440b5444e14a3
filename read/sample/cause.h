/* Why a page fault happened, and what the kernel did for it. docs/causes.md has the rules. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum cause {
	CAUSE_NONE, /* the item is no fault, or causes were not asked for */
	CAUSE_NOT_KNOWN,
	CAUSE_FIRST_TOUCH,
	CAUSE_REFAULT,
	CAUSE_COPY_ON_WRITE,
	CAUSE_ZERO_PAGE_WRITE,
	CAUSE_PAGE_CACHE,
	CAUSE_DIRTY_TRACKING,
	CAUSE_DISK_READ,
	CAUSE_SWAP,
	CAUSE_NUMA_HINT,
	CAUSE_PROTECTION,
	CAUSES,
};

enum fault_access {
	FAULT_ACCESS_UNKNOWN,
	FAULT_READ,
	FAULT_WRITE,
	FAULT_EXECUTE,
	FAULT_ACCESSES,
};

/* What one fault moved, and where its time went. */
enum fault_amount {
	AMOUNT_NEW_BYTES, /* allocated and cleared */
	AMOUNT_COPIED_BYTES,
	AMOUNT_READ_BYTES,   /* from a file, with the pages that the kernel read around it */
	AMOUNT_MAPPED_BYTES, /* of a file or of shared memory */
	AMOUNT_IO_NS,
	AMOUNT_RECLAIM_NS,
	AMOUNT_COMPACTION_NS,
	AMOUNTS,
};

/* The first of the causes and of the accesses has the name NULL. */
extern const char *const cause_names[CAUSES], *const fault_access_names[FAULT_ACCESSES];
extern const char *const fault_amount_names[AMOUNTS]; /* as in JSON */

/* What the kernel's tracepoints reported during one fault. All are 0 unless @known is set. */
struct fault_work {
	bool known;
	uint64_t read_bytes, reclaim_ns, compaction_ns;
};

/* A fork that made a process's pages shared. */
struct fork_point {
	uint64_t time;
	uint32_t parent_pid, child_pid;
};

struct explanation {
	enum cause cause;
	enum fault_access access;
	bool is_repeat;	      /* the process is known to have had the page before, and lost it */
	bool is_first_repeat; /* and this is the first time that it found the page gone */
	bool opens_region;    /* it is the process's first fault in that aligned 2 MiB */
	uint64_t amounts[AMOUNTS]; /* any of them may be UNKNOWN */
	struct fork_point fork;	   /* of a copy-on-write; zeros for a private page of a file */
};
