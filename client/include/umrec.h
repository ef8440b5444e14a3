/*
 * umrec from inside a program. C99 or C++11, with gcc or clang.
 *
 * The markers are all in this header: there is nothing to link. Outside `umrec record` each costs
 * a load and a branch. The sampler and the objects are in libumrec (pkg-config umrec).
 *
 * Any thread may call any function, unless it says otherwise. Strings are copied, and cut where
 * those of one call pass 2,000 bytes. Nothing here prints, or ends the program.
 */
#ifndef UMREC_H
#define UMREC_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Markers */

enum umrec_arg_type {
	UMREC_ARG_INT = 1,
	UMREC_ARG_DOUBLE = 2,
	UMREC_ARG_STRING = 3
};

/* Make one with umrec_int(), umrec_double() or umrec_string(). */
struct umrec_arg {
	const char *name;
	uint32_t type;
	int64_t integer;
	double real;
	const char *string;
};

enum umrec_marker_kind {
	UMREC_BEGIN = 1,
	UMREC_END = 2,
	UMREC_INSTANT = 3,
	UMREC_COUNTER = 4,
	UMREC_SLICE = 5 /* a whole one, from @time for @duration */
};

/* Everything that a marker can have. Zero what is not wanted. */
struct umrec_marker {
	uint32_t kind;
	uint32_t arg_count; /* the first 8 are kept */
	const char *name;
	const char *category;
	const struct umrec_arg *args;
	const char *track; /* its own row in a timeline, in place of the calling thread's */
	uint64_t time;	   /* as from umrec_now(); 0 is now */
	uint64_t duration;
	double value;	    /* of a counter */
	uint64_t flow;	    /* markers of one process with the same id are joined by arrows */
	uint32_t ends_flow; /* this is the last of them */
};

/* Whether this process is being recorded, for a caller whose arguments are costly to work out. */
static inline int umrec_recording(void);

/* Nanoseconds on CLOCK_MONOTONIC_RAW, the clock of a marker's own time. 0 outside a recording. */
static inline uint64_t umrec_now(void);

static inline void umrec_emit(const struct umrec_marker *marker);

/* A slice of the calling thread's time. Slices nest, and may end in another library. */
static inline void umrec_begin(const char *name);
static inline void umrec_end(void);
static inline void umrec_instant(const char *name);

/* The same with a category, which may be NULL, and arguments. */
static inline void umrec_begin_with(const char *category, const char *name,
				    const struct umrec_arg *args, uint32_t count);
static inline void umrec_instant_with(const char *category, const char *name,
				      const struct umrec_arg *args, uint32_t count);

/* A value of the process that holds until the next one of that name. */
static inline void umrec_counter(const char *name, double value);

/* Instants that an arrow joins, across threads. @id is not 0, and is free again after the end. */
static inline void umrec_flow(const char *name, uint64_t id);
static inline void umrec_flow_end(const char *name, uint64_t id);

/* Work that was timed elsewhere, as on a GPU. Slices of one track may overlap. */
static inline void umrec_track_slice(const char *track, const char *name, uint64_t start,
				     uint64_t end);

/* A slice that lasts until the enclosing block is left. */
#define UMREC_SCOPE(name) UMREC_SCOPE_WITH(NULL, name, NULL, 0)
#define UMREC_SCOPE_WITH(category, name, args, count)                                              \
	__attribute__((cleanup(umrec_leave_), unused)) const int UMREC_JOIN_(                      \
		umrec_scope_, __COUNTER__) = (umrec_begin_with(category, name, args, count), 0)

/* Objects (libumrec) */

struct umrec_object {
	void *address;
	size_t size;
	const char *name; /* it lasts as long as the process */
	uint64_t samples; /* that samplers have charged to it */
	uint64_t weight;  /* the sum of their latencies, in cycles; 0 for faults */
};

/* Functions that return int give a negative errno for a failure. */

