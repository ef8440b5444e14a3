#include "perf-bench/experiment.h"

#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "read/file/open.h"
#include "read/ledger/ledger.h"

#define DEFAULT_EVENT_WORDS 3

/* Its probes fire for every process, so the script follows the command's descendants. */
static const char bpftrace_script[] =
	"BEGIN { @ours[(uint64)cpid] = 1; }\n"
	"tracepoint:sched:sched_process_fork /@ours[(uint64)tid]/\n"
	"{ @ours[(uint64)args->child_pid] = 1; }\n"
	"software:page-faults:1 /@ours[(uint64)tid]/ { @start[tid] = nsecs; }\n"
	"software:minor-faults:1, software:major-faults:1 /@start[tid]/\n"
	"{ @ns = hist(nsecs - @start[tid]); }\n";

size_t experiment_add(struct experiment *x, const struct workdir *workdir, const char *label,
		      enum recorder recorder, const char *flags)
{
	struct row *row = array_push(&x->rows);

	row->label = xstrdup(label);
	row->recorder = recorder;
	workdir_add_words(workdir, &row->flags, flags);
	if (recorder == RECORDER_PERF && !workdir->perf_version)
		row->failure = xstrdup("perf is not installed");
	return x->rows.len - 1;
}

void experiment_add_perf_variants(struct experiment *x, const struct workdir *workdir)
{
	/* In one file, only the CPU in each sample tells where a gap began. */
	experiment_add(x, workdir, "perf", RECORDER_PERF, "--sample-cpu");
	experiment_add(x, workdir, "perf --aio", RECORDER_PERF, "--sample-cpu --aio=4");
	experiment_add(x, workdir, "perf --threads", RECORDER_PERF, "--threads");
	experiment_add(x, workdir, "perf --threads -z1", RECORDER_PERF, "--threads -z1");
}

size_t experiment_add_tuned_perf(struct experiment *x, const struct workdir *workdir)
{
	return experiment_add(x, workdir, "perf tuned", RECORDER_PERF,
			      "--threads -z1 -r1 -m8M --no-bpf-event");
}

size_t experiment_add_bpftrace(struct experiment *x, const struct workdir *workdir)
{
	if (geteuid() || !workdir_can_run(workdir, "bpftrace --version"))
		return 0;
	return experiment_add(x, workdir, "bpftrace", RECORDER_BPFTRACE, "");
}

/*
 * bpftrace splits its command at spaces, so the command goes into a script. It also needs tracefs,
 * which it gets in a mount namespace of its own.
 */
static int put_under_bpftrace(const struct workdir *workdir, struct names *argv, struct error *err)
{
	char *line;
	int rc;

	array_push(argv);
	line = text_join_command(argv->items);
	rc = workdir_write(workdir, "command.sh", line, err) ||
	     workdir_write(workdir, "faults.bt", bpftrace_script, err);
	free(line);
	names_free(argv);
	workdir_add_words(workdir, argv, "unshare --mount sh -c");
	*array_push(argv) =
		xstrdup("mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec \"$@\"");
	workdir_add_words(workdir, argv, "sh bpftrace @faults.bt -c");
	*array_push(argv) = xasprintf("/bin/sh %s/command.sh", workdir->dir);
	return -rc;
}

static struct names command_for(const struct experiment *x, const struct workdir *workdir,
				const struct row *row)
{
	static const char *const starts[] = {
		[RECORDER_NONE] = "",
		[RECORDER_FLOOR] = "@umrec record -o @out/data --discard",
		[RECORDER_BPFTRACE] = "",
		[RECORDER_UMREC] = "@umrec record -o @out/data",
		[RECORDER_PERF] = "perf --buildid-dir @out/cache record -o @out/data",
	};
	struct names argv = { 0 };

	workdir_add_words(workdir, &argv, starts[row->recorder]);
	if (argv.len) {
		size_t skipped = x->default_events && row->recorder != RECORDER_PERF
					 ? DEFAULT_EVENT_WORDS
					 : 0;

		names_extend(&argv,
			     &(struct names){ x->flags.items + skipped, x->flags.len - skipped });
		names_extend(&argv, &row->flags);
		workdir_add_words(workdir, &argv, "--");
	}
	if (!x->untimed)
		workdir_add_words(workdir, &argv, "@umrec workload timed @out/elapsed");
	names_extend(&argv, &x->command);
	return argv;
}

static double known(uint64_t value)
{
	return value == UNKNOWN ? NAN : (double)value;
}

