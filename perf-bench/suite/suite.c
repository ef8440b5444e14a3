#include "perf-bench/suite/suite.h"

#include "base/text.h"
#include "base/units.h"
#include "perf-bench/suite/clients.h"
#include "perf-bench/suite/cuda.h"
#include "perf-bench/suite/reading.h"
#include "perf-bench/suite/replay.h"
#include "perf-bench/workloads/workloads.h"

#define FAULTS "-e page-faults -c1 -d"
#define STACKS FAULTS " --call-graph dwarf,8192"
#define STORM "@umrec workload faultstorm 2 16384 60 read"
#define CROWD "@umrec workload faultstorm 32 4096 4 read"
#define LONE_STORM "@umrec workload faultstorm 1 16384 40 read"
#define COMPILE "g++ -O1 -c @compile-me.cc -o /dev/null"

static const char compile_me[] = "#include <bits/stdc++.h>\n"
				 "int main()\n"
				 "{\n"
				 "	std::map<std::string, std::vector<int>> m;\n"
				 "	std::regex r(\"a+b\");\n"
				 "	m[\"x\"].push_back(std::regex_match(\"aab\", r));\n"
				 "	std::cout << m.size();\n"
				 "}\n";

static const char several_programs[] =
	"cd \"$(dirname \"$0\")\"\n"
	"g++ -O1 -c compile-me.cc -o /dev/null & compiler=$!\n"
	"python3 -c 'import ast, glob, json, os\n"
	"rows = json.loads(json.dumps([{\"a\": str(i) * 9, \"b\": [i] * 20} for i in "
	"range(99999)]))\n"
	"paths = sorted(glob.glob(os.path.dirname(os.__file__) + \"/*.py\"))[:80]\n"
	"trees = [ast.parse(open(path, \"rb\").read()) for path in paths]' & python=$!\n"
	"sqlite3 :memory: 'pragma temp_store = memory; with recursive c(x) as (select 1 union all\n"
	"select x + 1 from c where x < 600000) select count(*) from (select hex(randomblob(40)) h\n"
	"from c order by h limit -1 offset 1)' && wait $compiler && wait $python\n";

/* Each of the 100 files takes three short processes: gcc, cc1 and as. */
static const char build_script[] =
	"cd \"$(dirname \"$0\")\"\n"
	"printf '#include <stdio.h>\\nint f(int n) { return printf(\"%%d\", n); }\\n' "
	">out/small.c\n"
	"seq 100 | xargs -P \"$(nproc)\" -I N gcc -O1 -c out/small.c -o /dev/null\n";

/* Adds an experiment whose first row is the command alone, and whose second is plain umrec. */
static struct experiment *begin(struct suite *s, const char *title, const char *command,
				const char *flags)
{
	struct experiment *x = array_push(&s->results->experiments);

	x->title = xstrdup(title);
	workdir_add_words(s->workdir, &x->command, command);
	workdir_add_words(s->workdir, &x->flags, flags);
	experiment_add(x, s->workdir, "alone", RECORDER_NONE, "");
	experiment_add(x, s->workdir, "umrec", RECORDER_UMREC, "");
	return x;
}

#define UMREC_ROW 1

static double median(const struct experiment *x, size_t row, enum metric m)
{
	return x->rows.items[row].failure ? NAN : experiment_figure(x, row, m).median;
}

static double ratio(const struct experiment *x, size_t row, size_t peer, enum metric m)
{
	return median(x, row, m) / median(x, peer, m);
}

struct comparison {
	const char *name, *title, *command, *flags;
	double cpu, bytes; /* the most, as ratios to tuned perf */
	bool with_zstd, with_every_perf;
	double added; /* the most added time, likewise; 0 if it is only noise */
	double unwound_cpu, unwound_bytes; /* the same for a further row with --stacks; or 0 */
};

