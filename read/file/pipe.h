/*
 * A recording that comes through a pipe. It is copied to a temporary file, because records are
 * merged by time and some views take several passes.
 */
#pragma once

#include "read/file/recording.h"

/*
 * Takes over r->fd, and copies to the end. With @may_follow it stops early, and sets r->live, if
 * the recorder turns out to be running on this machine.
 */
int pipe_spool(struct recording *r, bool may_follow, struct error *err);

/* Waits until the horizon moves. Every chunk that begins before it must have been loaded. */
void recording_follow(struct recording *r);

void pipe_close(struct live *live);
