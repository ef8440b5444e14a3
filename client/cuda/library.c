#include "client/cuda/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

#include "client/core/link.h"

#define NEWEST_VERSION 130099 /* CUDA 13.0 */

struct cupti_library cupti;

/* By number, because older headers lack some of the names. */
static const char *const refusals[] = {
	[28] = "this system does not support unified-memory tracing. Use --populated for the CPU's "
	       "side",
	[29] = "this GPU does not support unified-memory tracing. Use --populated for the CPU's "
	       "side",
	[30] = "the GPUs have no peer access to each other. Choose one with CUDA_VISIBLE_DEVICES",
	[31] = "CUPTI does not trace unified memory under MPS. Run without the MPS daemon",
	[33] = "CUPTI does not support this virtual GPU. Use a whole one",
	[35] = "the driver lets only root profile. Use sudo, or load the nvidia module with "
	       "NVreg_RestrictProfilingToAdminUsers=0",
	[39] = "another profiler or debugger is attached, and CUPTI takes only one. Run without it",
	[40] = "profiling is off for this virtual GPU. Have its host turn it on",
	[41] = "CUPTI does not work with confidential computing. Use the GPU's DevTools mode",
	[42] = "CUPTI does not support mining GPUs. Use another",
	[43] = "CUPTI does not support this under MIG. Use a whole GPU",
	[44] = "CUPTI does not support this under SLI. Turn SLI off",
	[45] = "CUPTI does not support this under WSL. Run on Linux itself",
};

const char *cupti_known_refusal(CUptiResult code)
{
	return code < sizeof(refusals) / sizeof(*refusals) ? refusals[code] : NULL;
}

void cupti_complain(const char *lost, CUptiResult code)
{
	const char *why = cupti_known_refusal(code), *name = NULL;
	char text[400];

	/* Without a driver, CUPTI says no more than "unknown". */
	if (!why && (code == CUPTI_ERROR_UNKNOWN || code == CUPTI_ERROR_NOT_INITIALIZED) &&
	    access("/proc/driver/nvidia/version", F_OK) && access("/dev/dxg", F_OK))
		why = "no NVIDIA driver is loaded. Install one, and check that nvidia-smi works";
	cupti.cuptiGetResultString(code, &name);
	if (why)
		snprintf(text, sizeof(text), "%s: %s.", lost, why);
	else
		snprintf(text, sizeof(text),
			 "%s: CUPTI answered %.100s. Check that the driver is as new as libcupti.",
			 lost, name ? name : "with an error");
	link_note(NOTE_PROBLEM, code, text);
}

/* Two copies in one process would fight over the driver. */
static void *open_library(void)
{
	static const char *const names[] = { "libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8",
					     "libcupti.so", UMREC_CUPTI_PATH };
	Dl_info loaded;
	void *handle = NULL, *symbol = dlsym(RTLD_DEFAULT, "cuptiSubscribe");

	if (symbol && dladdr(symbol, &loaded))
		handle = dlopen(loaded.dli_fname, RTLD_NOW | RTLD_NOLOAD);
	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; !handle && i < sizeof(names) / sizeof(*names); i++)
			handle = dlopen(names[i], RTLD_NOW | (pass ? 0 : RTLD_NOLOAD));
	}
	return handle;
}

const char *cupti_find(uint32_t *version)
{
	struct link_map *loaded;
	bool whole = true;

	*version = 0;
	cupti.handle = open_library();
	if (!cupti.handle || dlinfo(cupti.handle, RTLD_DI_LINKMAP, &loaded))
		return NULL;
#define FIND(name) whole &= !!(cupti.name = (__typeof__(cupti.name))dlsym(cupti.handle, #name));
	CUPTI_FUNCTIONS(FIND)
#undef FIND
	if (whole)
		cupti.cuptiGetVersion(version);
	return loaded->l_name;
}

bool cupti_load(void)
{
	uint32_t version;

	if (!cupti_find(&version)) {
		link_note(NOTE_PROBLEM, 0,
			  "no GPU data: libcupti.so is missing. Put the CUDA toolkit's "
			  "extras/CUPTI/lib64 on LD_LIBRARY_PATH.");
		return false;
	}
	link_note(NOTE_VERSION, version, NULL);
	if (version < CUPTI_OLDEST_VERSION)
		link_note(NOTE_PROBLEM, 0,
			  "no GPU data: this libcupti is older than CUDA 11.8. Put a newer one on "
			  "LD_LIBRARY_PATH.");
	else if (version > NEWEST_VERSION)
		link_note(NOTE_PROBLEM, 0,
			  "this libcupti is newer than CUDA 13.0, whose records umrec knows. Check "
			  "that the GPU figures are plausible.");
	return version >= CUPTI_OLDEST_VERSION;
}
