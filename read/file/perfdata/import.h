/* Reads perf.data by converting it to a temporary recording, so that one reader serves both. */
#pragma once

#include <stdint.h>

#include "base/message.h"

struct import {
	int fd;		     /* the recording: a file without a name, which the caller closes */
	uint64_t file_bytes; /* the size of the perf.data */
	uint64_t read_bytes; /* how much of it could be read */
	uint64_t damaged_parts, skipped_bytes;
};

/* Whether @fd is a perf.data file, or a directory from `perf record --threads`. */
bool perf_data_recognise(int fd);

int perf_data_import(int fd, const char *name, struct import *result, struct error *err);
