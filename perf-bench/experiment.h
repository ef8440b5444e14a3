/* An experiment runs one command alone and under each recorder in turn, for several rounds. */
#pragma once

#include "perf-bench/spread.h"
#include "perf-bench/workdir.h"

/* What perf needs for the samples that umrec takes by default, less their page sizes. */
#define THREE_FAULT_EVENTS "page-faults,minor-faults,major-faults"
#define DEFAULT_EVENTS "-e " THREE_FAULT_EVENTS " -d"

enum metric {
	METRIC_RUNTIME_NS, /* the command's own, without the recorder's start and end */
	METRIC_OVERHEAD,   /* that time over the time alone in the same round */
	METRIC_DATA_LOSS_PERCENT,
	METRIC_LOST_EVENTS,
	METRIC_SAMPLE_EVENTS,
	METRIC_FILE_BYTES,
	METRIC_KEPT_PERCENT,
	METRIC_CPU_NS_PER_SAMPLE,
	METRIC_BYTES_PER_SAMPLE,
	METRIC_WALL_NS, /* the recorder's, from start to exit */
	METRIC_PEAK_RSS_BYTES,
	METRIC_ADDED_NS, /* the command's time less its time alone in the same round */
	METRIC_WHOLE_STACKS_PERCENT,
	METRIC_COUNT,
};

enum recorder {
	RECORDER_NONE,
	RECORDER_FLOOR,	   /* umrec, releasing the rings unread */
	RECORDER_BPFTRACE, /* it keeps only a histogram of fault latencies, and takes no flags */
	RECORDER_UMREC,
	RECORDER_PERF,
};

struct row {
	char *label;
	enum recorder recorder;
	struct names flags; /* besides the experiment's */
	char *failure;	    /* why perf could not run, or NULL */
	struct series metrics[METRIC_COUNT];
};

struct experiment {
	char *title;
	struct names command;
	struct names flags; /* for every recorder */
	bool unprivileged;
	bool default_events; /* the flags start with DEFAULT_EVENTS, which umrec is not given */
	bool untimed; /* run the command directly: only the recorder's own figures are wanted */
	ARRAY(struct row) rows;
};

/* Adds a recorder with @flags, which workdir_add_words() splits. Returns the row's index. */
size_t experiment_add(struct experiment *x, const struct workdir *workdir, const char *label,
		      enum recorder recorder, const char *flags);

/* Adds rows for plain perf, and for perf with --aio, with --threads and with --threads -z1. */
void experiment_add_perf_variants(struct experiment *x, const struct workdir *workdir);

/* Adds a row for perf with the best flags that are known for it. Returns the row's index. */
size_t experiment_add_tuned_perf(struct experiment *x, const struct workdir *workdir);

/* Adds a row for bpftrace, if it is installed and may be used. Returns the row's index, or 0. */
size_t experiment_add_bpftrace(struct experiment *x, const struct workdir *workdir);

/* Runs all rounds. The first row must have no recorder. If perf fails, only its row is marked. */
int experiment_run(struct experiment *x, const struct workdir *workdir, struct error *err);

static inline struct spread experiment_figure(const struct experiment *x, size_t row, enum metric m)
{
	return spread_of(&x->rows.items[row].metrics[m]);
}

void experiment_free(struct experiment *x);
