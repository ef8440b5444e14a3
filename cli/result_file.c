#include "cli/result_file.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"

static const int endings[] = { SIGINT, SIGTERM, SIGHUP };
static char unfinished[PATH_MAX];

static void remove_and_end(int number)
{
	unlink(unfinished);
	signal(number, SIG_DFL);
	raise(number);
}

static void handle_endings(sighandler_t handler)
{
	for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
		if (signal(endings[i], handler) == SIG_IGN)
			signal(endings[i], SIG_IGN);
	}
}

int result_file_open(struct destination *d, const char *path, struct error *err)
{
	/* It comes back as an error from the write. */
	signal(SIGXFSZ, SIG_IGN);
	if (destination_open(d, path, err))
		return -1;
	snprintf(unfinished, sizeof(unfinished), "%s", d->temp_path ? d->temp_path : "");
	handle_endings(remove_and_end);
	return 0;
}

void result_file_close(struct destination *d)
{
	destination_close(d);
	handle_endings(SIG_DFL);
}
