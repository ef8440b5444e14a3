/* The files of the puppet share these. Each verb takes its arguments from the rest of its line. */
#pragma once

#include "tests/cuda/double.h"

#define DRIVER(name) CUPTI_DRIVER_TRACE_CBID_##name

/* This is the current version of the struct, as the real libcupti steps over it. */
#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 kernel_record;
#else
typedef CUpti_ActivityKernel9 kernel_record;
#endif

extern uint64_t epoch;

char *word(void);
uint64_t number(void);
const char *name(void);

/* These verbs, in streams.c, are what a program does without managed memory. */
void call(void), train_step(void), graph(void), kernel(void), copy(void), fill(void);
void synchronise(void), memory(void), range(void), launch_many(void);
