/* Runs every subcommand that reads a file, in this process. tools/fuzz.sh discards the output. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * The bytes may be a recording, perf.data or neither. With UMREC_FUZZ_SAVE set, they are first
 * written to the file that it names, so that umrec itself can be run on a finding.
 */
void views_read(const uint8_t *data, size_t len);
