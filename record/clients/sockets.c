#include "record/clients/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "events/configure.h"

/* Out of the way of the numbers that scripts pick, and within reach of select(). */
#define INHERITED_FD 900

char *helper_library(const char *name)
{
	static const char *const places[] = { ".", UMREC_HELPERS_FROM_BIN };
	char *self = realpath("/proc/self/exe", NULL), *found = NULL;

	for (size_t i = 0; self && !found && i < ARRAY_LEN(places); i++) {
		char *path = xasprintf("%.*s%s/libumrec-%s.so", (int)(basename(self) - self), self,
				       places[i], name);

		found = realpath(path, NULL);
		free(path);
	}
	free(self);
	return found;
}

static void put_first(struct sockets *d, const char *variable, const char *value)
{
	const char *old = getenv(variable);

	*array_push(&d->environment) =
		xasprintf("%s=%s%s%s", variable, value, old && *old ? ":" : "", old ? old : "");
}

static int ask_for_hooks(struct sockets *d, const struct client_options *o, struct error *err)
{
	char *path = helper_library("alloc");
	int rc = 0;

	if (!path)
		return fail(err,
			    "--alloc needs libumrec-alloc.so, which is not beside this program. "
			    "Build or install all of umrec.");
	if (strpbrk(path, ":;$")) {
		rc = fail(err,
			  "the dynamic linker cannot preload '%s'. Move umrec to a folder without "
			  "':', ';' or '$' in its name.",
			  path);
	} else if (strchr(path, ' ')) {
		/* A space would split LD_PRELOAD, but not the search path. */
		put_first(d, "LD_PRELOAD", basename(path));
		*strrchr(path, '/') = '\0';
		put_first(d, "LD_LIBRARY_PATH", path);
	} else {
		put_first(d, "LD_PRELOAD", path);
	}
	/* AddressSanitizer refuses to start behind another library, though it works there. */
	put_first(d, "ASAN_OPTIONS", "verify_asan_link_order=0");
	*array_push(&d->environment) =
		xasprintf("UMREC_ALLOC=%d,%" PRIu64, o->alloc == ALLOC_ALL, o->alloc_least);
	free(path);
	return rc;
}

static void ask_for_cuda(struct sockets *d)
{
	char *path = helper_library("cuda");

	if (!path) {
		warning("no GPU data: this umrec was built without the CUDA toolkit. Install it "
			"and "
			"build again.");
		return;
	}
	if (getenv("CUDA_INJECTION64_PATH")) {
		warning("no GPU data: CUDA_INJECTION64_PATH names another profiler, and CUDA takes "
			"only one. Unset it.");
	} else {
		*array_push(&d->environment) = xasprintf("CUDA_INJECTION64_PATH=%s", path);
		d->injects_cuda = true;
		if (!getenv("NVTX_INJECTION64_PATH"))
			*array_push(&d->environment) = xasprintf("NVTX_INJECTION64_PATH=%s", path);
	}
	free(path);
}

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

static int open_sockets(struct sockets *d)
{
	struct timeval patience = { .tv_sec = 1 };
	struct sockaddr_un name;
	struct stat st;
	int pair[2];

	if (getrandom(&d->address, sizeof(d->address), 0) != sizeof(d->address) ||
	    socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair))
		return -1;
	d->fds[SOCKET_INHERITED] = pair[0];
	d->their_fd = move_high(pair[1]);
	d->fds[SOCKET_NAMED] = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (d->fds[SOCKET_NAMED] < 0 || fstat(d->their_fd, &st) ||
	    bind(d->fds[SOCKET_NAMED], (struct sockaddr *)&name,
		 handover_socket_name(&d->address, &name)))
		return -1;
	d->address.fd = d->their_fd;
	d->address.inode = st.st_ino;
	d->address.secret |= 1;
	setsockopt(d->their_fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	for (int id = 0; id < SOCKET_COUNT; id++) {
		setsockopt(d->fds[id], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int));
		setsockopt(d->fds[id], SOL_SOCKET, SO_TIMESTAMPNS, &(int){ 1 }, sizeof(int));
	}
	return 0;
}

