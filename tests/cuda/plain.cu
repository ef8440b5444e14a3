/*
 * Kernels, copies and NVTX, with no managed memory. It faults on one page before the work and on
 * another after it, so that the GPU's clock can be checked against the CPU's samples.
 */
#include <nvtx3/nvToolsExt.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

#define COUNT (1 << 20)
#define LAUNCHES 3

static float numbers[COUNT];

__global__ void add_one(float *values)
{
	values[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

static void fault(const char *name)
{
	volatile char *page = (volatile char *)mmap(NULL, 1, PROT_READ | PROT_WRITE,
						    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*page = 1;
	printf("%s %p\n", name, (void *)page);
}

int main(void)
{
	float *on_gpu;

	nvtxMarkA("started");
	need_gpu();
	CHECK(cudaMalloc(&on_gpu, sizeof(numbers)));
	fault("before");
	nvtxRangePushA("work");
	CHECK(cudaMemcpy(on_gpu, numbers, sizeof(numbers), cudaMemcpyHostToDevice));
	for (int i = 0; i < LAUNCHES; i++)
		add_one<<<COUNT / 256, 256>>>(on_gpu);
	CHECK(cudaGetLastError());
	CHECK(cudaMemcpy(numbers, on_gpu, sizeof(numbers), cudaMemcpyDeviceToHost));
	nvtxRangePop();
	fault("after");
	/* Long enough for a periodic flush, and for NVML to start and see the context. */
	sleep(1);
	CHECK(cudaFree(on_gpu));
	return numbers[0] != LAUNCHES || numbers[COUNT - 1] != LAUNCHES;
}
