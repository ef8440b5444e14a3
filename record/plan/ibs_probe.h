/* Whether this kernel decodes the samples of AMD's IBS. */
#pragma once

#include "base/message.h"
#include "events/event.h"

/*
 * Samples some loads and stores of this thread with @e, for a millisecond or so. Fails if none of
 * the samples is marked as either, because every reading command would then drop them all.
 * Distributions add the decoding to older kernels, so a version number cannot tell. With
 * @cpu_wide, the probe is on the present CPU.
 */
int ibs_probe(const struct event *e, bool cpu_wide, struct error *err);
