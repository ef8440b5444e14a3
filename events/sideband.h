/* Side-band records, which are all but samples: names, mappings, forks, loss and throttling. */
#pragma once

#include "events/sample.h"

#define BUILD_ID_MAX 20

struct build_id {
	uint8_t len; /* 0 if unknown */
	uint8_t bytes[BUILD_ID_MAX];
};

/* A build id in lower-case hexadecimal. Like struct figure, it is returned by value. */
struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

struct build_id_text build_id_format(const struct build_id *id);

/* A parsed MMAP, MMAP2, COMM, FORK or EXIT record. @name points into the record. */
struct sideband {
	uint32_t type; /* PERF_RECORD_*; MMAP reads as MMAP2 */
	uint32_t pid, tid;
	const char *name;		 /* the thread's, or the mapped file's */
	bool exec;			 /* COMM */
	uint32_t parent_pid, parent_tid; /* FORK, EXIT */
	uint64_t happened; /* when it forked or exited; 0 stands for the record's time */
	bool kernel;	   /* the rest is for MMAP2 */
	uint64_t start, len, offset;
	uint32_t prot, flags;
	uint32_t major, minor; /* the device and inode are absent beside a build id */
	uint64_t inode;
	struct build_id build_id;
};

/* Fills @out. Returns false for any other type of record, and for one that is cut short. */
bool sideband_parse(const struct perf_event_header *record, struct sideband *out);

#define SIDEBAND_MAX_BYTES 4352

/* Writes the record that the kernel would write for @in. @out must hold SIDEBAND_MAX_BYTES. */
const struct perf_event_header *sideband_build(const struct sideband *in,
					       const struct sample_layout *layout, uint64_t time,
					       record_word *out);

/* Word positions in LOST, LOST_SAMPLES and (UN)THROTTLE records. */
enum {
	LOST_COUNT_AT = 2,
	LOST_SAMPLES_COUNT_AT = 1,
	THROTTLE_TIME_AT = 1,
	THROTTLE_ID_AT = 2,
};

/* Returns word @at of @record, or 0 if the record is too short. */
static inline uint64_t record_field(const struct perf_event_header *record, unsigned int at)
{
	return at < record->size / 8U ? ((const record_word *)record)[at] : 0;
}

static inline bool record_is_switch(const struct perf_event_header *record)
{
	return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

enum mapping_kind {
	MAPPING_ANONYMOUS,
	MAPPING_FILE,
	MAPPING_SHARED,	 /* memory that has a file's name and no disk */
	MAPPING_SPECIAL, /* the vDSO and the like */
};

enum mapping_kind mapping_kind_of(const char *path);
const char *mapping_kind_name(enum mapping_kind kind);

/* Returns @path, unless that is the kernel's obscure name for some memory without a file. */
const char *mapping_title(const char *path);

/* Returns whether code there was made at run time. A program in shared memory has a build id. */
static inline bool mapping_holds_jit(enum mapping_kind kind, const struct build_id *id)
{
	return (kind == MAPPING_ANONYMOUS || kind == MAPPING_SHARED) && !id->len;
}
