#include "report/export/export.h"

int export_perfetto(const struct export_job *job, struct error *err)
{
	(void)job;
	return fail(err, "the perfetto export is not written yet.");
}