static void describe_sockets(struct sockets *d)
{
	const struct handover_address *a = &d->address;
	char *markers = helper_library("markers");

	*array_push(&d->environment) =
		xasprintf("%s=%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64,
			  HANDOVER_VARIABLE, a->fd, a->inode, a->name, a->secret, a->clock);
	*array_push(&d->environment) = xasprintf("UMREC_MARKER_FD=%d", d->their_fd);
	if (markers)
		*array_push(&d->environment) = xasprintf("UMREC_MARKER_LIBRARY=%s", markers);
	free(markers);
}

int sockets_open(struct sockets *d, const struct client_options *o, bool has_command,
		 clockid_t clock, struct error *err)
{
	*d = SOCKETS_CLOSED;
	if (o->trace_marker && trace_marker_open(&d->trace_marker, has_command, err))
		return -1;
	if (!has_command && (o->alloc || o->cuda))
		warning("the hooks of %s cannot load into a process that is already running, so "
			"only its samples are recorded. Start it under umrec: umrec record %s -- "
			"COMMAND",
			o->alloc ? "--alloc" : "--cuda", o->alloc ? "--alloc" : "--cuda");
	if (!has_command && !o->gpu_counters)
		return 0;
	if (open_sockets(d))
		return fail(err, "cannot open a socket for markers: %s. Check `ulimit -n`.",
			    strerror(errno));
	d->address.clock = clock == CLOCK_PERF ? CLOCK_MONOTONIC_RAW : clock;
	describe_sockets(d);
	if (has_command && o->cuda)
		ask_for_cuda(d);
	return has_command && o->alloc ? ask_for_hooks(d, o, err) : 0;
}

int sockets_prepare_command(void *sockets)
{
	struct sockets *d = sockets;

	array_for_each (setting, &d->environment)
		putenv(*setting);
	fcntl(d->their_fd, F_SETFD, 0);
	return trace_marker_redirect(&d->trace_marker);
}

void sockets_forked(struct sockets *d)
{
	if (d->their_fd >= 0)
		close(d->their_fd);
	d->their_fd = -1;
}

void sockets_shut(struct sockets *d)
{
	sockets_forked(d);
	for (int id = 0; id < SOCKET_COUNT; id++) {
		if (d->fds[id] >= 0)
			close(d->fds[id]);
		d->fds[id] = -1;
	}
}

void sockets_close(struct sockets *d)
{
	sockets_shut(d);
	names_free(&d->environment);
	trace_marker_close(&d->trace_marker);
	*d = SOCKETS_CLOSED;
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

int sockets_receive(const struct sockets *d, enum socket_id id, struct message *m)
{
	_Alignas(struct cmsghdr) char control[128];
	struct iovec text = { m->text, MESSAGE_MAX_TEXT };
	struct msghdr header = { .msg_iov = &text,
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control) };
	ssize_t len = recvmsg(d->fds[id], &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (len < 0)
		return 0;
	m->pid = m->realtime_ns = 0;
	m->ring_fd = -1;
	m->cut = header.msg_flags & MSG_TRUNC;
	for (struct cmsghdr *c = CMSG_FIRSTHDR(&header); c; c = CMSG_NXTHDR(&header, c))
		take_control(m, c);
	memcpy(&m->hello, m->text, sizeof(m->hello));
	m->has_hello = len >= (ssize_t)sizeof(m->hello) && m->hello.magic == HANDOVER_MAGIC &&
		       m->hello.secret == d->address.secret;
	if (m->has_hello) {
		len -= sizeof(m->hello);
		memmove(m->text, m->text + sizeof(m->hello), len);
	}
	/* A C program may write its strings with their NULs, and more lines may follow one. */
	for (char *nul = m->text; (nul = memchr(nul, '\0', m->text + len - nul));)
		*nul = '\n';
	m->text[len] = '\0';
	if (!m->has_hello && m->ring_fd >= 0) {
		close(m->ring_fd);
		m->ring_fd = -1;
	}
	return m->has_hello || id == SOCKET_INHERITED ? 1 : -1;
}
