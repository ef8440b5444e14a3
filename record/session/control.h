/* The channel of --control. As in perf, each command is a line, and each answer is "ack". */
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

/* @spec is fifo:CTL[,ACK], fd:CTL[,ACK], or NULL for none. Close @c even after a failure. */
int control_open(struct control *c, const char *spec, struct error *err);
void control_close(struct control *c);

/* Returns the descriptor to poll, or -1 while nothing more can be read. */
int control_poll_fd(const struct control *c);

/* Call this when that descriptor is readable. */
void control_read(struct control *c);

/* Takes the next command that has been read, without white space at its ends. */
bool control_next(struct control *c, char command[CONTROL_LINE_BYTES]);

/* Sends an answer without waiting. An answer that nobody reads is dropped. */
void control_acknowledge(const struct control *c);
