/*
 * What clients record: allocations, markers and GPU activity. Every type has the same shape: some
 * numbers, a call stack and some strings. So a type can gain numbers, and new types can appear,
 * without a new format. All the constants here are stored in recordings.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum client_source {
	SOURCE_ALLOC = 1,
	SOURCE_MARKERS = 2,
	SOURCE_CUDA = 3,
	SOURCE_LINES = 4, /* the descriptor, and umrec mark */
	SOURCE_TRACE_MARKER = 5,
	SOURCE_GPU_COUNTERS = 6,
	SOURCE_COUNT,
};

enum client_type {
	CLIENT_NOTE = 1, /* for the ledger; never stored as a record */
	CLIENT_ALLOC = 2,
	CLIENT_FREE = 3,
	CLIENT_MARKER = 4,
	CLIENT_UM = 5,
	CLIENT_KERNEL = 6,
	CLIENT_COPY = 7,
	CLIENT_ADVICE = 8,
	CLIENT_GPU_COUNTERS = 9,
	CLIENT_UM_DRIVER = 10,
	CLIENT_CUDA_CALL = 11,
	CLIENT_LAUNCH = 12,
	CLIENT_MEMSET = 13,
	CLIENT_SYNC = 14,
	CLIENT_GPU_MEMORY = 15,
	CLIENT_GPU_DEVICE = 16,
	CLIENT_TYPES = 32,
};

enum note_kind {
	NOTE_PROBLEM = 1, /* the number is the source's own code; the text says cause and remedy */
	NOTE_DROPPED = 2, /* before they reached the ring */
	NOTE_BAD_TIMES = 3, /* records left out for their timestamps */
	NOTE_BUFFERING = 4, /* 1 while records wait outside the ring, then 0 */
	NOTE_VERSION = 5,   /* of the source's library */
};

struct note_values {
	uint64_t kind, number;
	uint64_t duration; /* of dropping: it began at most this long before the note */
};

enum alloc_call {
	CALL_MALLOC = 1,
	CALL_CALLOC = 2,
	CALL_REALLOC = 3,
	CALL_ALIGNED = 4,
	CALL_NEW = 5,
	CALL_MMAP = 6, /* from here to CALL_STACK they are mappings, freed by range */
	CALL_MREMAP = 7,
	CALL_BRK = 8,
	CALL_STACK = 9,
	CALL_NAMED = 10, /* the text is the name */
	CALL_MANAGED = 11,
	CALL_COUNT,
};

/* CLIENT_ALLOC and CLIENT_FREE. The time is the call's entry. A realloc is one of each. */
struct alloc_values {
	uint64_t call, duration, address, size;
};

/* In a carried chunk, this value of an allocation is 1 if its process had lost records by then. */
#define ALLOC_UNCERTAIN_AT 4

enum marker_kind {
	MARKER_BEGIN = 1,
	MARKER_END = 2, /* with a name: the innermost of that name */
	MARKER_INSTANT = 3,
	MARKER_COUNTER = 4,
	MARKER_SLICE = 5, /* a whole one, with a duration */
};

enum marker_scope {
	SCOPE_THREAD = 0,
	SCOPE_PROCESS = 1, /* and its descendants */
	SCOPE_RECORDING = 2,
	SCOPE_TRACK = 3,
};

enum marker_arg_type {
	ARG_INT = 1,
	ARG_DOUBLE = 2,
	ARG_STRING = 3,
};

#define MARKER_MAX_ARGS 8

/* The strings: name, category, track; then each argument's name, and its value if a string. */
struct marker_values {
	uint64_t kind, scope;
	uint64_t number;	  /* a slice's duration, or the bits of a counter's double */
	uint64_t flow, ends_flow; /* an id within the process, or 0 */
	uint64_t arg_types;	  /* four bits for each */
	uint64_t args[MARKER_MAX_ARGS];
};

/* These, and the causes and accesses below, are CUPTI's own numbers. */
enum um_kind {
	UM_HTOD = 1,
	UM_DTOH = 2,
	UM_CPU_FAULT = 3,
	UM_GPU_FAULT = 4,
	UM_THRASHING = 5,
	UM_THROTTLING = 6,
	UM_REMOTE_MAP = 7,
	UM_DTOD = 8,
	UM_KINDS,
};

