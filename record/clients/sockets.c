#include "record/clients/sockets.h"

#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "ringbuf/process.h"

/* This number is above those that scripts pick, and still within the reach of select(). */
#define INHERITED_FD 900

#define SECTOR_BYTES 512

static int move_high(int fd)
{
	struct rlimit limit = { 0 };
	int moved;

	getrlimit(RLIMIT_NOFILE, &limit);
	moved = fcntl(fd, F_DUPFD_CLOEXEC, (int)MIN(INHERITED_FD, limit.rlim_cur * 7 / 8));
	if (moved < 0)
		return fd;
	close(fd);
	return moved;
}

int sockets_open(struct sockets *s, clockid_t clock)
{
	struct timeval patience = { .tv_sec = 1 };
	struct sockaddr_un name;
	struct stat st;
	int64_t filters = process_seccomp_filters("/proc/self/status");
	int pair[2];

	if (getrandom(&s->address, sizeof(s->address), 0) != sizeof(s->address) ||
	    socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair))
		return -1;
	s->fds[SOCKET_INHERITED] = pair[0];
	s->command_fd = move_high(pair[1]);
	s->fds[SOCKET_NAMED] = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (s->fds[SOCKET_NAMED] < 0 || fstat(s->command_fd, &st) ||
	    bind(s->fds[SOCKET_NAMED], (struct sockaddr *)&name,
		 handover_socket_name(&s->address, &name)))
		return -1;
	s->address.fd = s->command_fd;
	s->address.inode = st.st_ino;
	s->address.secret |= 1;
	s->address.clock = clock;
	s->address.time_offset = process_time_offset(clock);
	s->address.pid_namespace = process_pid_namespace();
	s->address.seccomp_filters =
		getenv("UMREC_TRUST_SECCOMP") ? HANDOVER_TRUSTS_FILTERS : MAX(filters, 0);
	/* The kernel doubles this size, and refuses a write that is larger than the result. */
	setsockopt(s->command_fd, SOL_SOCKET, SO_SNDBUF, &(int){ MESSAGE_MAX_TEXT / 2 },
		   sizeof(int));
	setsockopt(s->command_fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(s->command_fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	for (int id = 0; id < SOCKET_COUNT; id++) {
		setsockopt(s->fds[id], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int));
		setsockopt(s->fds[id], SOL_SOCKET, SO_TIMESTAMPNS, &(int){ 1 }, sizeof(int));
	}
	return 0;
}

void sockets_forked(struct sockets *s)
{
	if (s->command_fd >= 0)
		close(s->command_fd);
	s->command_fd = -1;
}

void sockets_close(struct sockets *s)
{
	sockets_forked(s);
	for (int id = 0; id < SOCKET_COUNT; id++) {
		if (s->fds[id] >= 0)
			close(s->fds[id]);
		s->fds[id] = -1;
	}
	map_free_values(&s->unfinished);
}

static void take_control(struct message *m, const struct cmsghdr *c)
{
	struct timespec sent;
	struct ucred sender;

	if (c->cmsg_type == SCM_CREDENTIALS) {
		memcpy(&sender, CMSG_DATA(c), sizeof(sender));
		m->pid = sender.pid;
	} else if (c->cmsg_type == SCM_TIMESTAMPNS) {
		memcpy(&sent, CMSG_DATA(c), sizeof(sent));
		m->realtime_ns = sent.tv_sec * NS_PER_S + sent.tv_nsec;
	}
	for (size_t at = 0; c->cmsg_type == SCM_RIGHTS && CMSG_LEN(at) < c->cmsg_len;
	     at += sizeof(int)) {
		if (m->ring_fd >= 0)
			close(m->ring_fd);
		memcpy(&m->ring_fd, CMSG_DATA(c) + at, sizeof(int));
	}
}

static int receive(const struct sockets *s, enum socket_id id, struct message *m)
{
	_Alignas(struct cmsghdr) char control[128];
	struct iovec text = { m->text, MESSAGE_MAX_TEXT };
	struct msghdr header = { .msg_iov = &text,
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control) };
	ssize_t len = recvmsg(s->fds[id], &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (len < 0)
		return 0;
	m->pid = m->realtime_ns = 0;
	m->ring_fd = -1;
	m->cut = header.msg_flags & MSG_TRUNC;
	for (struct cmsghdr *c = CMSG_FIRSTHDR(&header); c; c = CMSG_NXTHDR(&header, c))
		take_control(m, c);
	memcpy(&m->hello, m->text, sizeof(m->hello));
	m->has_hello = len >= (ssize_t)sizeof(m->hello) && m->hello.magic == HANDOVER_MAGIC &&
		       m->hello.secret == s->address.secret;
	if (m->has_hello) {
		len -= sizeof(m->hello);
		memmove(m->text, m->text + sizeof(m->hello), len);
	}
	m->len = len;
	if (!m->has_hello && m->ring_fd >= 0) {
		close(m->ring_fd);
		m->ring_fd = -1;
	}
	return m->has_hello || id == SOCKET_INHERITED ? 1 : -1;
}

/*
 * A program that buffers its output, as cat and stdio do, writes whole sectors and so ends a write
 * in mid-line. That line waits for the process's next write. Any other write ends its last line.
 */
static void join_lines(struct sockets *s, struct message *m)
{
	char *start = map_remove(&s->unfinished, m->pid), *last;
	size_t start_len = start ? strlen(start) : 0;
	bool goes_on = m->len && m->len % SECTOR_BYTES == 0 && !m->cut;

	if (start) {
		memmove(m->text + start_len, m->text, m->len + 1);
		memcpy(m->text, start, start_len);
		m->len += start_len;
		free(start);
	}
	last = memrchr(m->text, '\n', m->len);
	last = last ? last + 1 : m->text;
	if (goes_on && *last)
		map_put_ptr(&s->unfinished, m->pid, xstrndup(last, MESSAGE_MAX_LINE));
	if (goes_on || m->cut)
		*last = '\0';
}

int sockets_receive(struct sockets *s, enum socket_id id, struct message *m)
{
	int rc;

	pthread_mutex_lock(&s->lock);
	rc = receive(s, id, m);
	if (rc > 0 && (!m->has_hello || m->hello.content == HANDOVER_TEXT)) {
		/* A C program may write its strings with their NULs, and more lines may follow one.
		 */
		for (char *nul = m->text; (nul = memchr(nul, '\0', m->text + m->len - nul));)
			*nul = '\n';
		m->text[m->len] = '\0';
		if (!m->has_hello)
			join_lines(s, m);
	}
	pthread_mutex_unlock(&s->lock);
	return rc;
}

bool sockets_take_unfinished(struct sockets *s, struct message *m)
{
	const struct map_slot *slot;

	pthread_mutex_lock(&s->lock);
	slot = map_slot_from(&s->unfinished, 0);
	if (slot) {
		m->pid = slot->key;
		m->realtime_ns = m->len = m->cut = m->has_hello = 0;
		m->text[0] = '\0';
		join_lines(s, m);
	}
	pthread_mutex_unlock(&s->lock);
	return slot;
}
