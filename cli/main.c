#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/manual.h"
#include "cli/personality.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *about;
} commands[] = {
	{ "record", command_record, "record page faults or other events" },
	{ "report", command_report, "who faulted, where, how long and how much" },
	{ "diff", command_diff, "what changed between two recordings" },
	{ "top", command_top, "who is faulting now, in a live table" },
	{ "stats", command_stats, "what a recording kept, lost and cost" },
	{ "script", command_script, "every record, in time order" },
	{ "export", command_export,
	  "write for Perfetto, SQLite, a browser, perf or a flame graph" },
	{ "pack", command_pack, "make a recording small, self-contained and safe to share" },
	{ "mark", command_mark, "mark a phase, from a script that is being recorded" },
	{ "bench", command_bench, "what recording costs and keeps, beside perf" },
	{ "workload", command_workload, "run one of the benchmark's programs" },
	{ "list", command_list, "the events that can be recorded here" },
	{ "doctor", command_doctor, "what this machine allows, and how to allow more" },
	{ "selftest", command_selftest, "whether umrec is right on this machine" },
};

int command_status(int rc, const struct error *err)
{
	if (rc >= 0)
		return 0;
	error_print(err);
	return err->usage ? STATUS_USAGE : STATUS_FAILURE;
}

static void print_usage(FILE *out)
{
	fputs("usage: umrec COMMAND [FLAGS]\n\n", out);
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].about);
	fputs("\n`umrec COMMAND --help` says more. Start with: umrec record -- ./your-program\n",
	      out);
	if (acts_as_perf())
		fputs("Under this name the defaults are perf's: cycles, its rates, perf.data and "
		      "its layouts.\n",
		      out);
}

static int run(int argc, char **argv)
{
	struct suggestion near = { .typed = argv[0] };
	struct error err;

	if (!strcmp(argv[0], "help") && argc > 1)
		return run(2, (char *[]){ argv[1], "--help", NULL });
	if (!strcmp(argv[0], "help") || !strcmp(argv[0], "--help") || !strcmp(argv[0], "-h")) {
		print_usage(stdout);
		return 0;
	}
	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "version")) {
		/* Tools choose their flags by the version, and these are the flags of that one. */
		puts(acts_as_perf() ? "perf version 6.1 (umrec " UMREC_VERSION ")"
				    : "umrec " UMREC_VERSION);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
		suggestion_offer(&near, commands[i].name);
		if (strcmp(argv[0], commands[i].name) != 0)
			continue;
		if (argc > 1 && !strcmp(argv[1], "--help=man"))
			manual_print_title(commands[i].name, commands[i].about);
		return commands[i].run(argc, argv);
	}
	if (acts_as_perf())
		error_format(
			&err, true,
			"there is no command '%s' here; see `umrec --help`. For perf's other "
			"commands, run perf itself, on `umrec export -o FILE.perf` if they read "
			"a recording.",
			argv[0]);
	else if (near.best)
		error_format(&err, true, "unknown command '%s'. Did you mean %s?", argv[0],
			     near.best);
	else
		error_format(&err, true, "unknown command '%s'. See `umrec --help`.", argv[0]);
	return command_status(-1, &err);
}

/* If one of the first three were closed, a file would take its number and get our messages. */
static void fill_standard_descriptors(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDONLY)) >= 0 && fd <= STDERR_FILENO)
		;
	if (fd >= 0)
		close(fd);
}

int main(int argc, char **argv)
{
	struct error err;
	int status;

	if (argc < 2) {
		print_usage(stderr);
		return STATUS_USAGE;
	}
	fill_standard_descriptors();
	status = run(argc - 1, argv + 1);
	if (!fflush(stdout) && !ferror(stdout))
		return status;
	return command_status(fail(&err, "cannot write to standard output: %s.", strerror(errno)),
			      &err);
}
