#include "client/cuda/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/core/link.h"

#define NEWEST_VERSION 130299 /* CUDA 13.2 */

struct cupti_library cupti;

/* By number, because older headers lack some of the names. */
/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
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
/* NOLINTEND(bugprone-suspicious-missing-comma) */

const char *cupti_known_refusal(CUptiResult code)
{
	return code < sizeof(refusals) / sizeof(*refusals) ? refusals[code] : NULL;
}

void cupti_complain(const char *lost, CUptiResult code)
{
	const char *why = cupti_known_refusal(code), *name = NULL;
	char text[512];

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

/* Returns the newest CUDA that the driver can run, as 12040 for 12.4, or INT_MAX without one. */
static int driver_version(void)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	CUresult (*ask)(int *version) = driver ? dlsym(driver, "cuDriverGetVersion") : NULL;
	int version;

	return ask && !ask(&version) ? version : INT_MAX;
}

/* A toolkit that no package manager installed keeps libcupti where the linker does not look. */
static void *open_file(const char *name, int flags)
{
	const char *const toolkits[] = { secure_getenv("CUDA_HOME"), secure_getenv("CUDA_PATH"),
					 "/usr/local/cuda" };
	void *handle = dlopen(name, flags);
	char path[PATH_MAX];

	for (size_t i = 0; !handle && *name != '/' && i < sizeof(toolkits) / sizeof(*toolkits);
	     i++) {
		if (!toolkits[i] || *toolkits[i] != '/')
			continue;
		snprintf(path, sizeof(path), "%s/extras/CUPTI/lib64/%s", toolkits[i], name);
		handle = dlopen(path, flags);
	}
	return handle;
}

/*
 * Two copies in one process would fight over the driver, so one that is loaded comes first. Then
 * comes the newest that the driver can run, and then any, whose refusal will name the remedy.
 */
static void *open_library(void)
{
	static const struct {
		const char *name;
		int least_driver;
	} files[] = { { "libcupti.so.13", 13000 },
		      { "libcupti.so.12", 12000 },
		      { "libcupti.so.11.8", 11000 },
		      { "libcupti.so", 0 },
		      { UMREC_CUPTI_PATH, 0 } };
	Dl_info loaded;
	void *handle = NULL, *symbol = dlsym(RTLD_DEFAULT, "cuptiSubscribe");

	if (symbol && dladdr(symbol, &loaded))
		handle = dlopen(loaded.dli_fname, RTLD_NOW | RTLD_NOLOAD);
	for (int pass = 0; !handle && pass < 3; pass++) {
		int driver = pass == 1 ? driver_version() : INT_MAX;

		for (size_t i = 0; !handle && i < sizeof(files) / sizeof(*files); i++) {
			if (files[i].least_driver <= driver)
				handle = open_file(files[i].name,
						   RTLD_NOW | (pass ? 0 : RTLD_NOLOAD));
		}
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
	if (whole)
		cupti.cuptiGetVersion(version);
	CUPTI_OPTIONAL_FUNCTIONS(FIND)
#undef FIND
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
			  "this libcupti is newer than CUDA 13.2, whose records umrec knows. Check "
			  "that the GPU figures are plausible.");
	return version >= CUPTI_OLDEST_VERSION;
}
