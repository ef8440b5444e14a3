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

/* This number changes with the layout of the ring or of its records. */
#define HANDOVER_MAGIC 0x3163657200726d75ULL

/* The variable holds these numbers, in this order, separated by commas. umrec.h reads two. */
struct handover_address {
	uint64_t fd, inode; /* of the inherited socket */
	uint64_t name, secret;
	uint64_t clock; /* for every timestamp */
};

struct handover_hello {
	uint64_t magic, secret;
	uint32_t source; /* enum client_source */
	uint32_t pid;	 /* as the sender knows itself */
	uint32_t forked; /* this program has sent one before, from a parent process */
	uint32_t reserved;
};

/* Returns false outside a recording, and in a setuid program. It allocates nothing. */
bool handover_find(struct handover_address *address);

socklen_t handover_socket_name(const struct handover_address *address, struct sockaddr_un *out);

/*
 * Completes @hello and sends it with @text, which may be NULL, and @ring_fd, which may be -1.
 * Waits a second at most. Returns 0 or a negative errno.
 */
int handover_send(const struct handover_address *address, struct handover_hello hello,
		  const char *text, int ring_fd);
