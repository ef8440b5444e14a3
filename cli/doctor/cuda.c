#include "cli/doctor/cuda.h"

#include <dlfcn.h>
#include <unistd.h>

#include "record/clients/gpu_counters.h"
#include "record/target/environment.h"

#define BUILD_AGAIN "for --cuda, install the CUDA toolkit with CUPTI, and build again."

/* In client/cuda/inject.c. Asking the library itself gives the answer that a program would get. */
typedef const char *find_cupti_fn(uint32_t *version, bool *is_usable);

static find_cupti_fn *check_build(struct cuda_check *c)
{
	char *path = helper_library("cuda");
	void *library = path ? dlopen(path, RTLD_NOW) : NULL;
	find_cupti_fn *find = library ? (find_cupti_fn *)dlsym(library, "umrec_find_cupti") : NULL;

	*c = (struct cuda_check){ "cuda_build", "CUDA support", .fix = find ? NULL : BUILD_AGAIN };
	if (!path)
		c->finding = xstrdup("built without the CUDA toolkit");
	else
		c->finding = find ? xstrdup("built in") : xasprintf("cannot load %s", path);
	if (find && getenv("CUDA_INJECTION64_PATH")) {
		free(c->finding);
		c->finding = xstrdup("built in, but CUDA_INJECTION64_PATH names another profiler");
		c->fix = "for --cuda, unset it.";
	}
	free(path);
	return find;
}

static void check_cupti(struct cuda_check *c, find_cupti_fn *find)
{
	uint32_t version = 0;
	bool is_usable = false;
	const char *path = find ? find(&version, &is_usable) : NULL;

	*c = (struct cuda_check){ "cupti", "libcupti" };
	if (is_usable)
		c->finding = xasprintf("%s, API version %u", path, version);
	else if (path)
		c->finding = xasprintf("%s is older than CUDA 11.8", path);
	else
		c->finding = xstrdup(find ? "not found" : "not looked for");
	if (!is_usable)
		c->fix = find ? "put extras/CUPTI/lib64 of CUDA 11.8 or later on LD_LIBRARY_PATH."
			      : BUILD_AGAIN;
}

static void check_driver(struct cuda_check *c)
{
	char *version = file_read_text("/sys/module/nvidia/version");

	*c = (struct cuda_check){ "nvidia_driver", "NVIDIA driver" };
	if (!access("/proc/driver/nvidia/version", F_OK)) {
		c->finding = xasprintf("%s; nvidia_uvm is %s", version ? version : "loaded",
				       access("/sys/module/nvidia_uvm", F_OK) ? "not loaded yet"
									      : "loaded");
	} else if (!access("/dev/dxg", F_OK)) {
		c->finding = xstrdup("Windows's, through WSL");
	} else {
		c->finding = xstrdup("not loaded");
		c->fix = "for --cuda, install one, and check that nvidia-smi works.";
	}
	free(version);
}

static void check_nvml(struct cuda_check *c)
{
	*c = (struct cuda_check){ "nvml", "NVML" };
	if (!gpu_counters_probe(&c->finding))
		c->fix = "for --gpu-counters, check that nvidia-smi works.";
}

void cuda_examine(struct cuda_check checks[CUDA_CHECKS])
{
	check_cupti(&checks[1], check_build(&checks[0]));
	check_driver(&checks[2]);
	check_nvml(&checks[3]);
}