static void add_ratios(struct suite *s, const struct experiment *x, const char *name, size_t row,
		       size_t tuned, double cpu, double bytes)
{
	results_add_target(s->results, name, "% kept, worst run",
			   experiment_figure(x, row, METRIC_KEPT_PERCENT).min, true, 99.9);
	results_add_target(s->results, name, "CPU per sample / tuned perf",
			   ratio(x, row, tuned, METRIC_CPU_NS_PER_SAMPLE), false, cpu);
	results_add_target(s->results, name, "bytes per sample / tuned perf",
			   ratio(x, row, tuned, METRIC_BYTES_PER_SAMPLE), false, bytes);
}

static void add_added_time(struct suite *s, const struct experiment *x, const char *name,
			   size_t row, size_t tuned, double most)
{
	results_add_target(s->results, name, "added time / tuned perf",
			   ratio(x, row, tuned, METRIC_ADDED_NS), false, most);
}

static int run_comparison(struct suite *s, struct comparison c)
{
	struct experiment *x = begin(s, c.title, c.command, c.flags);
	size_t zstd =
		c.with_zstd ? experiment_add(x, s->workdir, "umrec -z", RECORDER_UMREC, "-z") : 0;
	size_t without_bpf = 0, unwound = c.unwound_cpu
						  ? experiment_add(x, s->workdir, "umrec --stacks",
								   RECORDER_UMREC, "--stacks")
						  : 0;
	size_t tuned;

	if (unwound)
		without_bpf = experiment_add(x, s->workdir, "umrec --stacks --capture perf",
					     RECORDER_UMREC, "--stacks --capture perf");
	if (c.with_every_perf) {
		experiment_add(x, s->workdir, "floor", RECORDER_FLOOR, "");
		experiment_add_perf_variants(x, s->workdir);
	}
	tuned = experiment_add_tuned_perf(x, s->workdir);
	if (experiment_run(x, s->workdir, s->err))
		return -1;
	if (c.added)
		add_added_time(s, x, c.name, UMREC_ROW, tuned, c.added);
	add_ratios(s, x, c.name, UMREC_ROW, tuned, c.cpu, c.bytes);
	if (unwound) {
		char *name = xasprintf("%s with --stacks", c.name);

		add_ratios(s, x, name, unwound, tuned, c.unwound_cpu, c.unwound_bytes);
		results_add_target(s->results, name, "% whole stacks",
				   median(x, unwound, METRIC_WHOLE_STACKS_PERCENT), true, 99);
		results_add_target(s->results, name, "bytes per sample without BPF / tuned perf",
				   ratio(x, without_bpf, tuned, METRIC_BYTES_PER_SAMPLE), false,
				   c.unwound_bytes);
		free(name);
	}
	if (zstd) {
		char *name = xasprintf("%s with -z", c.name);

		add_ratios(s, x, name, zstd, tuned, 0.8, 0.8);
		free(name);
	}
	return 0;
}

static bool has(struct suite *s, const char *command, const char *part)
{
	if (workdir_can_run(s->workdir, command))
		return true;
	warning("leaving out the part '%s': `%s` does not run here.", part, command);
	return false;
}

static int part_default(struct suite *s)
{
	struct experiment *x =
		begin(s, "faultstorm 1 16384 40 read", LONE_STORM, DEFAULT_EVENTS " -c1");
	size_t rings = experiment_add(x, s->workdir, "umrec --capture perf", RECORDER_UMREC,
				      "--capture perf");
	size_t tuned = experiment_add_tuned_perf(x, s->workdir);
	size_t bpftrace = experiment_add_bpftrace(x, s->workdir);

	x->default_events = true;
	if (experiment_run(x, s->workdir, s->err))
		return -1;
	add_added_time(s, x, "default", UMREC_ROW, tuned, 0.5);
	if (bpftrace)
		results_add_target(s->results, "default", "added time / bpftrace",
				   ratio(x, UMREC_ROW, bpftrace, METRIC_ADDED_NS), false, 1);
	add_added_time(s, x, "default without BPF", rings, tuned, 1.25);
	add_ratios(s, x, "default", UMREC_ROW, tuned, 0.5, 1);
	return 0;
}

