/*
 * A recording in several parts. With --switch-output each becomes a file. A flight recorder keeps
 * the latest in memory, and writes them out as one file.
 */
#pragma once

#include "base/file.h"
#include "record/output/part.h"

struct rotation {
	struct part *closing;	   /* the one before the session's, until it is done */
	ARRAY(struct part *) kept; /* in memory, the oldest first */
	struct names files;	   /* that count against --switch-max-files */
	uint64_t earlier_bytes;	   /* of all the parts before the session's */
	uint64_t written_files, written_bytes;
	uint64_t last_stamp;
	bool requested;
	bool has_broken; /* a cut failed, so the recording ends */
};

/* Opens s->part. The name has had its % patterns replaced. */
int rotation_open(struct session *s, struct error *err);

/* When the recording runs: gives the first part its name. */
int rotation_begin(struct session *s, struct error *err);

/* Asks for a file now. False, with a warning, for a recording that has only one. */
bool rotation_request(struct session *s);

/* Cuts if that is due. Lowers @wait_ms to when it may be next. May set s->failure. */
void rotation_advance(struct session *s, int *wait_ms);

/* Once s->part is finished and named. */
int rotation_end(struct session *s, struct error *err);

/* In place of that, after s->part has failed: writes what is in memory. Always returns -1. */
int rotation_salvage(struct session *s);

/* No thread may be writing any more. */
void rotation_close(struct rotation *rotation);

uint64_t rotation_bytes(const struct session *s);

/* "umrec.data (1.2 MB)", or the like for several. The caller frees it. */
char *rotation_describe(const struct session *s);