enum um_cause {
	CAUSE_UNKNOWN = 0,
	CAUSE_USER_PREFETCH = 1,
	CAUSE_DEMAND = 2,
	CAUSE_DRIVER_PREFETCH = 3,
	CAUSE_EVICTION = 4,
	CAUSE_ACCESS_COUNTERS = 5,
	UM_CAUSES,
};

struct um_values {
	uint64_t kind, duration, address;
	uint64_t value;	   /* bytes; for a CPU fault its code address, for a GPU fault its groups */
	uint64_t flags;	   /* a migration's or remote map's cause, or a fault's access */
	uint64_t from, to; /* devices; a GPU fault's is the first */
};

/* The flags of a fault have this value if the access was a read. */
#define ACCESS_READ 1

/* A run of a GPU kernel. The record's string is the kernel's mangled name. */
struct kernel_values {
	uint64_t duration, device, context, stream, correlation;
	uint64_t grid[3], block[3];
	uint64_t graph, graph_node; /* 0 outside a graph */
	uint64_t registers, static_shared_bytes, dynamic_shared_bytes;
};

struct copy_values {
	uint64_t duration, device, context, stream, correlation;
	uint64_t bytes, kind, from_memory, to_memory; /* CUPTI's numbers */
	uint64_t graph, graph_node;
};

struct memset_values {
	uint64_t duration, device, context, stream, correlation;
	uint64_t bytes, value, memory, graph, graph_node;
};

/* The values of a kernel, a copy and a memset all begin with these. */
struct work_values {
	uint64_t duration, device, context, stream, correlation;
};

/* These are CUPTI's numbers for kinds of memory. */
enum gpu_memory {
	MEMORY_PAGEABLE = 1,
	MEMORY_PINNED = 2,
	MEMORY_MANAGED = 5,
	MEMORY_MANAGED_STATIC = 7,
	MEMORY_KINDS,
};

/*
 * A call of CUDA's runtime or driver has the function's name as its string. A CLIENT_LAUNCH has the
 * first two of these values, and the stack of the call with that correlation id.
 */
struct cuda_call_values {
	uint64_t duration, correlation, is_runtime, result;
};

/* A wait for the GPU. Its stream or event is UINT32_MAX where its kind has none. */
struct sync_values {
	uint64_t duration, correlation, kind, context, stream, event;
};

/* An allocation or a release of memory that is not managed. */
struct gpu_memory_values {
	uint64_t frees, memory, device, address, bytes, correlation, context;
};

/* The string is the GPU's name. */
struct gpu_device_values {
	uint64_t device, memory_bytes, memory_bytes_per_s, multiprocessors, major, minor;
};

#define DEVICE_CPU UINT32_MAX

/* CUPTI gives this code, in a NOTE_PROBLEM, when another profiler has it. */
#define CUDA_PROBLEM_OTHER_PROFILER 39

/* If this variable is set in a program's environment, its launches are recorded with stacks. */
#define CUDA_STACKS_VARIABLE "UMREC_CUDA_STACKS"

/* This advice is not one of CUDA's numbers. It stands for the calls that discard a range. */
#define ADVICE_DISCARD 256

/* A prefetch call if @advice is 0, and otherwise a call that gives CUDA's advice of that number. */
struct advice_values {
	uint64_t duration, address, size, advice, device;
};

/* One reading of a GPU's counters. Any value but @device may be UNKNOWN. */
struct gpu_counter_values {
	uint64_t device, busy_percent, memory_busy_percent, memory_used_bytes;
	uint64_t sm_mhz, memory_mhz, pcie_tx_bytes_per_s, pcie_rx_bytes_per_s;
};

/* The parameters of the nvidia_uvm module. */
struct um_driver_values {
	uint64_t prefetch_enabled, prefetch_threshold, prefetch_min_faults;
	uint64_t is_assumed; /* they could not be read */
};

#define UM_DRIVER_DEFAULTS ((struct um_driver_values){ 1, 51, 1, true })

#define CLIENT_MAX_VALUES 16
#define CLIENT_MAX_FRAMES 64
#define CLIENT_MAX_TEXT 2040

