/* A stand-in for libnvidia-ml.so.1 with two GPUs. The second has no PCIe counters. */
#include <stdint.h>
#include <stdlib.h>

#define NOT_SUPPORTED 3
#define DRIVER_NOT_LOADED 9

int nvmlInit_v2(void)
{
	return getenv("NVML_DOUBLE_REFUSES") ? DRIVER_NOT_LOADED : 0;
}

int nvmlShutdown(void)
{
	return 0;
}

const char *nvmlErrorString(int code)
{
	return code == DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Not Supported";
}

int nvmlDeviceGetCount_v2(unsigned int *count)
{
	*count = 2;
	return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned int index, uintptr_t *device)
{
	*device = index;
	return 0;
}

int nvmlDeviceGetUtilizationRates(uintptr_t device, unsigned int *gpu_and_memory)
{
	gpu_and_memory[0] = 90 + device;
	gpu_and_memory[1] = 40;
	return 0;
}

int nvmlDeviceGetMemoryInfo(uintptr_t device, unsigned long long *total_free_used)
{
	total_free_used[0] = 80ULL << 30;
	total_free_used[2] = (5ULL + device) << 30;
	total_free_used[1] = total_free_used[0] - total_free_used[2];
	return 0;
}

/* The first GPU has the newer call, which leaves out the 1 GiB that the driver reserves. */
int nvmlDeviceGetMemoryInfo_v2(uintptr_t device,
			       unsigned long long *version_total_reserved_free_used)
{
	unsigned long long *memory = version_total_reserved_free_used;

	if (device || (unsigned int)memory[0] != (40 | 2 << 24))
		return NOT_SUPPORTED;
	memory[1] = 80ULL << 30;
	memory[2] = 1ULL << 30;
	memory[4] = 4ULL << 30;
	memory[3] = memory[1] - memory[2] - memory[4];
	return 0;
}

int nvmlDeviceGetClockInfo(uintptr_t device, int kind, unsigned int *mhz)
{
	*mhz = 1000 * kind + device;
	return 0;
}

int nvmlDeviceGetPcieThroughput(uintptr_t device, int kind, unsigned int *kb_per_s)
{
	*kb_per_s = 7 + kind;
	return device ? NOT_SUPPORTED : 0;
}
