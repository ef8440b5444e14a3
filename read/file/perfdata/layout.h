/* The layout of perf.data files, as far as umrec reads and writes them. */
#pragma once

#include "base/buffer.h"
#include "symbols/bytes.h"

#define PERF_MAGIC "PERFILE2"
#define PERF_MAGIC_SWAPPED "2ELIFREP"
#define PERF_PIPE_HEADER_BYTES 16

struct perf_section {
	uint64_t offset, size;
};

struct perf_header {
	char magic[8];
	uint64_t size;	    /* of this header; a pipe's ends here */
	uint64_t attr_size; /* of one attribute and the section that lists its ids */
	struct perf_section attrs, data, event_types;
	uint64_t features[4]; /* a bit for each section in the table that follows the data */
};

enum perf_feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_NUMA_TOPOLOGY = 14,
	FEATURE_BRANCH_STACK = 15,
	FEATURE_DIR_FORMAT = 24,
};

/* Records that the perf tool adds to the kernel's. */
enum perf_user_record {
	USER_RECORD_FIRST = 64,
	USER_RECORD_ATTR = 64,
	USER_RECORD_TRACING_DATA = 66, /* more bytes follow it */
	USER_RECORD_BUILD_ID = 67,
	USER_RECORD_FINISHED_ROUND = 68,
	USER_RECORD_ID_INDEX = 69,
	USER_RECORD_AUXTRACE = 71, /* more bytes follow it */
	USER_RECORD_EVENT_UPDATE = 78,
	USER_RECORD_FEATURE = 80,
	USER_RECORD_COMPRESSED = 81,
	USER_RECORD_COMPRESSED2 = 83,
	USER_RECORD_LAST = 255,		 /* generous: types keep being added */
	SIMPLEPERF_RECORD_FIRST = 32768, /* these keep the high half of their size in misc */
	SIMPLEPERF_RECORD_SPLIT = 32772, /* holds one piece of a long record */
	SIMPLEPERF_RECORD_SPLIT_END = 32773,
	SIMPLEPERF_RECORD_TRACING_DATA = 32777,
	SIMPLEPERF_RECORD_LAST = 33023,
};

/* A build id record: header, pid, the id in 24 bytes, then the path. */
#define BUILD_ID_RECORD_ID_AT 12
#define BUILD_ID_RECORD_PATH_AT 36
#define BUILD_ID_RECORD_HAS_SIZE (1 << 15) /* in misc: byte 20 of the id is its length */

/* In the misc of LOST_SAMPLES: perf's BPF filter left these samples out on purpose. */
#define LOST_SAMPLES_FILTERED (1 << 15)

static inline void put_number(struct buffer *b, uint64_t value, size_t bytes)
{
	buffer_append(b, &value, bytes);
}
