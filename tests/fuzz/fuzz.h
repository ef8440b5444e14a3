/* What each target defines for libFuzzer, or for replay.c in a build without it. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

/* An assert() that no build type turns off. */
#define require(condition)                                                                         \
	((condition) ? (void)0                                                                     \
		     : (fprintf(stderr, "%s:%d: false: %s\n", __FILE__, __LINE__, #condition),     \
			abort()))
