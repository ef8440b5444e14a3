/*
 * A stand-in for CUDA's driver and libcupti together, built as libcupti.so.13. It loads the
 * injection library as the driver does, answers with CUPTI's documented errors, and ends the
 * process with status 70 for a call that would harm a real one. These are its controls.
 */
#pragma once

#include <cupti.h>
#include <stdbool.h>

enum driver_stage {
	STAGE_LOADED,
	STAGE_INITIALISED,
	STAGE_CONTEXT,
	STAGE_MANAGED,
};

/* This is the current version of the struct, as the real libcupti steps over it. */
#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 kernel_record;
#else
typedef CUpti_ActivityKernel9 kernel_record;
#endif

#define DRIVER(name) CUPTI_DRIVER_TRACE_CBID_##name

struct double_settings {
	uint32_t version;
	enum driver_stage um_from; /* the earliest at which the counters can be configured */
	CUptiResult early_refusal; /* its answer before that stage */
	int64_t drift_ppm; /* of the GPU's clock, which stamps its work, faults and migrations */
	bool batches; /* faults that a GPU raises while it waits are one record, as in the driver */
	uint32_t um_kinds;    /* how many this GPU has */
	bool um_in_real_time; /* unified-memory records ignore the timestamp callback */
	char refused[64];     /* a function that fails, with @refusal */
	CUptiResult refusal;
	bool one_device;      /* it refuses the scope of all devices */
	bool holds_buffers;   /* each has an unfinished record, so only a forced flush gives it */
	bool subscribe_inits; /* cuptiSubscribe() initialises the driver */
	bool attaches_late;   /* it describes the GPU only when asked to */
	int (*take_nvtx)(void *export_table); /* serves a real user of NVTX */
};

extern struct double_settings double_settings;

/* cuInit(), and the making of a context. */
void double_init(void);
void double_make_context(void);

/* NVTX's first call. Returns what the injection library answers. */
int double_init_nvtx(void);

/* A successful call of the driver, with its callbacks. Returns its correlation id. */
uint32_t double_call(CUpti_CallbackId id, const void *parameters);

/* The same for a call that ends with @result. */
uint32_t double_call_with(CUpti_CallbackId id, const void *parameters, CUresult result);

/* A call of the runtime, with the driver's launch within it if it has one. It is stamped as given.
 */
uint32_t double_runtime_call(CUpti_CallbackId id, uint64_t start, uint64_t end, uint32_t result);

/* These are what PyTorch's profiler does: it registers its own buffers, and may end CUPTI. */
void double_start_other_profiler(void);
void double_finalize(void);

/* Whether the calling thread has flushed. */
bool double_flushed_here(void);

uint64_t double_now(bool for_um);

/* Adds a record to the calling thread's buffer, if its kind is on. */
void double_put(const void *record, size_t size);

/* Completes an empty buffer that the injection library did not lend. */
void double_return(void *buffer, size_t size);
void double_drop(size_t records);
void double_fail(CUptiResult result);
