#include "cli/input_flags.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/personality.h"

enum {
	SYMFS = FLAG_LONG_ONLY,
	WRAPPER,
};

static const struct flag input_flags[] = {
	{ 'i', "input", "FILE", "the recording, or - for standard input; default umrec.data" },
	{ 0 },
};

static const struct flag symfs_flags[] = {
	{ SYMFS, "symfs", "DIR", "look for the recorded binaries under this root too" },
	{ WRAPPER, "wrapper", "PATTERN",
	  "a function that allocates for its callers, and so is no site" },
	{ 0 },
};

static const struct flag filter_flags[] = {
	{ FLAG_LONG_ONLY + FILTER_PID, "pid", "LIST", "only these processes" },
	{ FLAG_LONG_ONLY + FILTER_TID, "tid", "LIST", "only these threads" },
	{ FLAG_LONG_ONLY + FILTER_COMM, "comm", "LIST", "only threads with these names" },
	{ 'C', "cpu", "LIST", "only these CPUs" },
	{ FLAG_LONG_ONLY + FILTER_EVENT, "event", "LIST", "only these events" },
	{ FLAG_LONG_ONLY + FILTER_ADDR, "addr", "RANGE",
	  "only this data: ADDR, START-END or START+LEN" },
	{ FLAG_LONG_ONLY + FILTER_TIME, "time", "A,B",
	  "only from A to B, in seconds from the start" },
	{ FLAG_LONG_ONLY + FILTER_MARKER, "marker", "NAME", "only within slices of this name" },
	{ FLAG_LONG_ONLY + FILTER_SYM, "sym", "LIST", "only samples in these functions" },
	{ FLAG_LONG_ONLY + FILTER_DSO, "dso", "LIST", "only samples in these binaries" },
	{ FLAG_LONG_ONLY + FILTER_PROGRAM, "program", "LIST", "only processes with these names" },
	{ FLAG_LONG_ONLY + FILTER_OBJECT, "object", "LIST", "only data in these objects" },
	{ FLAG_LONG_ONLY + FILTER_CAUSE, "cause", "LIST", "only faults with these causes" },
	/* The rest are perf's names for the same. */
	{ 'c', "comms", "LIST", NULL },
	{ 'S', "symbols", "LIST", NULL },
	{ 'd', "dsos", "LIST", NULL },
	{ 0 },
};

static int take_input(void *context, int id, const char *value, struct error *err)
{
	struct inputs *inputs = context;

	(void)err;
	if (id == SYMFS)
		inputs->symfs = value;
	else if (id == WRAPPER)
		*array_push(&inputs->wrappers) = xstrdup(value);
	else
		*array_push(&inputs->paths) = value;
	return 0;
}

static int take_filter(void *context, int id, const char *value, struct error *err)
{
	static const int by_letter[] = {
		['C'] = FILTER_CPU, ['c'] = FILTER_COMM, ['S'] = FILTER_SYM, ['d'] = FILTER_DSO
	};

	return filter_add(context, id < FLAG_LONG_ONLY ? by_letter[id] : id - FLAG_LONG_ONLY, value,
			  err);
}

struct flag_group input_flag_group(struct inputs *inputs)
{
	return (struct flag_group){ input_flags, take_input, inputs };
}

struct flag_group symfs_flag_group(struct inputs *inputs)
{
	return (struct flag_group){ symfs_flags, take_input, inputs };
}

struct flag_group filter_flag_group(struct filter *filter)
{
	return (struct flag_group){ filter_flags, take_filter, filter };
}

/* perf reads a pipe on standard input without being told to. One that ends empty is no recording.
 */
static const char *default_input(void)
{
	struct pollfd in = { STDIN_FILENO, POLLIN, 0 };
	struct stat st;

	if (acts_as_perf() && !fstat(in.fd, &st) && S_ISFIFO(st.st_mode) && poll(&in, 1, -1) > 0 &&
	    (in.revents & POLLIN))
		return "-";
	return default_recording();
}

int inputs_parse(struct inputs *inputs, const struct command_line *line, int argc, char **argv,
		 struct error *err)
{
	char **operands;
	int rc = flags_parse(line, argc, argv, &operands, err);

	for (; !rc && *operands; operands++)
		*array_push(&inputs->paths) = *operands;
	if (!rc && !inputs->paths.len)
		*array_push(&inputs->paths) = default_input();
	return rc;
}

int inputs_open_one(const struct inputs *inputs, struct analysis *a, struct intern_pool *pool,
		    struct error *err)
{
	struct file_queue q;
	int rc;

	file_queue_init(&q, inputs->paths.items, inputs->paths.len);
	rc = inputs->may_follow && q.files.len == 1
		     ? analysis_open_live(a, inputs->paths.items[0], pool, inputs->symfs, err)
		     : analysis_open_next(a, &q, pool, inputs->symfs, err);
	if (!rc && q.files.len > 1 && !file_queue_is_empty(&q))
		rc = fail_usage(err, "this reads one recording at a time. Name one file, or "
				     "consecutive parts of one run.");
	a->wrappers = &inputs->wrappers;
	file_queue_free(&q);
	return rc;
}

void inputs_free(struct inputs *inputs)
{
	array_free(&inputs->paths);
	names_free(&inputs->wrappers);
}
