#include "report/export/export.h"

int export_html(const struct export_job *job, struct error *err)
{
	(void)job;
	return fail(err, "the html export is not written yet.");
}
