#include <signal.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/perf_flags.h"
#include "cli/personality.h"
#include "cli/record_flags.h"
#include "cli/run_flags.h"
#include "record/session/session.h"

enum {
	FAIL_ON_LOSS = FLAG_LONG_ONLY,
	TIMESTAMP_FILENAME,
	DRY_RUN,
};

static const struct flag flags[] = {
	{ 'o', "output", "FILE",
	  "default umrec.data; - is standard output; may have %h, %p, %q{VAR}" },
	{ TIMESTAMP_FILENAME, "timestamp-filename", NULL, "add the date and time to that name" },
	{ DRY_RUN, "dry-run", NULL, "check the flags and events, and record nothing" },
	{ FAIL_ON_LOSS, "fail-on-loss", NULL, "exit with status 1 if anything was lost" },
	{ 'q', "quiet", NULL, "print only errors" },
	{ 'v', "verbose", NULL, "print the events' attributes and the resource plan" },
	{ 0 },
};

struct arguments {
	struct record_options options;
	bool fail_on_loss, dry_run;
};

static int take(void *context, int id, const char *value, struct error *err)
{
	struct arguments *a = context;

	(void)err;
	if (id == 'o')
		a->options.output = value;
	else if (id == FAIL_ON_LOSS)
		a->fail_on_loss = true;
	else if (id == TIMESTAMP_FILENAME)
		a->options.stamps_output = true;
	else if (id == DRY_RUN)
		a->dry_run = true;
	else
		message_set_verbosity(id == 'q' ? VERBOSITY_QUIET : VERBOSITY_DETAIL);
	return 0;
}

static void take_perfs_defaults(struct record_options *o)
{
	struct target_options *t = &o->target;

	o->sampling.perfs_rates = true;
	if (!o->events.len && !o->memory)
		*array_push(&o->events) = "cycles";
	/* This one is defined by every fault, so it brings them along. */
	o->sampling.completions |= o->sampling.populated;
	if (!t->command && !t->pids.len && !t->tids.len && !t->user && !target_is_cpu_wide(t))
		t->all_cpus = true;
}

/* Whoever types -F without -e most likely expects perf's default event. */
static void explain_frequency(const struct record_options *o)
{
	char *rest;

	if (!o->sampling.frequency || o->events.len || o->memory)
		return;
	rest = text_join_command(o->argv + 1);
	notice("without -e, this records page faults, and not CPU time as perf does. For that, "
	       "run: umrec record -e cycles %s",
	       rest);
	free(rest);
}

/* perf dies of the signal that ended its command, and tools tell that from a failure. */
static void die_like_perf(int status)
{
	int number = status - 128;
	sigset_t set;

	if (number != SIGINT && number != SIGTERM)
		return;
	sigemptyset(&set);
	sigaddset(&set, number);
	signal(number, SIG_DFL);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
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
			    run_flag_group(&a.options),
			    perf_flag_group() },
		.runs_command = true,
	};
	struct error err;
	char **command;
	int rc, status;

	record_options_init(&a.options);
	a.options.output = default_recording();
	a.options.argv = argv;
	rc = flags_parse(&line, argc, argv, &command, &err);
	rc = rc ? rc : run_flags_check(&a.options, &err);
	a.options.target.command = *command ? command : NULL;
	if (acts_as_perf())
		take_perfs_defaults(&a.options);
	if (!rc)
		explain_frequency(&a.options);
	if (!rc && a.dry_run)
		rc = setup_check_events(&a.options, &err);
	status = rc || a.dry_run ? command_status(rc, &err) : record(&a);
	record_options_free(&a.options);
	if (acts_as_perf())
		die_like_perf(status);
	return status;
}
