#include "selftest/selftest.h"

#include <signal.h>

#include "base/file.h"
#include "base/scratch.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/flags.h"

enum {
	MANAGED = FLAG_LONG_ONLY,
	TIME_LIMIT,
	DIRECTORY,
};

static const struct flag flags[] = {
	{ 'o', "output", "ARCHIVE",
	  "write the results and the recordings as a .tar.gz, for a bug report" },
	{ MANAGED, "managed", NULL, "also check unified memory, with 4 MiB of managed memory" },
	{ TIME_LIMIT, "time-limit", "TIME", "for each check, in place of two minutes for all" },
	{ DIRECTORY, "dir", "DIR", "where the recordings are written; default $TMPDIR or /tmp" },
	{ 0 },
};

static int take(void *context, int id, const char *value, struct error *err)
{
	struct selftest_options *o = context;

	o->managed |= id == MANAGED;
	if (id == 'o')
		o->archive = value;
	if (id == DIRECTORY)
		o->dir = value;
	if (id == TIME_LIMIT && (!parse_duration(value, NS_PER_S, &o->limit_ns) || !o->limit_ns))
		return fail_usage(err, "bad --time-limit '%s'. Give a time such as 90s or 5min.",
				  value);
	return 0;
}

int command_selftest(int argc, char **argv)
{
	struct selftest_options o = { .dir = file_temp_dir() };
	char *names = selftest_list_names();
	char *about = xasprintf(
		"Records small programs with known answers, to see whether umrec is right on this "
		"machine.\n"
		"Each check passes, fails, or skips with a reason. The status is 1 if any failed.\n"
		"A CHECK is one of these, or a part of such a name, as cuda or bpf:%s",
		names);
	struct command_line line = {
		.usage = "selftest [FLAGS] [CHECK...]",
		.about = about,
		.examples = "  umrec selftest\n"
			    "  sudo umrec selftest --managed -o selftest.tar.gz\n"
			    "  umrec selftest --json cuda mem\n",
		.groups = { json_flag_group(&o.as_json), { flags, take, &o } },
	};
	struct error err;
	int rc = flags_parse(&line, argc, argv, &o.names, &err), failures = 0;

	free(about);
	free(names);
	if (!rc)
		rc = failures = selftest_run(stdout, &o, &err);
	/* A shell's loop ends only if the signal is seen to have ended its command. */
	if (scratch_interrupted()) {
		signal(scratch_interrupted(), SIG_DFL);
		raise(scratch_interrupted());
	}
	return failures > 0 ? STATUS_FAILURE : command_status(rc, &err);
}
