/* Whether the kernel reports each change of resident size exactly, which --populated needs. */
#pragma once

#include "base/message.h"
#include "format/meta.h"

/*
 * Finds the tracepoint kmem:rss_stat, and tries it on faults of known size: older kernels report
 * in batches. On failure @err says why, in words that can follow "because".
 */
int resident_probe(uint64_t *tracepoint, struct resident_fields *fields, struct error *err);
