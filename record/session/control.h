/* The commands of --control. As in perf, each command is a line, and each answer is "ack". */
#pragma once

#include "base/message.h"
#include "events/event.h"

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

enum command {
	COMMAND_DONE, /* nothing is left to do but to answer it */
	COMMAND_ENABLE,
	COMMAND_DISABLE,
	COMMAND_SNAPSHOT,
	COMMAND_STOP,
};

/* Returns the events that commands can switch, which are all but the side-band event. */
struct event_set command_all_events(const struct event_list *events);

/*
 * Parses @line in place, and warns if it is bad. The caller sets @enabled to the events that are
 * on. After COMMAND_ENABLE or COMMAND_DISABLE it holds those that are to be on.
 */
enum command command_parse(char *line, const struct event_list *events, struct event_set *enabled);
