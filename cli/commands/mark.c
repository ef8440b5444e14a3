#include "base/buffer.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "format/client.h"
#include "ringbuf/handover.h"

static const struct flag flags[] = {
	{ 'b', "begin", NULL, "begin a slice of this name" },
	{ 'e', "end", NULL, "end the slice of this name, or without one the latest" },
	{ 0 },
};

static int take(void *context, int id, const char *value, struct error *err)
{
	int *chosen = context;

	(void)value;
	if (*chosen && *chosen != id)
		return fail_usage(err,
				  "a mark cannot both begin and end a slice. Give one of them.");
	*chosen = id;
	return 0;
}

/* A script must run the same without the recorder, so a failure to send is none. */
static int send_mark(int chosen, char *const *words, struct error *err)
{
	struct handover_address address;
	struct buffer line = { 0 };

	if (!*words && chosen != 'e')
		return fail_usage(err, "mark needs a name, as in: umrec mark loading");
	buffer_printf(&line, "%s", chosen == 'b' ? "begin" : chosen == 'e' ? "end" : "mark");
	for (; *words; words++)
		buffer_printf(&line, " %.*s", CLIENT_MAX_TEXT, *words);
	line.len = MIN(line.len, CLIENT_MAX_TEXT);
	for (char *at = buffer_string(&line); (at = strchr(at, '\n'));)
		*at = ' ';
	if (handover_find(&address))
		handover_send(&address, (struct handover_hello){ .source = SOURCE_LINES },
			      buffer_string(&line), -1);
	buffer_free(&line);
	return 0;
}

int command_mark(int argc, char **argv)
{
	int chosen = 0;
	struct command_line line = {
		.usage = "mark [--begin | --end] NAME",
		.about = "Marks a moment or a slice, from a script that `umrec record` runs. A "
			 "plain mark starts a\n"
			 "phase that lasts until the next. Outside a recording it does nothing.",
		.examples = "  umrec mark configure; ./configure; umrec mark build; make\n"
			    "  umrec mark --begin tests; make check; umrec mark --end tests\n",
		.groups = { { flags, take, &chosen } },
	};
	struct error err;
	char **words;
	int rc = flags_parse(&line, argc, argv, &words, &err);

	return command_status(rc ? rc : send_mark(chosen, words, &err), &err);
}
