#include "cli/personality.h"

#include <errno.h>
#include <string.h>

bool acts_as_perf(void)
{
	const char *name = program_invocation_short_name;

	return !strcmp(name, "umrec-perf") || !strcmp(name, "perf");
}

const char *default_recording(void)
{
	return acts_as_perf() ? "perf.data" : "umrec.data";
}
