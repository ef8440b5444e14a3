/* The two sockets on which clients send rings and text. ringbuf/handover.h says why it takes two.
 */
#pragma once

#include <pthread.h>
#include <time.h>

#include "base/map.h"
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
	pthread_mutex_t lock;  /* It keeps the writes of one process in order among the readers. */
	struct map unfinished; /* It maps a pid to the start of a line. */
};

#define SOCKETS_CLOSED                                                                             \
	((struct sockets){ .fds = { -1, -1 }, .command_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER })

/* Opens @s, which is SOCKETS_CLOSED. Returns 0, or -1 with errno set. Close it either way. */
int sockets_open(struct sockets *s, clockid_t clock);

/* Closes the recorder's copy of the command's end. */
void sockets_forked(struct sockets *s);
void sockets_close(struct sockets *s);

#define MESSAGE_MAX_TEXT (1 << 20)
#define MESSAGE_MAX_LINE 4096

struct message {
	uint32_t pid;
	uint64_t realtime_ns; /* The kernel noted this time when the message was sent. */
	bool has_hello, cut;
	struct handover_hello hello;
	int ring_fd; /* The caller closes it, unless it is -1. */
	size_t len;
	union { /* The hello says which of these follows it. Text is made of whole lines. */
		char text[MESSAGE_MAX_LINE + MESSAGE_MAX_TEXT + 1];
		uint64_t words[MESSAGE_MAX_TEXT / sizeof(uint64_t)];
	};
};

/* Returns 1 with a message, 0 if none waits, or -1 if it lacked the secret. It is thread-safe. */
int sockets_receive(struct sockets *s, enum socket_id id, struct message *m);

/* At the end of the recording, this gives each line that still waits for its rest, then false. */
bool sockets_take_unfinished(struct sockets *s, struct message *m);
