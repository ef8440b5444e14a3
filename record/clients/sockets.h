/* The sockets through which a command's processes reach the recorder, and what tells them how. */
#pragma once

#include "base/file.h"
#include "base/message.h"
#include "record/clients/sources/trace_marker.h"
#include "ringbuf/handover.h"

enum alloc_mode {
	ALLOC_OFF,
	ALLOC_ALL,
	ALLOC_MAPPINGS,
};

struct client_options {
	enum alloc_mode alloc;
	uint64_t alloc_least;
	bool cuda, gpu_counters, trace_marker;
};

enum socket_id {
	SOCKET_INHERITED,
	SOCKET_NAMED,
	SOCKET_COUNT,
};

struct sockets {
	int fds[SOCKET_COUNT]; /* -1 until opened */
	int their_fd;	       /* the command's end, until it is forked */
	struct handover_address address;
	struct names environment; /* NAME=VALUE */
	struct trace_marker trace_marker;
	bool injects_cuda;
};

#define SOCKETS_CLOSED ((struct sockets){ .fds = { -1, -1 }, .their_fd = -1 })

/* Call before the command is forked. Close the door even after a failure. */
int sockets_open(struct sockets *d, const struct client_options *options, bool has_command,
		 clockid_t clock, struct error *err);

/* For the forked command, just before its exec. Returns 0 or an errno. */
int sockets_prepare_command(void *sockets);

/* For the recorder, once the command has its end. */
void sockets_forked(struct sockets *d);

/* Closes the sockets, so that nobody waits on them. trace_marker stays until door_close(). */
void sockets_shut(struct sockets *d);
void sockets_close(struct sockets *d);

/* The path of libumrec-@name.so, beside the program or installed with it; or NULL. Free it. */
char *helper_library(const char *name);

#define MESSAGE_MAX_TEXT 16384

struct message {
	uint32_t pid;
	uint64_t realtime_ns; /* when it was sent */
	bool has_hello, cut;
	struct handover_hello hello;
	int ring_fd; /* the caller's to close, or -1 */
	char text[MESSAGE_MAX_TEXT + 1];
};

/* Any thread may call it. Returns 1 with a message, 0 if none waits, or -1 for a stranger's. */
int sockets_receive(const struct sockets *d, enum socket_id id, struct message *m);
