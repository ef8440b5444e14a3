#include "record/plan/ibs_probe.h"

#include <sched.h>
#include <unistd.h>

#include "events/memory.h"
#include "events/open.h"
#include "events/sideband.h"
#include "ringbuf/perf_ring.h"

#define PROBE_PERIOD (16 * 1021)
#define WORDS 4096

/* A few hundred rounds give enough samples, unless the kernel throttles the event meanwhile. */
#define ROUNDS 50000

/* A third or more of the loop below loads or stores, so a kernel that decodes shows it by then. */
#define ENOUGH_SAMPLES 64

static bool sees_only_undecoded(struct perf_ring *ring)
{
	volatile uint32_t words[WORDS] = { 0 };
	size_t samples = 0;

	for (int round = 0; round < ROUNDS && samples < ENOUGH_SAMPLES; round++) {
		const struct perf_event_header *record;
		uint64_t scratch[16];

		for (size_t i = 0; i < WORDS; i++)
			words[i] += words[i / 2];
		perf_ring_refresh(ring);
		for (; (record = perf_ring_peek(ring, scratch)); perf_ring_consume(ring, record)) {
			if (record->type != PERF_RECORD_SAMPLE)
				continue;
			if (memory_operation(record_field(record, 1)))
				return false;
			samples++;
		}
		perf_ring_release(ring);
	}
	return samples >= ENOUGH_SAMPLES;
}

int ibs_probe(const struct event *e, bool cpu_wide, struct error *err)
{
	struct perf_event_attr attr = { .type = e->attr.type,
					.size = sizeof(attr),
					.config2 = e->attr.config2,
					.exclude_kernel = e->attr.exclude_kernel,
					.exclude_hv = e->attr.exclude_hv,
					.sample_period = PROBE_PERIOD,
					.sample_type = PERF_SAMPLE_DATA_SRC };
	int fd = event_open(&attr, cpu_wide ? -1 : 0, cpu_wide ? sched_getcpu() : -1, -1, 0);
	bool is_undecoded = false;
	struct perf_ring ring;

	/* A probe that cannot run proves nothing, and opening the real event will give the reason.
	 */
	if (fd < 0)
		return 0;
	if (!perf_ring_map(&ring, fd, getpagesize())) {
		is_undecoded = sees_only_undecoded(&ring);
		perf_ring_unmap(&ring);
	}
	close(fd);
	return is_undecoded ? fail(err, "this kernel does not tell IBS's loads and stores from "
					"other operations, "
					"so --mem would show nothing. It needs Linux 6.1; page "
					"faults work on any.")
			    : 0;
}