/*
 * Names a range of memory, for samplers and for `umrec record`. Objects that it overlaps end.
 * Each distinct name is kept for ever, so put no serial numbers in them.
 */
int umrec_alloc(const void *address, size_t size, const char *name);

/* Ends the object that starts at @address. -ENOENT if there is none. */
int umrec_free(const void *address);

/* The live object that holds @address, with its own counts. -ENOENT if there is none. */
int umrec_lookup(const void *address, struct umrec_object *object);

struct umrec_count {
	const char *name;
	uint64_t objects, bytes; /* all that have had the name, ended ones too */
	uint64_t samples, weight;
};

/* Fills in the @most names with the most samples, first to last. Returns how many names exist. */
size_t umrec_counts(struct umrec_count *counts, size_t most);

/* Samplers (libumrec) */

enum umrec_source {
	UMREC_FAULTS = 0,
	UMREC_MEMORY = 1 /* loads and stores, by PEBS or IBS */
};

/* Set @size to its sizeof, and zero what is not wanted. */
struct umrec_options {
	uint32_t size;
	uint32_t source;
	uint64_t period; /* default: every fault; for memory, what `umrec record --mem` uses */
	uint64_t least_latency; /* of a load, in cycles */
	uint64_t ring_bytes;	/* for each CPU; default 512 KiB, or what the lock limit allows */
};

/* Members may be added at the end. Its pointers last as long as the process. */
struct umrec_sample {
	uint64_t time; /* CLOCK_MONOTONIC_RAW */
	uint64_t ip, address;
	uint32_t tid, cpu;
	uint64_t period;
	uint64_t weight;       /* a load's latency in cycles, or 0 */
	const char *operation; /* "fault", "load" or "store" */
	const char *level;     /* "L1", "local DRAM" and so on, or NULL */
	const char *object;    /* the name of what held the address at that time, or NULL */
	uint64_t object_address, object_size;
};

struct umrec_ledger {
	uint64_t counted; /* by the kernel. For every fault: samples + lost, once all are polled */
	uint64_t samples;
	uint64_t lost; /* UINT64_MAX before Linux 6.0 */
	uint64_t throttled;
};

struct umrec_sampler;

typedef void umrec_sample_fn(const struct umrec_sample *sample, void *context);

/*
 * Starts sampling every thread of this process, present and future, in user mode. @options may be
 * NULL. After a failure, umrec_error() says why. A forked child may only close the sampler.
 */
int umrec_open(struct umrec_sampler **sampler, const struct umrec_options *options);

/* The cause and remedy of the calling thread's last failure in umrec_open(). */
const char *umrec_error(void);

/*
 * Charges the waiting samples to their objects, and hands each to @take unless that is NULL. With
 * none waiting, it first sleeps until a ring is a quarter full, for @timeout_ms at most. Returns
 * how many there were. @take may call anything but umrec_poll(), umrec_stop() and umrec_close().
 */
int umrec_poll(struct umrec_sampler *sampler, int timeout_ms, umrec_sample_fn *take, void *context);

/* Readable when a ring is a quarter full, for an event loop. It stays the sampler's. */
int umrec_fd(const struct umrec_sampler *sampler);

/* Starts a thread that polls, and so calls @take, within 10 ms of each sample. */
int umrec_listen(struct umrec_sampler *sampler, umrec_sample_fn *take, void *context);

/* Ends sampling. A listener gets the last samples before this returns; otherwise poll once more. */
int umrec_stop(struct umrec_sampler *sampler);

int umrec_read_ledger(struct umrec_sampler *sampler, struct umrec_ledger *ledger);

/* NULL is allowed. */
void umrec_close(struct umrec_sampler *sampler);

/* The rest is how the markers work. Names that end in _ are not for callers. */

#define UMREC_PASTE_(a, b) a##b
#define UMREC_JOIN_(a, b) UMREC_PASTE_(a, b)

/* Requests to the recorder's library, beyond the kinds of marker. */
enum {
	UMREC_ASK_TIME_ = 64,
	UMREC_NAME_ = 65,
	UMREC_UNNAME_ = 66
};

