/*
 * Carrying works out what is still so at the end of one part of a recording: names, mappings, live
 * blocks and open slices. The next part starts with those, so that it can be read alone.
 */
#pragma once

#include "base/message.h"
#include "read/passes/carry_taker.h"

struct carry;

/* The arguments are as for packer_new(). */
struct carry *carry_new(uint64_t recording, int level);
void carry_free(struct carry *c);

/*
 * The kernel reports no unmapping, so this reads what the process @pid has mapped from /proc. Call
 * it at the time @now, just before a cut. Older mappings that are gone are then not carried.
 */
void carry_survey(struct carry *c, uint32_t pid, uint64_t now);

/*
 * Reads the finished part in @fd, and gives what the next part needs, which began at @time. Call it
 * for one part after another.
 */
int carry_from_part(struct carry *c, int fd, uint64_t time, const struct carry_taker *taker,
		    struct error *err);
