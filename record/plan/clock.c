#include "record/plan/clock.h"

#include <errno.h>
#include <strings.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/units.h"
#include "events/configure.h"
#include "events/open.h"
#include "ringbuf/perf_ring.h"
#include "ringbuf/process.h"

static const struct {
	const char *name;
	clockid_t id;
} clocks[] = {
	{ "monotonic_raw", CLOCK_MONOTONIC_RAW },
	{ "raw", CLOCK_MONOTONIC_RAW },
	{ "monotonic", CLOCK_MONOTONIC },
	{ "mono", CLOCK_MONOTONIC },
	{ "realtime", CLOCK_REALTIME },
	{ "real", CLOCK_REALTIME },
	{ "boottime", CLOCK_BOOTTIME },
	{ "boot", CLOCK_BOOTTIME },
	{ "tai", CLOCK_TAI },
	{ "perf", CLOCK_PERF },
};

int record_clock_parse(clockid_t *id, const char *text, struct error *err)
{
	const char *name = text + (strncasecmp(text, "CLOCK_", 6) ? 0 : 6);
	uint64_t number;
	bool numeric = parse_u64(text, &number) && number < 64;

	for (size_t i = 0; i < ARRAY_LEN(clocks); i++) {
		if (numeric ? (int)number == clocks[i].id : !strcasecmp(name, clocks[i].name)) {
			*id = clocks[i].id;
			return 0;
		}
	}
	return fail_usage(err,
			  "unknown clock '%s'. Use monotonic_raw, monotonic, realtime, boottime, "
			  "tai or perf.",
			  text);
}

const char *record_clock_name(clockid_t id)
{
	for (size_t i = 0; i < ARRAY_LEN(clocks); i++) {
		if (clocks[i].id == id)
			return clocks[i].name;
	}
	return NULL;
}

/* Setting a thread's name raises a record, whose time lies between two readings of our clock. */
static int bracket_records(struct perf_ring *ring, uint64_t *offset)
{
	uint64_t narrowest = UINT64_MAX;
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	for (int i = 0; i < 8; i++) {
		uint64_t before = clock_ns(CLOCK_MONOTONIC_RAW), width;
		const struct perf_event_header *record;

		prctl(PR_SET_NAME, name);
		width = clock_ns(CLOCK_MONOTONIC_RAW) - before;
		perf_ring_refresh(ring);
		record = perf_ring_peek(ring, NULL); /* these few never wrap */
		if (!record)
			return -ENODATA;
		if (width < narrowest) {
			narrowest = width;
			*offset = record_trailer(record, 1) - (before + width / 2);
		}
		perf_ring_consume(ring, record);
	}
	return 0;
}

/* No system call reads the perf clock. */
static int measure_perf_clock(uint64_t *offset)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.exclude_kernel = 1,
		.comm = 1,
		.sample_id_all = 1,
	};
	int fd = event_open(&attr, 0, -1, -1, 0), rc;
	struct perf_ring ring;

	if (fd < 0)
		return fd;
	rc = perf_ring_map(&ring, fd, getpagesize());
	if (!rc) {
		rc = bracket_records(&ring, offset);
		perf_ring_unmap(&ring);
	}
	close(fd);
	return rc;
}

int record_clock_init(struct record_clock *clock, clockid_t id, struct error *err)
{
	int rc;

	*clock = (struct record_clock){ .id = id, .offset = -(uint64_t)process_time_offset(id) };
	rc = id == CLOCK_PERF ? measure_perf_clock(&clock->offset) : 0;
	if (rc)
		return fail(err, "cannot read the kernel's perf clock: %s. Leave out -k perf.",
			    strerror(-rc));
	return 0;
}

uint64_t record_clock_now(const struct record_clock *clock)
{
	return clock_ns(clock->id == CLOCK_PERF ? CLOCK_MONOTONIC_RAW : clock->id) + clock->offset;
}

struct clock_pair record_clock_pair(const struct record_clock *clock)
{
	return (struct clock_pair){
		.time = record_clock_now(clock),
		.monotonic_raw_ns = clock_ns(CLOCK_MONOTONIC_RAW),
		.realtime_ns = clock_ns(CLOCK_REALTIME),
	};
}
