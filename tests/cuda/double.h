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

struct double_settings {
	uint32_t version;
	enum driver_stage um_from; /* the earliest at which the counters can be configured */
	uint32_t um_kinds;	   /* how many this GPU has */
	bool um_in_real_time;	   /* unified-memory records ignore the timestamp callback */
	char refused[64];	   /* a function that fails, with @refusal */
	CUptiResult refusal;
};

extern struct double_settings double_settings;

/* cuInit(), and the making of a context. */
void double_init(void);
void double_make_context(void);

/* A successful call of the driver, with its callbacks. Returns its correlation id. */
uint32_t double_call(CUpti_CallbackId id, const void *parameters);

uint64_t double_now(bool for_um);

/* Adds a record to the calling thread's buffer, if its kind is on. */
void double_put(const void *record, size_t size);
void double_drop(size_t records);
void double_fail(CUptiResult result);
