/* For the real CUDA programs. */
#pragma once

#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#define NO_GPU_STATUS 77

#define CHECK(call) check(call, #call, 1)

static inline void check(cudaError_t error, const char *call, int status)
{
	if (error == cudaSuccess)
		return;
	printf("%s: %s\n", call, cudaGetErrorName(error));
	exit(status);
}

static inline void need_gpu(void)
{
	int count = 0;

	check(cudaGetDeviceCount(&count), "no GPU", NO_GPU_STATUS);
}
