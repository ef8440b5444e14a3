/* The clock that a recording's timestamps are on. */
#pragma once

#include <time.h>

#include "base/message.h"
#include "format/meta.h"

struct record_clock {
	clockid_t id;	 /* or CLOCK_PERF */
	uint64_t offset; /* The kernel's timestamps are so far ahead of this process's clock. */
};

/* Reads the argument of -k. */
int record_clock_parse(clockid_t *id, const char *text, struct error *err);
const char *record_clock_name(clockid_t id);

/* Call before other threads start: measuring the perf clock renames the caller for a moment. */
int record_clock_init(struct record_clock *clock, clockid_t id, struct error *err);

uint64_t record_clock_now(const struct record_clock *clock);
struct clock_pair record_clock_pair(const struct record_clock *clock);
