/* The channel of --control, in perf's protocol: a line for each command, and "ack" for an answer.
 */
#pragma once

#include "base/message.h"

#define CONTROL_LINE_BYTES 512

struct control {
	int fd, ack_fd; /* -1 without one */
	bool has_ended;
	char unread[CONTROL_LINE_BYTES];
	unsigned int len;
};

#define CONTROL_CLOSED ((struct control){ .fd = -1, .ack_fd = -1 })

/* @spec is fifo:CTL[,ACK] or fd:CTL[,ACK]; or NULL for none. Close it even after a failure. */
int control_open(struct control *c, const char *spec, struct error *err);
void control_close(struct control *c);

/* -1 while nothing more can be read. */
int control_poll_fd(const struct control *c);

/* When that descriptor is readable. */
void control_read(struct control *c);

/* Takes the next command that has been read, without white space at its ends. */
bool control_next(struct control *c, char command[CONTROL_LINE_BYTES]);

/* Never waits: an answer that nobody reads is dropped. */
void control_acknowledge(const struct control *c);
