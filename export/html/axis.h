/* The stretch of time that the page shows, cut into columns, and what is drawn against it. */
#pragma once

#include "base/alloc.h"
#include "read/sample/filter.h"

#define AXIS_COLUMNS 16384
#define MAX_SHOWN_EVENTS 16

/* Series below SERIES_GPU_FAULTS are the page's events. page/data.js has the same numbers. */
enum series {
	SERIES_GPU_FAULTS = MAX_SHOWN_EVENTS,
	SERIES_CPU_FAULTS, /* as the GPU's driver reports them */
	SERIES_HTOD,	   /* these three in bytes */
	SERIES_DTOH,
	SERIES_DTOD,
	SERIES_COST, /* the time in faults; a row is an event */
	SERIES_LOST,
	SERIES_LOSSY,	/* these two in ns */
	SERIES_OFFLINE, /* for one CPU, it was offline; for all, sampling was off on request */
	SERIES_COUNT,
};

/* A series, with the enum cause of its faults or the enum um_cause of its migrations. */
static inline unsigned int series_with_cause(unsigned int series, unsigned int cause)
{
	return series | cause << 8;
}

struct axis {
	uint64_t start;		     /* on the recording's clock */
	uint64_t span_ns, column_ns; /* both at least 1 */
};

static inline struct axis axis_of(const struct recording *r, const struct filter *f)
{
	uint64_t start = MAX(r->meta.start.time, f->times.first);
	uint64_t end = MIN(r->end_time, f->times.last), span = end > start ? end - start : 1;

	return (struct axis){ start, span, span / AXIS_COLUMNS + 1 };
}

/* A time beyond either end counts as that end. */
static inline uint64_t axis_offset(const struct axis *a, uint64_t time)
{
	return time > a->start ? MIN(time - a->start, a->span_ns) : 0;
}

/* A CPU's row is its number plus one, or 0 where the CPU is unknown. */
static inline uint32_t axis_cpu_row(uint32_t cpu)
{
	return cpu < MAX_CPUS ? cpu + 1 : 0;
}

static inline uint32_t axis_column(const struct axis *a, uint64_t time)
{
	return MIN(axis_offset(a, time), a->span_ns - 1) / a->column_ns;
}
