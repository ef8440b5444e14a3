#include "ringbuf/handover.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_QUESTIONS 16

bool handover_find(struct handover_address *address)
{
	uint64_t *numbers[] = { &address->fd,
				&address->inode,
				&address->name,
				&address->secret,
				&address->clock,
				&address->time_offset,
				&address->pid_namespace,
				&address->seccomp_filters };
	char *at = secure_getenv(HANDOVER_VARIABLE);

	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
		if (!at || (i && *at++ != ','))
			return false;
		/* A newer glibc renames strtoull(), and musl knows only the old name. */
		for (*numbers[i] = 0; *at >= '0' && *at <= '9'; at++)
			*numbers[i] = *numbers[i] * 10 + (*at - '0');
	}
	return true;
}

socklen_t handover_socket_name(const struct handover_address *address, struct sockaddr_un *out)
{
	char *at = out->sun_path + sizeof("umrec-");

	*out = (struct sockaddr_un){ AF_UNIX, "\0umrec-" };
	for (int shift = 60; shift >= 0; shift -= 4)
		*at++ = "0123456789abcdef"[address->name >> shift & 15];
	return at - (char *)out;
}

/* Not sendmsg() or close(): a thread must not be cancelled inside malloc(). */
static int send_message(int fd, const struct msghdr *message)
{
	while (syscall(SYS_sendmsg, fd, message, MSG_NOSIGNAL) < 0) {
		if (errno != EINTR)
			return -errno;
	}
	return 0;
}

static int send_by_name(const struct handover_address *address, struct msghdr message)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), rc;
	struct timeval patience = { .tv_sec = 1 };
	struct sockaddr_un name;

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	message.msg_name = &name;
	message.msg_namelen = handover_socket_name(address, &name);
	rc = send_message(fd, &message);
	syscall(SYS_close, fd);
	return rc;
}

/* The program may have closed it, and the number may be some file of its own by now. */
static bool has_inherited_socket(const struct handover_address *address)
{
	struct stat st;

	return !fstat((int)address->fd, &st) && S_ISSOCK(st.st_mode) && st.st_ino == address->inode;
}

int handover_write(const struct handover_address *address, struct handover_hello hello,
		   uint64_t *message, size_t words)
{
	hello.magic = HANDOVER_MAGIC;
	hello.secret = address->secret;
	memcpy(message, &hello, sizeof(hello));
	if (!has_inherited_socket(address))
		return -EBADF;
	while (syscall(SYS_write, address->fd, message, sizeof(hello) + words * sizeof(*message)) <
	       0) {
		if (errno != EINTR)
			return -errno;
	}
	return 0;
}

/* All processes read from one queue. One that gets another's answer asks again, as will the other.
 */
bool handover_ask_if_unfiltered(const struct handover_address *address, uint64_t question)
{
	uint64_t message[HANDOVER_HELLO_WORDS + 1] = { [HANDOVER_HELLO_WORDS] = question };
	struct handover_answer answer = { 0 };

	for (int i = 0; i < MAX_QUESTIONS; i++) {
		if (handover_write(address, (struct handover_hello){ .content = HANDOVER_QUESTION },
				   message, 1) ||
		    syscall(SYS_read, address->fd, &answer, sizeof(answer)) != sizeof(answer))
			return false;
		if (answer.question == question)
			return answer.has_no_new_filter;
	}
	return false;
}

int handover_send(const struct handover_address *address, struct handover_hello hello,
		  const char *text, int ring_fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(ring_fd))] = { 0 };
	struct iovec parts[] = { { &hello, sizeof(hello) },
				 { (char *)text, text ? strlen(text) : 0 } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	struct cmsghdr *rights = (struct cmsghdr *)control;

	hello.magic = HANDOVER_MAGIC;
	hello.secret = address->secret;
	if (ring_fd >= 0) {
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
		*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(ring_fd)),
					    .cmsg_level = SOL_SOCKET,
					    .cmsg_type = SCM_RIGHTS };
		memcpy(CMSG_DATA(rights), &ring_fd, sizeof(ring_fd));
	}
	if (has_inherited_socket(address))
		return send_message((int)address->fd, &message);
	return send_by_name(address, message);
}
