/* These checks of `umrec doctor` ask whether --cuda and --gpu-counters can work here. */
#pragma once

#define CUDA_CHECKS 4

struct cuda_check {
	const char *name, *title;
	char *finding;	 /* the caller frees it */
	const char *fix; /* NULL if all is well */
};

/* Fills in all the checks. It loads libcupti and NVML, but starts no CUDA context. */
void cuda_examine(struct cuda_check checks[CUDA_CHECKS]);
