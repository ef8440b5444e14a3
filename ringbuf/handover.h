/*
 * A client uses these functions to find its recorder, and to hand it a ring or some text.
 *
 * There are two ways in. An inherited socket survives a change of user or of any namespace. An
 * abstract address survives a program that closes its descriptors; anyone can see it, so each
 * message carries a secret from the environment. The kernel tells the recorder who sent it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#define HANDOVER_VARIABLE "UMREC_CLIENT"

#define HANDOVER_MAGIC 0x3163657200726d75ULL

/* As the number of the recorder's filters, this vouches for any filter of a client. */
#define HANDOVER_TRUSTS_FILTERS INT32_MAX

/* The variable holds these numbers, in this order, separated by commas. umrec.h reads two. */
struct handover_address {
	uint64_t fd, inode; /* of the inherited socket */
	uint64_t name, secret;
	uint64_t clock; /* Every timestamp is on this clock. */

	/* These describe the recorder, as ringbuf/process.h does, so a client can tell how it
	 * differs. */
	uint64_t time_offset, pid_namespace, seccomp_filters;
};

/* A new layout of the ring or of its records needs a new number here. */
enum handover_content {
	HANDOVER_TEXT,
	HANDOVER_RING,
	HANDOVER_RECORD, /* A record follows the hello, or nothing in a process's first message. */
	HANDOVER_QUESTION, /* One word follows, which the answer repeats. */
};

struct handover_hello {
	uint64_t magic, secret;
	uint32_t source; /* enum client_source */
	uint32_t pid;	 /* The sender knows itself by this number. */
	uint32_t
		is_repeat; /* The program has sent a hello before, perhaps from a parent process. */
	uint32_t content;
};

/* The recorder sends this back on the inherited socket. */
struct handover_answer {
	uint64_t question, has_no_new_filter;
};

#define HANDOVER_HELLO_WORDS (sizeof(struct handover_hello) / sizeof(uint64_t))

/* Returns false outside a recording, and in a setuid program. It allocates nothing. */
bool handover_find(struct handover_address *address);

socklen_t handover_socket_name(const struct handover_address *address, struct sockaddr_un *out);

/*
 * Completes @hello and sends it with @text, which may be NULL, and @ring_fd, which may be -1.
 * Waits a second at most. Returns 0 or a negative errno.
 */
int handover_send(const struct handover_address *address, struct handover_hello hello,
		  const char *text, int ring_fd);

/*
 * Puts @hello at the start of @message, and writes it with the @words after it to the inherited
 * socket. The only system calls are fstat() and write(). Returns 0, -EAGAIN after waiting for a
 * second, or another negative errno.
 */
int handover_write(const struct handover_address *address, struct handover_hello hello,
		   uint64_t *message, size_t words);

/*
 * Asks the recorder, for a process that cannot read /proc, whether it is free of seccomp filters
 * that the recorder lacks. @question must differ from those of other processes. Beyond the calls of
 * handover_write(), this makes only read(). Without an answer within a second, it returns false.
 */
bool handover_ask_if_unfiltered(const struct handover_address *address, uint64_t question);
