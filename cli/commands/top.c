#include <strings.h>

#include "base/units.h"
#include "cli/commands.h"
#include "cli/commands/top/loop.h"
#include "cli/record_flags.h"

#define LEAST_INTERVAL_NS (100 * NS_PER_MS)

enum {
	VIEW = FLAG_LONG_ONLY,
	BY,
	TOP,
	CAPTURE,
};

/* These have the letters of `umrec record`, whose group takes them. */
static const struct flag recorder_flags[] = {
	{ 'a', "all-cpus", NULL, "watch every CPU; the default without another target" },
	{ 'C', "cpu", "LIST", "watch these CPUs, such as 0-3,8" },
	{ 'p', "pid", "LIST", "watch these running processes" },
	{ 't', "tid", "LIST", "watch these running threads" },
	{ 'G', "cgroup", "NAME", "watch this control group" },
	{ 'm', "mmap-pages", "SIZE", "each CPU's ring, in pages or with a unit: 128, 8M" },
	{ 0 },
};

static const struct flag flags[] = {
	{ CAPTURE, "capture", "HOW", "bpf, perf, or auto (default): BPF where it is possible" },
	{ 'd', "interval", "TIME", "refresh this often, such as 5 (seconds) or 500ms; default 1" },
	{ 'n', "iterations", "N", "quit after N refreshes" },
	{ VIEW, "view", "WHAT", "the rows: processes (default), programs, code or causes" },
	{ BY, "by", "WHAT", "rank by faults (default), time or major" },
	{ TOP, "top", "N", "only the first N rows; default: what fits the screen, or else 20" },
	{ 0 },
};

/* Returns the position of @word, or -1. */
static int find_word(const char *const *words, int count, const char *word)
{
	while (count-- && strcasecmp(words[count], word) != 0)
		;
	return count;
}

static int take(void *context, int id, const char *value, struct error *err)
{
	int view = find_word(top_view_names, TOP_VIEWS, value);
	/* `umrec report` has this word for the same order. */
	int order = strcasecmp(value, "samples") ? find_word(top_order_names, TOP_ORDERS, value)
						 : ORDER_FAULTS;
	struct top_options *o = context;
	uint64_t *count = id == TOP ? &o->max_rows : &o->max_refreshes;

	switch (id) {
	case CAPTURE:
		return capture_choice_parse(&o->record.resources.capture, value, err);
	case 'd':
		if (parse_duration(value, NS_PER_S, &o->interval_ns) &&
		    o->interval_ns >= LEAST_INTERVAL_NS)
			return 0;
		return fail_usage(err, "bad --interval '%s'. Give a time of at least %s.", value,
				  format_duration(LEAST_INTERVAL_NS).text);
	case VIEW:
		if (view < 0)
			return fail_usage(
				err, "bad --view '%s'. Give processes, programs, code or causes.",
				value);
		o->view = view;
		return 0;
	case BY:
		if (order < 0)
			return fail_usage(err, "bad --by '%s'. Give faults, time or major.", value);
		o->order = order;
		return 0;
	default:
		if (parse_count(value, count) && *count)
			return 0;
		return fail_usage(err, "bad %s '%s'. Give a number above 0.",
				  id == TOP ? "--top" : "-n", value);
	}
}

int command_top(int argc, char **argv)
{
	struct top_options o = { .interval_ns = NS_PER_S };
	struct target_options *target = &o.record.target;
	struct command_line line = {
		.usage = "top [FLAGS] [-a | -p PIDS | -G CGROUP | -- COMMAND...]",
		.about = "Shows page faults as they happen, by process, code or cause, with rates, "
			 "latency and loss.\nWithout a terminal it prints one table after another.",
		.examples = "  sudo umrec top\n"
			    "  umrec top -p 1234 --view causes\n"
			    "  umrec top --view programs -- make -j8\n"
			    "  umrec top -G system.slice -d 10 -n 360 > faults.log\n",
		.groups = { { recorder_flags, record_flag_group(&o.record).take, &o.record },
			    { flags, take, &o } },
		.runs_command = true,
	};
	struct error err;
	char **command;
	int rc, status;

	record_options_init(&o.record);
	o.record.argv = argv;
	rc = flags_parse(&line, argc, argv, &command, &err);
	target->command = *command ? command : NULL;
	if (!*command && !target_is_cpu_wide(target) && !target->pids.len && !target->tids.len)
		target->all_cpus = true;
	status = rc ? command_status(rc, &err) : top_run(&o);
	record_options_free(&o.record);
	return status;
}
