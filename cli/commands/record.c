#include "cli/commands.h"
#include "cli/record_flags.h"
#include "cli/run_flags.h"
#include "record/session/session.h"

enum {
	FAIL_ON_LOSS = FLAG_LONG_ONLY,
};

static const struct flag flags[] = {
	{ 'o', "output", "FILE",
	  "default umrec.data; - is standard output; may have %h, %p, %q{VAR}" },
	{ FAIL_ON_LOSS, "fail-on-loss", NULL, "exit with status 1 if anything was lost" },
	{ 'q', "quiet", NULL, "print only errors" },
	{ 'v', "verbose", NULL, "print the events' attributes and the resource plan" },
	{ 0 },
};

struct arguments {
	struct record_options options;
	bool fail_on_loss;
};

static int take(void *context, int id, const char *value, struct error *err)
{
	struct arguments *a = context;

	(void)err;
	if (id == 'o')
		a->options.output = value;
	else if (id == FAIL_ON_LOSS)
		a->fail_on_loss = true;
	else
		message_set_verbosity(id == 'q' ? VERBOSITY_QUIET : VERBOSITY_DETAIL);
	return 0;
}

static int record(const struct arguments *a)
{
	struct error err;
	struct session *session = session_new(&a->options);
	const struct summary *summary = session_record(session, &err);

	if (!summary) {
		error_print(&err);
		return session_close(session, err.usage ? STATUS_USAGE : 0);
	}
	summary_print(summary);
	if (!a->fail_on_loss || !summary_has_loss(summary))
		return session_close(session, 0);
	return session_close(
		session,
		command_status(fail(&err, "records were lost, and --fail-on-loss was given."),
			       &err));
}

int command_record(int argc, char **argv)
{
	struct arguments a = { 0 };
	struct command_line line = {
		.usage = "record [FLAGS] [-- COMMAND...]",
		.about = "Records a command, running tasks or whole CPUs, and counts whatever is "
			 "lost.",
		.examples =
			"  umrec record -- ./app\n"
			"  umrec record -a --threads=numa -e cycles -g -- sleep 10\n"
			"  umrec record -a --flight-recorder=30s    # kill -USR2 writes a file\n"
			"  mpirun umrec record -o 'run.%h.%q{OMPI_COMM_WORLD_RANK}' -- ./app\n"
			"  umrec record -p 1234 --call-graph dwarf -o - | ssh host 'cat > "
			"app.data'\n",
		.groups = { { flags, take, &a },
			    record_flag_group(&a.options),
			    run_flag_group(&a.options) },
		.runs_command = true,
	};
	struct error err;
	char **command;
	int rc, status;

	record_options_init(&a.options);
	a.options.argv = argv;
	rc = flags_parse(&line, argc, argv, &command, &err);
	rc = rc ? rc : run_flags_check(&a.options, &err);
	a.options.target.command = *command ? command : NULL;
	status = rc ? command_status(rc, &err) : record(&a);
	record_options_free(&a.options);
	return status;
}
