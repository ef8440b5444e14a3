#include "client/cuda/counters.h"

#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/core/link.h"
#include "client/cuda/library.h"

#define PARAMETER(name) "/sys/module/nvidia_uvm/parameters/uvm_perf_prefetch_" name
#define ALL_KINDS (UM_KINDS - 1)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUptiResult untold;
static bool settled, are_on, has_context;
static atomic_bool saw_allocation, saw_record;

static bool read_parameter(const char *path, uint64_t *value)
{
	FILE *file = fopen(path, "re");
	char text[32];
	bool found = file && fgets(text, sizeof(text), file);

	if (file)
		fclose(file);
	if (found)
		*value = strtoull(text, NULL, 10);
	return found;
}

/* The record also says that the counters are on. */
static void send_parameters(void)
{
	struct client_record r = { .type = CLIENT_UM_DRIVER,
				   .value_count = VALUE_COUNT(r.driver),
				   .time = link_now(),
				   .driver = UM_DRIVER_DEFAULTS };

	r.driver.is_assumed =
		!read_parameter(PARAMETER("enable"), &r.driver.prefetch_enabled) ||
		!read_parameter(PARAMETER("threshold"), &r.driver.prefetch_threshold) ||
		!read_parameter(PARAMETER("min_faults"), &r.driver.prefetch_min_faults);
	link_send(&r);
}

static bool has_several_gpus(void)
{
	const char *visible = getenv("CUDA_VISIBLE_DEVICES");
	glob_t found;
	bool several;

	if (visible && !strchr(visible, ','))
		return false;
	several = !glob("/proc/driver/nvidia/gpus/*", GLOB_NOSORT, NULL, &found) &&
		  found.gl_pathc > 1;

	globfree(&found);
	return several;
}

static CUptiResult configure(uint32_t kinds, CUpti_ActivityUnifiedMemoryCounterScope scope)
{
	CUpti_ActivityUnifiedMemoryCounterConfig config[ALL_KINDS];

	for (uint32_t i = 0; i < kinds; i++)
		config[i] = (CUpti_ActivityUnifiedMemoryCounterConfig){ scope, i + 1, 0, 1 };
	return cupti.cuptiActivityConfigureUnifiedMemoryCounter(config, kinds);
}

static bool asked_too_much(CUptiResult result)
{
	return result == CUPTI_ERROR_INVALID_PARAMETER || result == CUPTI_ERROR_NOT_SUPPORTED;
}

/* The scope is deprecated. NVIDIA's sample gives one device; with several, all are asked first. */
static CUptiResult switch_on(void)
{
	CUptiResult result = CUPTI_ERROR_INVALID_PARAMETER;
	uint32_t kinds = ALL_KINDS;
	bool several = has_several_gpus(), only_first;

	if (several)
		result = configure(kinds,
				   CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES);
	only_first = several && result;
	while (asked_too_much(result) && kinds >= UM_DTOH) {
		result = configure(
			kinds, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_SINGLE_DEVICE);
		kinds /= asked_too_much(result) ? 2 : 1;
	}
	if (!result)
		result = cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
	if (!result && only_first)
		link_note(NOTE_PROBLEM, CUPTI_ERROR_NOT_SUPPORTED,
			  "CUPTI took the unified-memory counters for the first GPU only, so the "
			  "others' may be missing. Choose one with CUDA_VISIBLE_DEVICES.");
	if (!result && kinds < ALL_KINDS)
		link_note(NOTE_PROBLEM, CUPTI_ERROR_NOT_SUPPORTED,
			  kinds == UM_DTOH
				  ? "this GPU reports migrations to and from the host, but no "
				    "faults. Those need Pascal or later."
				  : "this GPU reports no thrashing, throttling, remote maps or "
				    "migrations between GPUs. A newer driver may.");
	return result;
}

static void tell(void)
{
	if (untold)
		cupti_complain("no unified-memory data", untold);
	untold = CUPTI_SUCCESS;
	settled = true;
}

/* Before a context exists, CUPTI may call the system or the GPU unsupported when it is not. */
void counters_try(enum counter_chance chance)
{
	/* CUPTI may make a driver call of its own meanwhile, and so call us again. */
	static THREAD_LOCAL bool trying;

	if (trying)
		return;
	trying = true;
	pthread_mutex_lock(&lock);
	has_context |= chance == CHANCE_CONTEXT;
	if (!settled) {
		untold = switch_on();
		are_on = !untold;
		if (are_on)
			send_parameters();
		if (are_on || chance == CHANCE_ALLOCATED ||
		    (has_context && cupti_known_refusal(untold)))
			tell();
	}
	pthread_mutex_unlock(&lock);
	trying = false;
}

void counters_saw_allocation(void)
{
	saw_allocation = true;
}

void counters_saw_record(void)
{
	if (!saw_record)
		saw_record = true;
}

void counters_forgo(void)
{
	settled = true;
}

void counters_finish(void)
{
	if (pthread_mutex_trylock(&lock))
		return;
	/* A process that never made a context, as one that only counts the GPUs, has lost nothing.
	 */
	if (has_context)
		tell();
	if (are_on && saw_allocation && !saw_record)
		link_note(
			NOTE_PROBLEM, 0,
			"managed memory was allocated, but CUPTI sent no unified-memory record. If "
			"the program used that memory, this GPU or driver does not trace it. Use "
			"--populated for the CPU's side.");
	pthread_mutex_unlock(&lock);
}
