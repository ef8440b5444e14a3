/*
 * The parts of one recording: which one is being recorded, and when it is cut. These functions are
 * for the main thread, and none waits for the output. While the finisher has a job, it owns the
 * sink, the parts and the files, and only parts_request_file() and parts_bytes() may be called.
 */
#pragma once

#include "record/capture/capture.h"
#include "record/output/flight.h"
#include "record/output/rotation.h"

struct parts {
	const struct record_options *options;
	const struct setup *setup;
	char *path;			  /* -o with its % patterns replaced */
	struct sink_options sink_options; /* for any thread that writes to the first part */
	int notify_fd;			  /* is written when a part reaches its size */

	struct sink *sink; /* for the chunks that no reader writes */
	struct part *current;
	struct part *closing;	  /* the part before, from the cut until it is finished */
	bool closing_is_snapshot; /* a file was requested at that cut */
	struct rotation rotation;
	struct flight flight;
	struct error *failure;	/* the first that left the current part sound, or NULL */
	atomic_bool has_failed; /* a cut failed, so the recording must end */

	/* The finisher never touches these. */
	struct event_set enabled; /* the events that are on, and since when */
	uint64_t enabled_since;
	struct gap_list disabled; /* times in which events were off, until they are written */
	uint64_t earlier_bytes;	  /* of the parts before the current one */
	bool file_is_requested;
};

/* Opens the first part under a temporary name. Close @parts even after a failure. */
int parts_open(struct parts *parts, const struct record_options *options, const struct setup *setup,
	       int command_pid, struct error *err);

/* No other thread may write any more. Returns whether closing failed; then it @warns if asked. */
bool parts_close(struct parts *parts, bool warns);

/* Starts the first part, once the setup's metadata is complete. The events @enabled are on. */
void parts_begin(struct parts *parts, const struct event_set *enabled);

/* Notes that from @time on, only the events @enabled are on. It may be called at any time. */
void parts_note_enabled(struct parts *parts, const struct event_set *enabled, uint64_t time);

/* Writes a status if one @is_due, and to a stream also whenever the @watermark has moved. */
void parts_checkpoint(struct parts *parts, uint64_t watermark, bool is_due);

/* Asks for a cut and a file. Returns false, with a warning, if the recording has no parts. */
bool parts_request_file(struct parts *parts);

/* Returns the nanoseconds until the next cut, and sets the alarm for the size that makes it due. */
uint64_t parts_time_to_cut(const struct parts *parts);

/* Begins the next part, to which the caller then sends the readers. False if that failed. */
bool parts_cut(struct parts *parts);

/* Moves into @p what the readers reported as they left it, and makes its status the final one. */
void parts_take_reports(struct parts *parts, struct part *p, struct capture *capture);

/* Keeps @err, if it is the first, to be reported when the recording ends. */
void parts_note_failure(struct parts *parts, const struct error *err);

uint64_t parts_bytes(const struct parts *parts);
