/* The environment variables that make a command load the helper libraries and find umrec. */
#pragma once

#include "base/file.h"
#include "base/message.h"
#include "ringbuf/handover.h"

enum alloc_mode {
	ALLOC_OFF,
	ALLOC_ALL,
	ALLOC_MAPPINGS,
};

struct client_options {
	enum alloc_mode alloc;
	uint64_t alloc_least;
	bool cuda, gpu_counters, trace_marker;
	bool stacks; /* With --cuda, each launch is recorded with its stack. */
};

struct environment {
	struct names settings; /* Each is NAME=VALUE. The owner frees them. */
	bool injects_cuda;
};

/* Fills a zeroed @e for a command whose recorder listens at @address. */
int environment_make(struct environment *e, const struct client_options *options,
		     const struct handover_address *address, struct error *err);

/* Returns the path of libumrec-@name.so, which the caller frees, or NULL if it is not installed. */
char *helper_library(const char *name);
