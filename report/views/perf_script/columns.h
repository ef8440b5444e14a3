/* The fields of `perf script`, and which of them are printed for an event. */
#pragma once

#include "base/message.h"
#include "events/event.h"

enum perf_column {
	COLUMN_COMM,
	COLUMN_PID,
	COLUMN_TID,
	COLUMN_CPU,
	COLUMN_TIME,
	COLUMN_PERIOD,
	COLUMN_EVENT,
	COLUMN_TRACE,
	COLUMN_ADDR,
	COLUMN_DATA_SRC,
	COLUMN_WEIGHT,
	COLUMN_INS_LAT,
	COLUMN_IP,
	COLUMN_SYM,
	COLUMN_SYMOFF,
	COLUMN_DSO,
	COLUMN_SRCLINE,
	COLUMN_BRSTACK,
	COLUMN_BRSTACKSYM,
	COLUMN_PHYS_ADDR,
	COLUMN_DATA_PAGE_SIZE,
	COLUMN_CODE_PAGE_SIZE,
	PERF_COLUMNS,
};

#define COLUMN_BIT(name) (1U << COLUMN_##name)
#define EVENT_CLASSES 5

/* What -F has asked for, by class of event. A zeroed struct gives perf's defaults. */
struct perf_columns {
	struct column_choice {
		bool replaces; /* the defaults do not apply */
		unsigned int added, removed;
	} classes[EVENT_CLASSES];
};

/* Takes the value of one -F: "[TYPE:]FIELD,...", where a field may begin with + or -. */
int perf_columns_add(struct perf_columns *c, const char *text, struct error *err);

/*
 * Returns a bit for each column of @e's samples. @recorded is their PERF_SAMPLE_* bits, and
 * @shows_stacks tells whether their stacks are printed. A field that was not recorded is left out.
 */
unsigned int perf_columns_of(const struct perf_columns *c, const struct event *e, uint64_t recorded,
			     bool shows_stacks);
