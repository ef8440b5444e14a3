#include "record/session/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "base/units.h"

#define GRACE_NS NS_PER_S

int signals_open(struct signals *s, struct error *err)
{
	sigset_t taken;

	sigemptyset(&taken);
	sigaddset(&taken, SIGINT);
	sigaddset(&taken, SIGTERM);
	sigaddset(&taken, SIGCHLD);
	sigaddset(&taken, SIGUSR2);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* nohup has set it to be ignored */
		sigaddset(&taken, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &taken, NULL);
	s->fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
	/* These two come back as errors from the write. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return s->fd < 0 ? fail(err, "out of file descriptors. Raise `ulimit -n`.") : 0;
}

bool signals_grace_is_over(const struct signals *s, int periods)
{
	return s->grace_from && clock_ns(CLOCK_MONOTONIC) - s->grace_from >= periods * GRACE_NS;
}

struct signal_requests signals_read(struct signals *s, struct child *child)
{
	struct signal_requests asked = { 0 };

	for (struct signalfd_siginfo info; read(s->fd, &info, sizeof(info)) == sizeof(info);) {
		if (info.ssi_signo == SIGCHLD)
			child_reap(child, false);
		asked.snapshot |= info.ssi_signo == SIGUSR2;
		if (info.ssi_signo == SIGCHLD || info.ssi_signo == SIGUSR2)
			continue;
		asked.stop = true;
		asked.insists |= s->first && signals_grace_is_over(s, 1);
		/* A terminal sends its signals to the command as well. */
		if (info.ssi_code != SI_KERNEL)
			child_signal(child, info.ssi_signo);
		if (!s->first)
			*s = (struct signals){ s->fd, info.ssi_signo, clock_ns(CLOCK_MONOTONIC) };
	}
	return asked;
}