static int part_stacks(struct suite *s)
{
	struct experiment *x =
		begin(s, "faultstorm 1 16384 12 read, the default events with stacks",
		      "@umrec workload faultstorm 1 16384 12 read", "-c1");
	size_t tuned = experiment_add_tuned_perf(x, s->workdir);

	workdir_add_words(s->workdir, &x->rows.items[UMREC_ROW].flags, "--stacks");
	/* Only the fault has a stack in umrec, so perf dumps none for its completion. */
	workdir_add_words(s->workdir, &x->rows.items[tuned].flags,
			  "-e page-faults/call-graph=dwarf/,minor-faults,major-faults -d");
	if (experiment_run(x, s->workdir, s->err))
		return -1;
	add_added_time(s, x, "default with --stacks", UMREC_ROW, tuned, 0.25);
	add_ratios(s, x, "default with --stacks", UMREC_ROW, tuned, 0.4, 1);
	return 0;
}

static int part_storm(struct suite *s)
{
	return run_comparison(s, (struct comparison){ "storm", "faultstorm 2 16384 60 read", STORM,
						      FAULTS, 0.25, 1.0, .with_every_perf = true,
						      .added = 0.55 });
}

static int part_crowd(struct suite *s)
{
	return run_comparison(s, (struct comparison){ "crowd", "faultstorm 32 4096 4 read", CROWD,
						      STACKS, 0.4, 1.0, .with_every_perf = true });
}

static int part_compile(struct suite *s)
{
	if (!has(s, "g++ --version", "compile"))
		return 0;
	return run_comparison(s, (struct comparison){ "compile", "g++ -O1 -c compile-me.cc",
						      COMPILE, STACKS, 0.5, 1.25, .with_zstd = true,
						      .unwound_cpu = 0.2, .unwound_bytes = 0.1 });
}

static int part_build(struct suite *s)
{
	if (!has(s, "gcc --version", "build"))
		return 0;
	return run_comparison(s, (struct comparison){ "build", "a build of 300 short processes",
						      "sh @build.sh", STACKS, 0.5, 1.25,
						      .unwound_cpu = 0.2, .unwound_bytes = 0.15 });
}

/* This is the shape of the published comparison of perf's modes on 272 CPUs. */
static int part_matrix(struct suite *s)
{
	char *title = xasprintf("matrix %zu %zu", s->workdir->cpus, matrix_size(s->workdir->cpus));
	char *command = xasprintf("@umrec workload %s", title);
	int rc = run_comparison(
		s, (struct comparison){ "matrix", title, command,
					"-e cpu-clock -c 100000 --call-graph dwarf,1024", 0.5, 1.25,
					.with_every_perf = true, .unwound_cpu = 0.5,
					.unwound_bytes = 1 });

	free(command);
	free(title);
	return rc;
}

static int part_several(struct suite *s)
{
	if (!has(s, "g++ --version", "several") || !has(s, "python3 --version", "several") ||
	    !has(s, "sqlite3 --version", "several"))
		return 0;
	return run_comparison(s, (struct comparison){ "several", "g++, python3 and sqlite3 at once",
						      "sh @several.sh", STACKS, 0.5, 1.25,
						      .with_zstd = true });
}

static int part_unprivileged(struct suite *s)
{
	struct experiment *x;
	size_t perf, unwound;

	if (file_read_number(2, "/proc/sys/kernel/perf_event_paranoid") > 2) {
		warning("leaving out the part 'unprivileged': kernel.perf_event_paranoid forbids "
			"it.");
		return 0;
	}
	x = begin(s, "faultstorm 32 4096 4 read, unprivileged", CROWD, STACKS);
	perf = experiment_add(x, s->workdir, "perf --threads -z1", RECORDER_PERF, "--threads -z1");
	unwound = experiment_add(x, s->workdir, "umrec --stacks", RECORDER_UMREC, "--stacks");
	x->unprivileged = true;
	/* Where the kernel wants it, perf does not drop kernel call chains by itself. */
	workdir_add_words(s->workdir, &x->rows.items[perf].flags, "--user-callchains");
	if (experiment_run(x, s->workdir, s->err))
		return -1;
	results_add_target(s->results, "unprivileged", "share kept / perf --threads -z1",
			   ratio(x, UMREC_ROW, perf, METRIC_KEPT_PERCENT), true, 4);
	results_add_target(s->results, "unprivileged with --stacks", "% kept, worst run",
			   experiment_figure(x, unwound, METRIC_KEPT_PERCENT).min, true, 99.9);
	return 0;
}

