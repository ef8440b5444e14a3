#include "record/target/child.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void run_when_released(const struct child_options *o, int release_fd,
					int failure_fd)
{
	char go;
	int cause;

	/* End of file means that the recorder gave up. */
	if (read(release_fd, &go, 1) != 1)
		_exit(1);
	cause = -o->prepare(o->context);
	if (!cause) {
		execvp(o->argv[0], o->argv);
		cause = errno;
	}
	if (write(failure_fd, &cause, sizeof(cause)) < 0)
		_exit(1);
	_exit(cause == ENOENT ? 127 : 126);
}

static int cannot_start(const char *name, struct error *err)
{
	return fail(err, "cannot start '%s': %s. Check `ulimit -u` and `ulimit -n`.", name,
		    strerror(errno));
}

int child_fork(struct child *child, const struct child_options *options, struct error *err)
{
	char *const *argv = options->argv;
	int release[2], failure[2], pid;
	sighandler_t on_child;

	if (pipe2(release, O_CLOEXEC))
		return cannot_start(argv[0], err);
	if (pipe2(failure, O_CLOEXEC)) {
		cannot_start(argv[0], err);
		close(release[0]);
		close(release[1]);
		return -1;
	}
	/* If SIGCHLD came to us ignored, the command's status would be thrown away. */
	on_child = signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (!pid) {
		signal(SIGCHLD, on_child);
		close(release[1]);
		if (options->quiet_stdout)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		run_when_released(options, release[0], failure[1]);
	}
	if (pid < 0)
		cannot_start(argv[0], err);
	close(release[0]);
	close(failure[1]);
	if (pid < 0) {
		close(release[1]);
		close(failure[0]);
		return -1;
	}
	*child = (struct child){
		.pid = pid, .name = argv[0], .release_fd = release[1], .failure_fd = failure[0]
	};
	return 0;
}

static void close_pipes(struct child *child)
{
	close(child->release_fd);
	close(child->failure_fd);
	child->release_fd = child->failure_fd = -1;
}

int child_release(struct child *child, struct error *err)
{
	int cause = 0;

	/* A successful exec closes the other end, and the read gives nothing. */
	if (write(child->release_fd, "", 1) != 1 ||
	    read(child->failure_fd, &cause, sizeof(cause)) < 0)
		cause = errno;
	close_pipes(child);
	if (!cause)
		return 0;
	child_reap(child, true);
	if (cause < 0)
		return fail(
			err,
			"cannot redirect the trace_marker of '%s': %s. That takes CAP_SYS_ADMIN.",
			child->name, strerror(-cause));
	if (cause == EPIPE)
		return fail(err, "'%s' was killed before it could start.", child->name);
	if (cause == ENOENT)
		return fail(err, "cannot run '%s': command not found. Check the name and PATH.",
			    child->name);
	return fail(err, "cannot run '%s': %s. Check that it is an executable file.", child->name,
		    strerror(cause));
}

bool child_reap(struct child *child, bool block)
{
	struct rusage usage;
	int status;

	if (!child->pid || child->ended)
		return child->ended;
	if (wait4(child->pid, &status, block ? 0 : WNOHANG, &usage) <= 0)
		return false;
	child->ended = true;
	child->exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	child->minor_faults = usage.ru_minflt;
	child->major_faults = usage.ru_majflt;
	return true;
}

void child_signal(const struct child *child, int signal)
{
	if (child->pid && !child->ended)
		kill(child->pid, signal);
}

void child_close(struct child *child)
{
	if (!child->pid || child->release_fd < 0)
		return;
	close_pipes(child);
	child_reap(child, true);
}
