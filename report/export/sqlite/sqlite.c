#include "report/export/export.h"

int export_sqlite(const struct export_job *job, struct error *err)
{
	(void)job;
	return fail(err, "the sqlite export is not written yet.");
}