static int part_startup(struct suite *s)
{
	struct experiment *x =
		begin(s, "true (the time is the recorder's, from start to exit)", "true", "");
	size_t perf = experiment_add(x, s->workdir, "perf", RECORDER_PERF, "");

	experiment_add_tuned_perf(x, s->workdir);
	x->untimed = true;
	if (experiment_run(x, s->workdir, s->err))
		return -1;
	results_add_target(s->results, "startup", "wall time / perf",
			   ratio(x, UMREC_ROW, perf, METRIC_WALL_NS), false, 0.1);
	return 0;
}

/* These figures are only wanted for the summary, so the experiment is dropped from the results. */
static int peak_memory(struct suite *s, const char *command, const char *flags, double *bytes)
{
	struct experiment *x = begin(s, "memory", command, flags);
	struct workdir once = *s->workdir;
	int rc;

	once.runs = 1;
	x->rows.items[0].failure = xstrdup("not needed");
	rc = experiment_run(x, &once, s->err);
	*bytes = median(x, UMREC_ROW, METRIC_PEAK_RSS_BYTES);
	experiment_free(x);
	s->results->experiments.len--;
	return rc;
}

static int part_memory(struct suite *s)
{
	double one, all, brief, tenfold;

	if (peak_memory(s, "sleep 2", "--threads=1", &one) || peak_memory(s, "sleep 2", "", &all) ||
	    peak_memory(s, CROWD, STACKS, &brief) ||
	    peak_memory(s, "@umrec workload faultstorm 32 4096 40 read", STACKS, &tenfold))
		return -1;
	results_add_target(s->results, "memory", "MiB for each further idle reader",
			   s->workdir->cpus > 1
				   ? MAX(all - one, 0) / (double)(s->workdir->cpus - 1) / MIB
				   : NAN,
			   false, 2);
	results_add_target(s->results, "memory", "peak, ten times as long / once", tenfold / brief,
			   false, 1.1);
	return 0;
}

static int replay_once(struct suite *s, struct replay_row *row, struct replay_request request)
{
	struct replay_result r;

	request.rings = row->rings;
	request.slow_sink = row->slow_sink;
	progress("replay of %s through %zu rings", row->corpus, row->rings);
	if (replay_run(s->workdir, &request, &r, s->err))
		return -1;
	*array_push(&row->cpu_ns_per_sample) = (double)r.cpu_ns / (double)r.samples;
	*array_push(&row->raw_bytes_per_cpu_s) = 1e9 * (double)r.raw_bytes / (double)r.cpu_ns;
	*array_push(&row->samples_per_s) = 1e9 * (double)r.samples / (double)r.wall_ns;
	*array_push(&row->file_bytes_per_s) = 1e9 * (double)r.file_bytes / (double)r.wall_ns;
	*array_push(&row->bytes_per_ring) = (double)r.resident_bytes / (double)row->rings;
	return 0;
}

