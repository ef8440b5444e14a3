/* One pass over the timeline hands each item to the part that draws it. docs/perfetto.md. */
#include <errno.h>

#include "export/export.h"
#include "export/perfetto/faults.h"
#include "export/perfetto/gpu.h"
#include "export/perfetto/kernel.h"
#include "export/perfetto/loss.h"
#include "export/perfetto/markers.h"
#include "export/perfetto/samples.h"
#include "read/passes/gpu/names.h"
#include "read/timeline.h"

/* About what a browser's tab can hold. */
#define MANY_EVENTS 5000000

struct perfetto {
	struct trace trace;
	struct draft draft;
	struct tracks tracks;
	struct samples samples;
	struct faults faults;
	struct kernel kernel;
	struct markers markers;
	struct gpu gpu;
	struct loss loss;
};

static void take_sample(struct perfetto *p, const struct item *item)
{
	resolver_enter(&p->trace.resolver, item); /* a tracepoint may have named other threads */
	tracks_thread(&p->tracks);
	samples_put(&p->samples, item);
	faults_take(&p->faults, item);
}

static void take_item(struct perfetto *p, const struct item *item)
{
	struct sideband s;

	markers_take(&p->markers, item);
	if (item_is_sampled(item))
		kernel_take_sample(&p->kernel, item);
	if (item->type == ITEM_SAMPLE && !item->rejected) {
		take_sample(p, item);
	} else if (item->client && client_is_gpu_record(item->client)) {
		gpu_take(&p->gpu, item);
	} else if (item->type == ITEM_SIDEBAND && sideband_parse(item->record, &s)) {
		tracks_take_sideband(&p->tracks, &s, item->time);
		kernel_take_sideband(&p->kernel, item, &s);
	} else if (item->type == ITEM_OTHER && record_is_switch(item->record)) {
		kernel_take_switch(&p->kernel, item);
	} else if (item->type == ITEM_OTHER) {
		loss_take(&p->loss, item);
	}
}

static void start(struct perfetto *p, const struct export_job *job)
{
	trace_init(&p->trace, job);
	p->draft = (struct draft){ &p->trace, { MAIN_SEQUENCE } };
	p->tracks = (struct tracks){ &p->trace, &p->draft };
	p->samples.trace = &p->trace;
	p->markers.tracks = p->gpu.tracks = p->loss.tracks = &p->tracks;
	faults_init(&p->faults, &p->tracks);
	kernel_init(&p->kernel, &p->tracks);
	loss_start(&p->loss);
}

static void finish(struct perfetto *p)
{
	markers_finish(&p->markers);
	faults_finish(&p->faults);
	kernel_finish(&p->kernel);
	loss_finish(&p->loss);
	trace_flush(&p->trace);
	gpu_free(&p->gpu);
	samples_free(&p->samples);
	tracks_free(&p->tracks);
	draft_free(&p->draft);
	trace_fini(&p->trace);
}

int export_perfetto(const struct export_job *job, struct error *err)
{
	bool names_objects = recording_names_objects(job->analysis->r);
	struct timeline *timeline;
	struct perfetto *p = xcalloc(1, sizeof(*p));
	int write_errno;

	(void)err;
	start(p, job);
	timeline = timeline_open(&p->trace.resolver, job->filter,
				 WANT_CAUSES | WANT_REJECTED |
					 (names_objects ? WANT_ALL : WANT_ALL & ~WANT_OBJECTS));
	timeline_on_slice(timeline, markers_take_slice, &p->markers);
	for (const struct item *item; !p->trace.write_errno && (item = timeline_next(timeline));)
		take_item(p, item);
	timeline_close(timeline);
	finish(p);
	write_errno = p->trace.write_errno;
	if (!write_errno && p->trace.events > MANY_EVENTS)
		warning("the trace has %s events, and a browser may not load more than 5 million. "
			"Choose a part with --time, --pid, --cpu or --marker.",
			format_count(p->trace.events).text);
	free(p);
	/* The caller finds the stream's error, and takes its cause from here. */
	errno = write_errno;
	return 0;
}
