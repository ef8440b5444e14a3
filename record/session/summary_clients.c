#include "record/session/summary_clients.h"

#include <unistd.h>

#include "base/units.h"

static const char *const nouns[SOURCE_COUNT] = {
	[SOURCE_ALLOC] = "allocator",
	[SOURCE_MARKERS] = "umrec.h",
	[SOURCE_CUDA] = "CUDA",
	[SOURCE_LINES] = "text marker",
	[SOURCE_TRACE_MARKER] = "trace_marker",
	[SOURCE_GPU_COUNTERS] = "GPU counter",
};

bool clients_have_loss(const struct client_totals *totals)
{
	for (int source = 0; source < SOURCE_COUNT; source++) {
		if (client_total_has_loss(&totals->sources[source]))
			return true;
	}
	return false;
}

static const char *remedy(enum client_source source, const struct client_total *total)
{
	if (total->dropped && source == SOURCE_ALLOC)
		return "Record fewer with --alloc-min or --alloc=mmap. ";
	if (total->dropped && source == SOURCE_MARKERS)
		return "The recorder fell behind, or a signal handler made one during another. ";
	if (total->dropped)
		return "The recorder or its output fell behind. ";
	if (total->cut_short)
		return "A process that is killed, execs or outlives the recording loses up to a "
		       "second of them. ";
	if (total->bad_times && source == SOURCE_MARKERS)
		return "Take a marker's own times from umrec_now(). ";
	return "";
}

static void print_counts(const struct client_totals *totals)
{
	struct buffer kept = { 0 };

	for (int source = 1; source < SOURCE_COUNT; source++) {
		const struct client_total *total = &totals->sources[source];

		if (total->records)
			buffer_printf(&kept, "%s%s %s record%s", kept.len ? ", " : "",
				      format_count(total->records).text, nouns[source],
				      plural(total->records));
	}
	if (kept.len)
		notice("also %s.", buffer_string(&kept));
	buffer_free(&kept);
	for (int source = 1; source < SOURCE_COUNT; source++) {
		char *loss = client_total_describe_loss(&totals->sources[source]);

		if (*loss)
			warning("%s records were lost: %s. %sWhen and where: umrec stats",
				nouns[source], loss, remedy(source, &totals->sources[source]));
		free(loss);
	}
}

/* It is the driver that loads umrec's library, so without one nothing can report back. */
static void warn_of_no_cuda(void)
{
	if (access("/proc/driver/nvidia/version", F_OK) && access("/dev/dxg", F_OK))
		warning("no GPU data: no NVIDIA driver is loaded. Install one, and check that "
			"nvidia-smi works.");
	else
		warning("no GPU data: no process initialised CUDA. Check that the program uses the "
			"GPU, and keeps CUDA_INJECTION64_PATH in its environment.");
}

void clients_print_summary(const struct client_totals *totals)
{
	print_counts(totals);
	array_for_each (problem, &totals->problems)
		warning("%s", *problem);
	if (totals->injects_cuda && !totals->sources[SOURCE_CUDA].clients)
		warn_of_no_cuda();
}
