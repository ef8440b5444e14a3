#include "record/session/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"

#define GRACE_NS NS_PER_S

/* A signal that is ignored, as SIGHUP is under nohup, or that has a handler, is left as it is. */
static bool would_end_process(int number)
{
	static const int harmless[] = { SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH };
	struct sigaction action;

	for (size_t i = 0; i < ARRAY_LEN(harmless); i++) {
		if (number == harmless[i])
			return false;
	}
	return !sigaction(number, NULL, &action) && action.sa_handler == SIG_DFL;
}

static sigset_t signals_to_take(void)
{
	sigset_t taken;

	sigemptyset(&taken);
	/* A real fault of the recorder's own still kills it: the kernel unblocks that signal. */
	for (int number = 1; number <= SIGRTMAX; number++) {
		if (number == SIGINT || number == SIGTERM || number == SIGCHLD ||
		    number == SIGUSR2 || would_end_process(number))
			sigaddset(&taken, number);
	}
	return taken;
}

sigset_t signals_hold(void)
{
	sigset_t taken = signals_to_take(), before;

	pthread_sigmask(SIG_BLOCK, &taken, &before);
	return before;
}

int signals_open(struct signals *s, struct error *err)
{
	sigset_t taken;

	/* These two come back as errors from the write. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	taken = signals_to_take();
	pthread_sigmask(SIG_BLOCK, &taken, NULL);
	s->fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
	return s->fd < 0 ? fail(err, "out of file descriptors. Raise `ulimit -n`.") : 0;
}

bool signals_grace_is_over(const struct signals *s, int periods)
{
	return s->grace_from && clock_ns(CLOCK_MONOTONIC) - s->grace_from >= periods * GRACE_NS;
}

static void take_stop(struct signals *s, const struct signalfd_siginfo *info, struct child *child,
		      struct signal_requests *asked)
{
	int number = (int)info->ssi_signo;
	bool is_for_command = number == SIGINT || number == SIGTERM || number == SIGHUP;
	/* A terminal sends its signals to the command as well, which may handle SIGQUIT and go on.
	 */
	bool was_sent = info->ssi_code != SI_KERNEL;

	if (is_for_command || number == SIGQUIT) {
		asked->hurry = true;
		asked->insists |= s->first && signals_grace_is_over(s, 1);
	}
	if (is_for_command && was_sent)
		child_signal(child, number);
	s->end_command |= is_for_command;
	s->end_recorder |= is_for_command || was_sent;
	if (s->first)
		return;
	s->first = number;
	s->grace_from = clock_ns(CLOCK_MONOTONIC);
}

struct signal_requests signals_read(struct signals *s, struct child *child)
{
	struct signal_requests asked = { 0 };

	for (struct signalfd_siginfo info; read(s->fd, &info, sizeof(info)) == sizeof(info);) {
		if (info.ssi_signo == SIGCHLD)
			child_reap(child, false);
		else if (info.ssi_signo == SIGUSR2)
			asked.snapshot = true;
		else
			take_stop(s, &info, child, &asked);
	}
	return asked;
}
