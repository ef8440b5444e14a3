#include "selftest/selftest.h"

#include <strings.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/json.h"
#include "base/scratch.h"
#include "base/text.h"
#include "selftest/archive.h"
#include "selftest/checks/checks.h"

/* The rest of the two minutes is for killing a command that hangs, and for the archive. */
#define TOTAL_LIMIT_NS (110 * NS_PER_S)
#define HELP_COLUMNS 80

static const struct known_check {
	const char *name;
	void (*run)(struct check *c);
	unsigned int limit_s;
	const char *capture;
} known_checks[] = {
	{ "faults-perf", check_faults, 20, "perf" },
	{ "faults-bpf", check_faults, 20, "bpf" },
	{ "loss-perf", check_loss, 20, "perf" },
	{ "loss-bpf", check_loss, 20, "bpf" },
	{ "stacks-perf", check_stacks, 20, "perf" },
	{ "stacks-bpf", check_stacks, 20, "bpf" },
	{ "causes-perf", check_causes, 20, "perf" },
	{ "causes-bpf", check_causes, 20, "bpf" },
	{ "alloc", check_alloc, 20 },
	{ "cycles", check_cycles, 20 },
	{ "mem", check_mem, 30 },
	{ "cuda-kernels", check_cuda_kernels, 45 },
	{ "cuda-copies", check_cuda_copies, 45 },
	{ "cuda-nvtx", check_cuda_nvtx, 45 },
	{ "cuda-graph", check_cuda_graph, 45 },
	{ "cuda-stacks", check_cuda_stacks, 45 },
	{ "cuda-device", check_cuda_device, 45 },
	{ "cuda-counters", check_cuda_counters, 45 },
	{ "cuda-clock", check_cuda_clock, 45 },
	{ "cuda-sigterm", check_cuda_sigterm, 45 },
	{ "cuda-managed", check_cuda_managed, 45 },
};

static const char *const result_names[RESULTS] = { NULL, "pass", "fail", "skip" };

struct selftest {
	const struct selftest_options *options;
	struct runner runner;
	uint64_t start;
	ARRAY(struct check) checks;
	size_t counts[RESULTS];
};

char *selftest_list_names(void)
{
	struct buffer text = { 0 };

	for (size_t i = 0, line = 0; i < ARRAY_LEN(known_checks); i++) {
		if (!i || text.len - line + strlen(known_checks[i].name) >= HELP_COLUMNS) {
			buffer_printf(&text, "\n ");
			line = text.len;
		}
		buffer_printf(&text, " %s", known_checks[i].name);
	}
	return buffer_string(&text);
}

/* A family is the part of a name on either side of its hyphen: "cuda", "loss", "bpf". */
static bool is_named(const char *name, const char *word)
{
	const char *hyphen = strchrnul(name, '-');
	size_t len = hyphen - name;

	return !strcasecmp(name, word) || (!strncasecmp(name, word, len) && !word[len]) ||
	       (*hyphen && !strcasecmp(hyphen + 1, word));
}

static int choose_word(const char *word, bool *chosen, struct error *err)
{
	struct suggestion near = { .typed = word };
	bool found = false;

	for (size_t i = 0; i < ARRAY_LEN(known_checks); i++) {
		suggestion_offer(&near, known_checks[i].name);
		if (is_named(known_checks[i].name, word))
			found = chosen[i] = true;
	}
	if (found)
		return 0;
	return near.best
		       ? fail_usage(err, "unknown check '%s'. Did you mean %s?", word, near.best)
		       : fail_usage(err, "unknown check '%s'. See `umrec selftest --help`.", word);
}

static int choose(char **names, bool *chosen, struct error *err)
{
	size_t words = 0;

	for (; *names; names++) {
		for (const char *word; (word = text_next_item(names)); words++) {
			if (choose_word(word, chosen, err))
				return -1;
		}
	}
	for (size_t i = 0; !words && i < ARRAY_LEN(known_checks); i++)
		chosen[i] = true;
	return 0;
}

static const struct check *run_check(struct selftest *s, const struct known_check *known)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC), spent = MIN(now - s->start, TOTAL_LIMIT_NS);
	struct check *c = array_push(&s->checks);

	*c = (struct check){ known->name, known->capture, s->options->managed, &s->runner,
			     s->options->limit_ns };
	if (!c->limit_ns)
		c->limit_ns = MIN(known->limit_s * NS_PER_S, TOTAL_LIMIT_NS - spent);
	c->deadline = MAX(now + c->limit_ns, c->limit_ns);
	buffer_printf(&s->runner.transcript, "# %s\n", c->name);
	if (c->limit_ns)
		known->run(c);
	else
		check_skip(c, "the two minutes are over. Run it alone, or give --time-limit.");
	s->counts[c->result]++;
	return c;
}

