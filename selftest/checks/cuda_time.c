/* The checks of a GPU's clock, and of what is left when a CUDA program is ended. */
#include <signal.h>

#include "selftest/checks/checks.h"
#include "selftest/checks/evidence.h"
#include "selftest/programs/programs.h"

/* A drift of 30 ppm, which real GPUs have shown, comes to a tenth of this during the check. */
#define MOST_CLOCK_ERROR_NS 600000
#define ROUNDS_AT_EACH_END (CLOCK_ROUNDS / 4)

/* The CPU saw a kernel end @lag_ns after the GPU did. The least lag has the least noise. */
struct sighting {
	int64_t time, lag_ns;
};

static void keep_least(struct sighting *least, struct sighting seen)
{
	if (!least->time || seen.lag_ns < least->lag_ns)
		*least = seen;
}

void check_cuda_clock(struct check *c)
{
	struct gpu_run run = read_gpu_records(c, "gpu-clock", 0);
	struct sighting early = { 0 }, late = { 0 };
	size_t rounds = 0;
	int64_t error = 0;
	int drift_ppm;

	value_for_each (kernel, run.records) {
		const struct value *round = value_at(value_get(run.truth, "rounds"), rounds);
		int64_t start = (int64_t)(value_number(run.stats, "start_time") +
					  value_number(kernel, "time"));
		int64_t end = (int64_t)(start + value_number(kernel, "duration_ns"));
		int64_t before = (int64_t)value_number(round, "before"),
			after = (int64_t)value_number(round, "after");

		if (!is_kernel(kernel, KNOWN_WAIT))
			continue;
		error = MAX(error, MAX(before - start, end - after));
		if (rounds < ROUNDS_AT_EACH_END)
			keep_least(&early, (struct sighting){ after, after - end });
		if (++rounds > CLOCK_ROUNDS - ROUNDS_AT_EACH_END)
			keep_least(&late, (struct sighting){ after, after - end });
	}
	check_equal(c, rounds, CLOCK_ROUNDS, "kernels");
	drift_ppm = (int)((early.lag_ns - late.lag_ns) * 1000 /
			  MAX((late.time - early.time) / 1000, 1));
	if (error > MOST_CLOCK_ERROR_NS)
		check_fail(c,
			   "a kernel is shown %s outside the time from its launch to the end of "
			   "the wait for it. The GPU's clock drifts by about %d ppm.",
			   format_duration(error).text, drift_ppm);
	check_pass(c,
		   "%d kernels lie within %s of their true times. The GPU's clock drifts by about "
		   "%d ppm.",
		   CLOCK_ROUNDS, format_duration(MAX(error, 1000)).text, drift_ppm);
}

void check_cuda_sigterm(struct check *c)
{
	struct gpu_run run = read_gpu_records(c, "gpu-sigterm", 128 + SIGTERM);
	uint64_t kernels = 0;

	value_for_each (kernel, run.records)
		kernels += is_kernel(kernel, KNOWN_WAIT);
	check_equal(c, kernels, SIGTERM_KERNELS, "kernels that had ended 2 s before SIGTERM");
	if (value_number(run.account, "cut_short") != true)
		check_fail(c, "the recording does not say that the program's last GPU records may "
			      "be missing.");
	check_pass(c,
		   "after SIGTERM the file is whole, has all %d kernels, and says that it was cut "
		   "short.",
		   SIGTERM_KERNELS);
}
