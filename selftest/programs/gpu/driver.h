/*
 * The part of CUDA's driver API that the self-test uses, so that it needs no toolkit. The tests
 * compare every line with cuda.h. A driver from CUDA 11.4 on has all of these symbols.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct CUctx_st;
struct CUmod_st;
struct CUfunc_st;
struct CUstream_st;
struct CUgraph_st;
struct CUgraphExec_st;

/* X(the name in cuda.h, the symbol that it stands for, its parameters) */
#define DRIVER_FUNCTIONS(X)                                                                        \
	X(cuGetErrorName, cuGetErrorName, (unsigned int, const char **))                           \
	X(cuInit, cuInit, (unsigned int))                                                          \
	X(cuDriverGetVersion, cuDriverGetVersion, (int *))                                         \
	X(cuDeviceGet, cuDeviceGet, (int *, int))                                                  \
	X(cuDeviceGetName, cuDeviceGetName, (char *, int, int))                                    \
	X(cuDeviceGetAttribute, cuDeviceGetAttribute, (int *, unsigned int, int))                  \
	X(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, (struct CUctx_st **, int))           \
	X(cuCtxSetCurrent, cuCtxSetCurrent, (struct CUctx_st *))                                   \
	X(cuModuleLoadData, cuModuleLoadData, (struct CUmod_st **, const void *))                  \
	X(cuModuleGetFunction, cuModuleGetFunction,                                                \
	  (struct CUfunc_st **, struct CUmod_st *, const char *))                                  \
	X(cuStreamCreate, cuStreamCreate, (struct CUstream_st **, unsigned int))                   \
	X(cuStreamSynchronize, cuStreamSynchronize, (struct CUstream_st *))                        \
	X(cuLaunchKernel, cuLaunchKernel,                                                          \
	  (struct CUfunc_st *, unsigned int, unsigned int, unsigned int, unsigned int,             \
	   unsigned int, unsigned int, unsigned int, struct CUstream_st *, void **, void **))      \
	X(cuMemAlloc, cuMemAlloc_v2, (unsigned long long *, size_t))                               \
	X(cuMemAllocHost, cuMemAllocHost_v2, (void **, size_t))                                    \
	X(cuMemAllocManaged, cuMemAllocManaged, (unsigned long long *, size_t, unsigned int))      \
	X(cuMemFree, cuMemFree_v2, (unsigned long long))                                           \
	X(cuMemsetD8, cuMemsetD8_v2, (unsigned long long, unsigned char, size_t))                  \
	X(cuMemcpyHtoD, cuMemcpyHtoD_v2, (unsigned long long, const void *, size_t))               \
	X(cuMemcpyDtoD, cuMemcpyDtoD_v2, (unsigned long long, unsigned long long, size_t))         \
	X(cuMemcpyDtoH, cuMemcpyDtoH_v2, (void *, unsigned long long, size_t))                     \
	X(cuStreamBeginCapture, cuStreamBeginCapture_v2, (struct CUstream_st *, unsigned int))     \
	X(cuStreamEndCapture, cuStreamEndCapture, (struct CUstream_st *, struct CUgraph_st **))    \
	X(cuGraphInstantiate, cuGraphInstantiateWithFlags,                                         \
	  (struct CUgraphExec_st **, struct CUgraph_st *, unsigned long long))                     \
	X(cuGraphLaunch, cuGraphLaunch, (struct CUgraphExec_st *, struct CUstream_st *))

/* X(the first word of the name in cuda.h, the rest of it, its value) */
#define DRIVER_CONSTANTS(X)                                                                        \
	X(CU, MEM_ATTACH_GLOBAL, 1)                                                                \
	X(CU, STREAM_CAPTURE_MODE_GLOBAL, 0)                                                       \
	X(CU, DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 89)                                      \
	X(CU, DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST, 101)                           \
	X(CUDA, ERROR_STUB_LIBRARY, 34)                                                            \
	X(CUDA, ERROR_INVALID_PTX, 218)

#define DECLARE_CONSTANT(prefix, name, value) DRIVER_##name = (value),
enum {
	DRIVER_CONSTANTS(DECLARE_CONSTANT)
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DECLARE_FUNCTION(name, symbol, parameters) unsigned int(*symbol) parameters;
struct driver {
	DRIVER_FUNCTIONS(DECLARE_FUNCTION)
};

/* Loads libcuda.so.1, and finds every function. */
int driver_load(struct driver *d, struct error *err);

/* Returns 0 if @result is success, and otherwise explains it as that of @call. */
int driver_check(const struct driver *d, unsigned int result, const char *call, struct error *err);
