#include "record/session/main_loop.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/units.h"

/* How long a command gets to act on a signal, and how long before a second one means "give up". */
#define GRACE_NS NS_PER_S

int take_over_signals(struct session *s, struct error *err)
{
	sigset_t taken;

	sigemptyset(&taken);
	sigaddset(&taken, SIGINT);
	sigaddset(&taken, SIGTERM);
	sigaddset(&taken, SIGCHLD);
	sigaddset(&taken, SIGUSR2);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* as under nohup */
		sigaddset(&taken, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &taken, NULL);
	s->signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
	/* These two come back as errors from the write. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return s->signal_fd < 0 ? fail(err, "out of file descriptors. Raise `ulimit -n`.") : 0;
}

bool grace_is_over(const struct session *s, int times)
{
	return s->signalled_at && clock_ns(CLOCK_MONOTONIC) - s->signalled_at >= times * GRACE_NS;
}

/* Returns whether it is a repeated request to stop. */
static bool take_signal(struct session *s, const struct signalfd_siginfo *info)
{
	if (info->ssi_signo == SIGCHLD) {
		child_reap(&s->child, false);
		return false;
	}
	if (info->ssi_signo == SIGUSR2) {
		rotation_request(s);
		return false;
	}
	s->signals++;
	/* A terminal sends its signals to the command as well. */
	if (info->ssi_code != SI_KERNEL)
		child_signal(&s->child, info->ssi_signo);
	if (s->signal)
		return grace_is_over(s, 1);
	s->signal = info->ssi_signo;
	s->signalled_at = clock_ns(CLOCK_MONOTONIC);
	return false;
}

bool main_loop_wait(struct session *s, int timeout_ms)
{
	struct pollfd fds[3 + SOCKET_COUNT] = { { s->signal_fd, POLLIN, 0 },
						{ s->capture.shared.notify_fd, POLLIN, 0 },
						{ control_poll_fd(&s->control), POLLIN, 0 } };
	struct signalfd_siginfo info;
	bool insisted = false;
	eventfd_t count;

	clients_poll_fds(s->clients, fds + 3);
	if (poll(fds, ARRAY_LEN(fds), timeout_ms) <= 0)
		return false;
	clients_serve(s->clients, fds + 3);
	if (fds[2].revents)
		control_read(&s->control);
	if (!eventfd_read(fds[1].fd, &count) && session_stores_names(s))
		code_map_hold_files(&s->code);
	while (read(s->signal_fd, &info, sizeof(info)) == sizeof(info))
		insisted |= take_signal(s, &info);
	return insisted;
}

bool wait_for_output(struct session *s)
{
	sink_wait(s->own_sink);
	s->abandoned |= main_loop_wait(s, 0);
	return !s->abandoned;
}

void send_request(struct session *s)
{
	s->request.serial++;
	capture_wake(&s->capture);
	while (!(capture_has_acked(&s->capture) && clients_have_acked(s->clients)) && !s->abandoned)
		s->abandoned = main_loop_wait(s, TICK_MS);
}