struct client_record {
	uint8_t type, value_count, frame_count;
	uint16_t text_bytes;
	uint32_t pid, tid; /* tid is 0 if unknown */
	uint64_t time;
	const uint64_t *frames; /* return addresses, leaf first */
	const char *text;	/* strings, each with its NUL */
	union {			/* zeros from value_count on */
		uint64_t values[CLIENT_MAX_VALUES];
		struct note_values note;
		struct alloc_values alloc;
		struct marker_values marker;
		struct um_values um;
		struct kernel_values kernel;
		struct copy_values copy;
		struct memset_values fill;
		struct work_values work;
		struct cuda_call_values call;
		struct sync_values sync;
		struct gpu_memory_values memory;
		struct gpu_device_values device;
		struct advice_values advice;
		struct gpu_counter_values gpu;
		struct um_driver_values driver;
	};
};

/* Returns string @index of the record, or an empty string if it has no such string. */
static inline const char *client_string(const struct client_record *r, size_t index)
{
	size_t at = 0;

	for (; index && at < r->text_bytes; index--)
		at += strlen(r->text + at) + 1;
	return at < r->text_bytes ? r->text + at : "";
}

/* Returns how long the record's activity lasted, or 0 if it marks a single moment. */
uint64_t client_duration(const struct client_record *r);

/* Returns the record's thread. A record without one counts for its process's main thread. */
static inline uint32_t client_thread(const struct client_record *r)
{
	return r->tid ? r->tid : r->pid;
}

/* Returns "malloc", "munmap" and so on, for a CLIENT_ALLOC or CLIENT_FREE record. */
const char *alloc_call_name(const struct client_record *r);
const char *marker_kind_name(uint64_t kind);
const char *marker_scope_name(uint64_t scope);

static inline bool call_is_mapping(uint64_t call)
{
	return call >= CALL_MMAP && call <= CALL_STACK;
}

/* In a ring, a record is this header, its values, its frames, and its text padded with zeros. */
struct client_header {
	uint8_t type, value_count, frame_count, text_words;
	uint32_t tid;
	uint64_t time;
};

#define CLIENT_HEADER_WORDS 2
#define CLIENT_MAX_WORDS                                                                           \
	(CLIENT_HEADER_WORDS + CLIENT_MAX_VALUES + CLIENT_MAX_FRAMES + CLIENT_MAX_TEXT / 8)

#define VALUE_COUNT(type) (sizeof(type) / sizeof(uint64_t))

static inline size_t client_wire_words(const struct client_record *r)
{
	return CLIENT_HEADER_WORDS + r->value_count + r->frame_count + (r->text_bytes + 7) / 8;
}

/* Writes @r in the ring's layout to @out, which must hold client_wire_words() words. */
static inline void client_wire_put(const struct client_record *r, uint64_t *out)
{
	struct client_header header = { r->type,	r->value_count,
					r->frame_count, (r->text_bytes + 7) / 8,
					r->tid,		r->time };

	out[client_wire_words(r) - 1] = 0;
	memcpy(out, &header, sizeof(header));
	out += CLIENT_HEADER_WORDS;
	for (size_t i = 0; i < r->value_count; i++)
		*out++ = r->values[i];
	for (size_t i = 0; i < r->frame_count; i++)
		*out++ = r->frames[i];
	if (r->text_bytes)
		memcpy(out, r->text, r->text_bytes);
}

/*
 * Parses the first record in @len untrusted @words, and fills all of @r but its pid. @r then points
 * into @words. Returns the record's length in words, or 0 if they start with no valid record.
 */
size_t client_wire_parse(const uint64_t *words, size_t len, struct client_record *r);

/* A marker's argument. */
struct marker_arg {
	const char *name;
	enum marker_arg_type type;
	int64_t integer;
	double real;
	const char *string;
};

/* Fills @args, whose strings point into @marker. Returns the number of arguments. */
size_t marker_args(const struct client_record *marker, struct marker_arg args[MARKER_MAX_ARGS]);

static inline double double_of_bits(uint64_t bits)
{
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

static inline uint64_t bits_of_double(double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}