static void print_check(FILE *out, const struct check *c)
{
	fprintf(out, "%-5s %-14s ", c->result == RESULT_FAIL ? "FAIL" : result_names[c->result],
		c->name);
	text_print(out, c->detail);
	putc('\n', out);
	fflush(out);
}

static void print_summary(FILE *out, const struct selftest *s)
{
	fprintf(out, "\n%zu passed, %zu failed and %zu skipped, in %s.\n", s->counts[RESULT_PASS],
		s->counts[RESULT_FAIL], s->counts[RESULT_SKIP],
		format_duration(clock_ns(CLOCK_MONOTONIC) - s->start).text);
	if (s->counts[RESULT_SKIP] == s->checks.len)
		fputs("Nothing was checked, so this says nothing of whether umrec is right here.\n",
		      out);
	if (s->counts[RESULT_FAIL] && !s->options->archive)
		fputs("For a bug report, run it again with -o selftest.tar.gz.\n", out);
	fflush(out);
}

static void print_json(FILE *out, const struct selftest *s)
{
	struct json j = { .out = out };
	struct utsname system = { 0 };

	uname(&system);
	json_begin_object(&j, NULL);
	json_count(&j, "schema_version", 1);
	json_string(&j, "umrec", UMREC_VERSION);
	json_string(&j, "kernel", system.release);
	json_string(&j, "machine", system.machine);
	json_count(&j, "elapsed_ns", clock_ns(CLOCK_MONOTONIC) - s->start);
	json_begin_array(&j, "checks");
	array_for_each (c, &s->checks) {
		json_begin_object(&j, NULL);
		json_string(&j, "name", c->name);
		json_string(&j, "result", result_names[c->result]);
		json_string(&j, "detail", c->detail);
		json_end_object(&j);
	}
	json_end_array(&j);
	json_end_object(&j);
}

static int run_checks(FILE *out, struct selftest *s, const bool *chosen, struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(known_checks); i++) {
		const struct check *c;

		if (!chosen[i])
			continue;
		progress("checking %s", known_checks[i].name);
		c = run_check(s, &known_checks[i]);
		progress_clear();
		if (scratch_interrupted())
			return fail(err, "the self-test was interrupted.");
		if (!s->options->as_json)
			print_check(out, c);
	}
	(s->options->as_json ? print_json : print_summary)(out, s);
	return 0;
}

static int write_archive(struct selftest *s, struct destination *d, struct error *err)
{
	struct archive_text texts[] = { { "results.json" }, { "commands.txt" } };
	char *results = NULL;
	size_t len;
	FILE *out = open_memstream(&results, &len);
	int rc;

	if (!out)
		out_of_memory();
	print_json(out, s);
	fclose(out);
	/* What this machine allows belongs in every report, whichever checks ran. */
	runner_run(&s->runner, "doctor --json", clock_ns(CLOCK_MONOTONIC) + 3 * NS_PER_S);
	texts[0].text = results;
	texts[1].text = buffer_string(&s->runner.transcript);
	rc = archive_save(d, texts, ARRAY_LEN(texts), s->runner.dir, err);
	free(results);
	return rc;
}

int selftest_run(FILE *out, const struct selftest_options *options, struct error *err)
{
	struct selftest s = { options, .start = clock_ns(CLOCK_MONOTONIC) };
	bool chosen[ARRAY_LEN(known_checks)] = { false };
	struct destination archive;
	int rc;

	if (choose(options->names, chosen, err))
		return -1;
	rc = runner_open(&s.runner, options->dir);
	if (rc)
		rc = fail(err, "cannot write in '%s': %s. Choose another place with --dir.",
			  options->dir, strerror(-rc));
	else if (!options->archive)
		rc = run_checks(out, &s, chosen, err);
	else if (!(rc = archive_open(&archive, options->archive, err))) {
		rc = run_checks(out, &s, chosen, err) ? -1 : write_archive(&s, &archive, err);
		destination_close(&archive);
	}
	runner_close(&s.runner);
	array_free(&s.checks);
	return rc ? rc : (int)s.counts[RESULT_FAIL];
}
