#include "record/output/part.h"

#include "base/units.h"

struct part *part_open(const char *path, struct error *err)
{
	struct part *p = xcalloc(1, sizeof(*p));

	if (path ? destination_open(&p->destination, path, err)
		 : destination_open_memory(&p->destination, err)) {
		free(p);
		return NULL;
	}
	p->output = output_open(&p->destination);
	return p;
}

int part_close(struct part *p)
{
	int rc;

	if (!p)
		return 0;
	meta_writer_close(&p->meta_writer);
	output_close(p->output);
	rc = destination_close(&p->destination);
	schema_free(status_schema, &p->status);
	array_free(&p->disabled);
	free(p);
	return rc;
}

int part_check(const struct part *p, struct error *err)
{
	int code = output_error(p->output);

	return code ? destination_explain(&p->destination, code, err) : 0;
}

/* io_uring's workers are threads of this process, so their time is in its CPU time. */
int part_put_status(struct part *p)
{
	p->status.recorder_cpu_ns =
		(p->cpu_until ? p->cpu_until : clock_ns(CLOCK_PROCESS_CPUTIME_ID)) - p->cpu_from;
	return meta_writer_put_status(&p->meta_writer, &p->status);
}
