#pragma once

#include "base/file.h"
#include "read/file/recording.h"

/*
 * Adds to @notes whatever CUPTI refused or lost in @r, unless it is there already. Returns false if
 * some GPU data is missing; with @wants_um, also if unified memory alone is.
 */
bool cuda_note_missing(struct names *notes, const struct recording *r, bool wants_um);

/* Adds to @notes why samples of the CPU are missing from @r. Returns whether any are. */
bool cpu_note_missing(struct names *notes, const struct recording *r);