/* Returns 0 if nobody is recording. */
typedef uint64_t umrec_entry_fn_(const struct umrec_marker *marker);

/* Weak, so that a program without the dynamic linker's library still links. */
static void *umrec_dlopen_(const char *, int) __attribute__((weakref("dlopen")));
static void *umrec_dlsym_(void *, const char *) __attribute__((weakref("dlsym")));

/* Strict modes hide these from the C library's headers. */
long umrec_syscall_(long number, ...) __asm__("syscall");
int *umrec_errno_(void) __asm__("__errno_location");

/* Where the library cannot load, as in a static program, plain markers go as lines of text. */
static inline uint64_t umrec_send_line_(const struct umrec_marker *m)
{
	static const char *const verbs[] = { "", "begin", "end", "mark", "counter" };
	const char *name = m->name ? m->name : "";
	char *at = getenv("UMREC_CLIENT"), line[256];
	long fd = at ? strtol(at, &at, 10) : -1, len;
	struct stat st;

	if (fd < 0 || *at != ',' || fstat((int)fd, &st) || st.st_ino != strtoull(at + 1, NULL, 10))
		return 0;
	if (m->kind == UMREC_ASK_TIME_) {
		long now[2] = { 0, 0 };

		umrec_syscall_(SYS_clock_gettime, 4L, now);
		return (uint64_t)now[0] * 1000000000U + (uint64_t)now[1];
	}
	len = (long)strcspn(name, "\n");
	if (m->kind > UMREC_COUNTER || m->track || m->time)
		len = snprintf(line, sizeof(line), "@0 lost");
	else
		len = snprintf(line, sizeof(line), "@%ld %s %.*s", umrec_syscall_(SYS_gettid),
			       verbs[m->kind], len < 180 ? (int)len : 180, name);
	if (m->kind == UMREC_COUNTER && line[1] != '0')
		len += snprintf(line + len, sizeof(line) - (size_t)len, " %.17g", m->value);
	return umrec_syscall_(SYS_write, fd, line, len) == len;
}

static inline uint64_t umrec_send_text_(const struct umrec_marker *m)
{
	int saved = *umrec_errno_();
	uint64_t result = umrec_send_line_(m);

	*umrec_errno_() = saved;
	return result;
}

static inline uint64_t umrec_connect_(const struct umrec_marker *marker);

/* Each file that has markers finds the library for itself. They all get the same one. */
static umrec_entry_fn_ *umrec_entry_ __attribute__((unused)) = umrec_connect_;

static inline uint64_t umrec_connect_(const struct umrec_marker *marker)
{
	int saved = *umrec_errno_();
	int recorded = getenv("UMREC_CLIENT") && !getauxval(AT_SECURE);
	const char *path = recorded ? getenv("UMREC_MARKER_LIBRARY") : NULL;
	int can_load = path && umrec_dlopen_ && umrec_dlsym_ && getauxval(AT_BASE);
	void *library = can_load ? umrec_dlopen_(path, 2 /* RTLD_NOW */) : NULL;
	void *symbol = library ? umrec_dlsym_(library, "umrec_marker_entry_1") : NULL;
	umrec_entry_fn_ *entry = recorded ? umrec_send_text_ : NULL;

	if (symbol)
		memcpy(&entry, &symbol, sizeof(entry));
	__atomic_store_n(&umrec_entry_, entry, __ATOMIC_RELEASE);
	*umrec_errno_() = saved;
	return entry ? entry(marker) : 0;
}

static inline int umrec_may_record_(void)
{
	return __builtin_expect(__atomic_load_n(&umrec_entry_, __ATOMIC_RELAXED) != NULL, 0) != 0;
}

static inline uint64_t umrec_call_(const struct umrec_marker *marker)
{
	umrec_entry_fn_ *entry = __atomic_load_n(&umrec_entry_, __ATOMIC_ACQUIRE);

	return entry ? entry(marker) : 0;
}