static int replay_corpus(struct suite *s, const char *name, struct replay_request request)
{
	static const size_t rings[] = { 2, 16, 128, REPLAY_MAX_RINGS };
	const size_t sizes = ARRAY_LEN(rings), first = s->results->replays.len;
	struct replay_row *rows;

	for (size_t i = 0; i < 2 * sizes; i++)
		*array_push(&s->results->replays) = (struct replay_row){ .corpus = name,
									 .rings = rings[i % sizes],
									 .slow_sink = i >= sizes };
	rows = s->results->replays.items + first;
	for (size_t i = 0; i < 2 * sizes * MIN(s->workdir->runs, 3); i++) {
		if (replay_once(s, &rows[i % (2 * sizes)], request))
			return -1;
	}
	progress_clear();
	results_add_target(s->results, name, "replay CPU per sample, 512 rings / 2",
			   spread_of(&rows[sizes - 1].cpu_ns_per_sample).median /
				   spread_of(&rows[0].cpu_ns_per_sample).median,
			   false, 1.5);
	return 0;
}

static int replay(struct suite *s, const char *name, const char *recorded, uint64_t samples)
{
	char *path = workdir_path(s->workdir, "out/corpus");
	struct corpus corpus = { 0 };
	struct names argv = { 0 };
	struct run_cost cost;
	int rc;

	workdir_add_words(s->workdir, &argv, "@umrec record -o @out/corpus");
	workdir_add_words(s->workdir, &argv, recorded);
	progress("recording samples for the replay of %s", name);
	rc = workdir_run(s->workdir, &argv, false, &cost, s->err) ||
	     corpus_load(&corpus, path, s->err) ||
	     replay_corpus(s, name,
			   (struct replay_request){ .corpus = &corpus, .samples = samples });
	corpus_free(&corpus);
	names_free(&argv);
	free(path);
	return -rc;
}

/* Enough samples that each of 512 rings fills a chunk or more. */
static int part_replay(struct suite *s)
{
	if (replay(s, "storm", FAULTS " --capture perf -- " STORM, REPLAY_MAX_RINGS * 65536))
		return -1;
	return has(s, "g++ --version", "replay")
		       ? replay(s, "compile", STACKS " -- " COMPILE, REPLAY_MAX_RINGS * 2048)
		       : 0;
}

static const struct {
	const char *name;
	int (*run)(struct suite *s);
} parts_known[] = {
	{ "default", part_default },
	{ "stacks", part_stacks },
	{ "storm", part_storm },
	{ "crowd", part_crowd },
	{ "compile", part_compile },
	{ "build", part_build },
	{ "matrix", part_matrix },
	{ "several", part_several },
	{ "unprivileged", part_unprivileged },
	{ "startup", part_startup },
	{ "memory", part_memory },
	{ "report", reading_measure_speed },
	{ "latency", reading_measure_latency },
	{ "replay", part_replay },
	{ "alloc", clients_measure_alloc },
	{ "markers", clients_measure_markers },
	{ "cuda", cuda_measure },
	{ "export", reading_measure_export },
};

static int choose_parts(const char *list, bool *chosen, struct error *err)
{
	char *copy = xstrdup(list), *rest = copy;
	int rc = 0;

	for (const char *name; !rc && (name = text_next_item(&rest));) {
		size_t i = 0;

		while (i < ARRAY_LEN(parts_known) && strcmp(name, parts_known[i].name) != 0)
			i++;
		if (i < ARRAY_LEN(parts_known))
			chosen[i] = true;
		else
			rc = fail_usage(
				err, "the suite has no part '%s'. See `umrec bench --help`.", name);
	}
	free(copy);
	return rc;
}

int suite_run(const struct workdir *workdir, const char *parts, struct results *results,
	      struct error *err)
{
	struct suite s = { workdir, results, err };
	bool chosen[ARRAY_LEN(parts_known)] = { 0 };

	if ((parts && choose_parts(parts, chosen, err)) ||
	    workdir_write(workdir, "compile-me.cc", compile_me, err) ||
	    workdir_write(workdir, "build.sh", build_script, err) ||
	    workdir_write(workdir, "several.sh", several_programs, err))
		return -1;
	for (size_t i = 0; i < ARRAY_LEN(parts_known); i++) {
		if ((!parts || chosen[i]) && parts_known[i].run(&s))
			return -1;
	}
	return 0;
}
