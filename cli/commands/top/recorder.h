/*
 * The recorder behind `umrec top`: a child process that rotates its output into a private folder.
 * It has a session of its own, so the terminal's signals reach neither it nor the command.
 */
#pragma once

#include "record/plan/setup.h"
#include "record/target/child.h"

#define OUTPUT_TAIL_BYTES 4096

struct top_recorder {
	struct child child;
	char *folder;
	bool was_stopped;

	int output_fd; /* has what the recorder and the command print, or is -1 */
	char tail[OUTPUT_TAIL_BYTES + 1]; /* the end of that output */
	size_t tail_len;
	bool tail_is_cut;
};

/*
 * Starts recording, with a part for each @interval_ns. With @takes_output the command cannot use
 * the terminal; otherwise all that it prints goes to standard error. Close @r even after a failure.
 * The caller's signals are held until it calls signals_open(), so that none can cut this short.
 */
int top_recorder_start(struct top_recorder *r, const struct record_options *options,
		       uint64_t interval_ns, bool takes_output, struct error *err);

/*
 * Returns a descriptor of the oldest finished part, or of the @newest, or -1 if there is none. That
 * part and all earlier ones leave the folder.
 */
int top_recorder_take_part(const struct top_recorder *r, bool newest);

/* Adds to the tail whatever output is waiting. */
void top_recorder_read_output(struct top_recorder *r);

/* Returns the last line of the output, escaped. The caller frees it. */
char *top_recorder_last_line(const struct top_recorder *r);

/* Asks the recorder to end, and with it the command. */
void top_recorder_stop(struct top_recorder *r);

/* Ends the recorder if it still runs, removes the folder, and prints the tail. */
void top_recorder_close(struct top_recorder *r);
