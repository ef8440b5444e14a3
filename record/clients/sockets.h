/* The two sockets on which clients send rings and text. ringbuf/handover.h says why it takes two.
 */
#pragma once

#include "ringbuf/handover.h"

enum socket_id {
	SOCKET_INHERITED,
	SOCKET_NAMED,
	SOCKET_COUNT,
};

struct sockets {
	int fds[SOCKET_COUNT];
	int command_fd; /* The command inherits this end of SOCKET_INHERITED. */
	struct handover_address address;
};

#define SOCKETS_CLOSED ((struct sockets){ .fds = { -1, -1 }, .command_fd = -1 })

/* Opens @s, which is SOCKETS_CLOSED. Returns 0, or -1 with errno set. Close it either way. */
int sockets_open(struct sockets *s);

/* Closes the recorder's copy of the command's end. */
void sockets_forked(struct sockets *s);
void sockets_close(struct sockets *s);

#define MESSAGE_MAX_TEXT 16384

struct message {
	uint32_t pid;
	uint64_t realtime_ns; /* The kernel noted this time when the message was sent. */
	bool has_hello, cut;
	struct handover_hello hello;
	int ring_fd; /* The caller closes it, unless it is -1. */
	char text[MESSAGE_MAX_TEXT + 1];
};

/* Returns 1 with a message, 0 if none waits, or -1 if it lacked the secret. It is thread-safe. */
int sockets_receive(const struct sockets *s, enum socket_id id, struct message *m);