static int measure_recording(const struct workdir *workdir, const struct row *row,
			     struct run_cost cost, double figures[METRIC_COUNT], struct error *err)
{
	char *path = workdir_path(workdir, "out/data");
	struct recording *r;
	struct ledger ledger;
	int rc = recording_open(&r, path, err);
	double samples;

	free(path);
	if (rc)
		return -1;
	ledger_make(&ledger, r);
	samples = ledger.samples ? (double)ledger.samples : NAN;
	figures[METRIC_DATA_LOSS_PERCENT] = percent(ledger.lossy_ns, ledger.elapsed_ns);
	figures[METRIC_LOST_EVENTS] = known(ledger.lost_records);
	figures[METRIC_SAMPLE_EVENTS] = known(ledger.samples);
	figures[METRIC_FILE_BYTES] = known(r->file_bytes);
	figures[METRIC_KEPT_PERCENT] = 100 * samples / known(ledger.samples + ledger.lost_samples);
	figures[METRIC_CPU_NS_PER_SAMPLE] = known(cost.cpu_ns) / samples;
	figures[METRIC_BYTES_PER_SAMPLE] = known(r->file_bytes) / samples;
	if (event_list_unwinds(&r->meta.events))
		figures[METRIC_WHOLE_STACKS_PERCENT] =
			percent(ledger.events.items[0].sum.stacks.whole,
				ledger.events.items[0].sum.samples);
	if (row->recorder == RECORDER_UMREC)
		figures[METRIC_PEAK_RSS_BYTES] = known(r->status.recorder_rss_bytes);
	/* With -z, perf sometimes leaves its last few records unwritten. What is there counts. */
	if (row->recorder == RECORDER_PERF ? !r->status.finished : !recording_is_complete(r))
		rc = fail(err, "%s left a recording that is not whole.", row->label);
	ledger_free(&ledger);
	recording_close(r);
	return rc;
}

static int run_once(const struct experiment *x, const struct workdir *workdir, struct row *row,
		    struct error *err)
{
	const struct series *alone = &x->rows.items[0].metrics[METRIC_RUNTIME_NS];
	struct names argv = command_for(x, workdir, row);
	double figures[METRIC_COUNT];
	struct run_cost cost = { 0 };
	int rc = row->recorder == RECORDER_BPFTRACE ? put_under_bpftrace(workdir, &argv, err) : 0;

	rc = rc ? rc : workdir_run(workdir, &argv, x->unprivileged, &cost, err);
	names_free(&argv);
	for (int m = 0; m < METRIC_COUNT; m++)
		figures[m] = NAN;
	figures[METRIC_RUNTIME_NS] = known(file_read_number(-1, "%s/out/elapsed", workdir->dir));
	if (!rc && row->recorder >= RECORDER_UMREC)
		rc = measure_recording(workdir, row, cost, figures, err);
	/* Left there, a large file's writeback would slow the next run. */
	workdir_remove(workdir, "out/data");
	workdir_remove(workdir, "out/elapsed");
	if (rc)
		return -1;
	figures[METRIC_WALL_NS] = known(cost.wall_ns);
	if (row != x->rows.items && alone->len) {
		figures[METRIC_OVERHEAD] =
			figures[METRIC_RUNTIME_NS] / alone->items[alone->len - 1];
		figures[METRIC_ADDED_NS] =
			figures[METRIC_RUNTIME_NS] - alone->items[alone->len - 1];
	}
	for (int m = 0; m < METRIC_COUNT; m++)
		*array_push(&row->metrics[m]) = figures[m];
	return 0;
}

int experiment_run(struct experiment *x, const struct workdir *workdir, struct error *err)
{
	int rc = 0;

	for (size_t round = 0; round < workdir->runs && !rc; round++) {
		for (struct row *row = x->rows.items; row < x->rows.items + x->rows.len && !rc;
		     row++) {
			if (row->failure)
				continue;
			progress("round %zu of %zu, %s: %s", round + 1, workdir->runs, row->label,
				 x->title);
			rc = run_once(x, workdir, row, err);
			if (rc &&
			    (row->recorder == RECORDER_PERF ||
			     row->recorder == RECORDER_BPFTRACE) &&
			    !workdir_check_interrupt(err)) {
				row->failure = xstrdup(err->text);
				rc = 0;
			}
		}
	}
	progress_clear();
	workdir_remove(workdir, "out/cache");
	return rc;
}

void experiment_free(struct experiment *x)
{
	array_for_each (row, &x->rows) {
		free(row->label);
		free(row->failure);
		names_free(&row->flags);
		for (int m = 0; m < METRIC_COUNT; m++)
			array_free(&row->metrics[m]);
	}
	array_free(&x->rows);
	names_free(&x->command);
	names_free(&x->flags);
	free(x->title);
}