static inline struct umrec_marker umrec_marker_(uint32_t kind, const char *name)
{
	struct umrec_marker m = { kind, 0, name, NULL, NULL, NULL, 0, 0, 0, 0, 0 };

	return m;
}

/* Out of line, so that a marker adds a few bytes to its function. */
static __attribute__((noinline, unused)) uint64_t umrec_plain_(uint32_t kind, const char *category,
							       const char *name,
							       const struct umrec_arg *args,
							       uint32_t count)
{
	struct umrec_marker m = umrec_marker_(kind, name);

	m.category = category;
	m.args = args;
	m.arg_count = count;
	return umrec_call_(&m);
}

static inline uint64_t umrec_now(void)
{
	return umrec_may_record_() ? umrec_plain_(UMREC_ASK_TIME_, NULL, NULL, NULL, 0) : 0;
}

static inline int umrec_recording(void)
{
	return umrec_now() != 0;
}

static inline void umrec_emit(const struct umrec_marker *marker)
{
	if (umrec_may_record_() && marker->kind >= UMREC_BEGIN && marker->kind <= UMREC_SLICE)
		umrec_call_(marker);
}

static inline void umrec_begin_with(const char *category, const char *name,
				    const struct umrec_arg *args, uint32_t count)
{
	if (umrec_may_record_())
		umrec_plain_(UMREC_BEGIN, category, name, args, count);
}

static inline void umrec_instant_with(const char *category, const char *name,
				      const struct umrec_arg *args, uint32_t count)
{
	if (umrec_may_record_())
		umrec_plain_(UMREC_INSTANT, category, name, args, count);
}

static inline void umrec_begin(const char *name)
{
	umrec_begin_with(NULL, name, NULL, 0);
}

static inline void umrec_instant(const char *name)
{
	umrec_instant_with(NULL, name, NULL, 0);
}

static inline void umrec_end(void)
{
	if (umrec_may_record_())
		umrec_plain_(UMREC_END, NULL, NULL, NULL, 0);
}

static inline void umrec_leave_(const int *scope)
{
	(void)scope;
	umrec_end();
}

static inline void umrec_counter(const char *name, double value)
{
	if (umrec_may_record_()) {
		struct umrec_marker m = umrec_marker_(UMREC_COUNTER, name);

		m.value = value;
		umrec_call_(&m);
	}
}

static inline void umrec_flow_step_(const char *name, uint64_t id, uint32_t ends)
{
	if (umrec_may_record_()) {
		struct umrec_marker m = umrec_marker_(UMREC_INSTANT, name);

		m.flow = id;
		m.ends_flow = ends;
		umrec_call_(&m);
	}
}

static inline void umrec_flow(const char *name, uint64_t id)
{
	umrec_flow_step_(name, id, 0);
}

static inline void umrec_flow_end(const char *name, uint64_t id)
{
	umrec_flow_step_(name, id, 1);
}

static inline void umrec_track_slice(const char *track, const char *name, uint64_t start,
				     uint64_t end)
{
	if (umrec_may_record_()) {
		struct umrec_marker m = umrec_marker_(UMREC_SLICE, name);

		m.track = track;
		m.time = start;
		m.duration = end - start;
		umrec_call_(&m);
	}
}

static inline struct umrec_arg umrec_int(const char *name, int64_t value)
{
	struct umrec_arg arg = { name, UMREC_ARG_INT, value, 0, NULL };

	return arg;
}

static inline struct umrec_arg umrec_double(const char *name, double value)
{
	struct umrec_arg arg = { name, UMREC_ARG_DOUBLE, 0, value, NULL };

	return arg;
}

static inline struct umrec_arg umrec_string(const char *name, const char *value)
{
	struct umrec_arg arg = { name, UMREC_ARG_STRING, 0, 0, value };

	return arg;
}

#ifdef __cplusplus
}
#endif

#endif
