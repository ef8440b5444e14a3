#include "selftest/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/scratch.h"
#include "base/units.h"
#include "selftest/programs/programs.h"

#define POLL_US 2000
/* A process that is stuck inside a GPU's driver may never end. */
#define KILL_WAIT_NS (2 * NS_PER_S)
#define MESSAGES "messages.txt"

/* A umrec with file capabilities ignores LD_PRELOAD, so a plain copy is recorded in its place. */
static int choose_program(struct runner *r)
{
	int from, to, rc;

	r->program = getauxval(AT_SECURE) ? xasprintf("%s/umrec", r->dir) : xstrdup(r->umrec);
	if (!getauxval(AT_SECURE))
		return 0;
	from = open(r->umrec, O_RDONLY | O_CLOEXEC);
	to = from < 0 ? -1 : scratch_create(r->dir, "umrec", 0700);
	rc = to < 0 ? -errno : file_copy(from, to);
	close(from);
	close(to);
	return rc;
}

int runner_open(struct runner *r, const char *parent)
{
	*r = (struct runner){ .umrec = realpath("/proc/self/exe", NULL) };
	r->dir = r->umrec ? scratch_make(parent, "umrec-selftest") : NULL;
	if (!r->dir)
		return -errno;
	/* A killed recorder's command then becomes our child, so that we can wait for its end. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	signal(SIGCHLD, SIG_DFL);
	return choose_program(r);
}

void runner_close(struct runner *r)
{
	if (r->dir)
		scratch_remove(r->dir);
	array_for_each (reply, &r->replies) {
		value_free((*reply)->value);
		free((*reply)->words);
		free((*reply)->last_words);
		free(*reply);
	}
	array_free(&r->replies);
	buffer_free(&r->transcript);
	free(r->dir);
	free(r->umrec);
	free(r->program);
}

static _Noreturn void exec_umrec(const struct runner *r, const char *words, const char *output)
{
	ARRAY(char *) argv = { 0 };
	char *rest = xstrdup(words);
	int out = scratch_create(r->dir, output, 0600),
	    log = scratch_create(r->dir, MESSAGES, 0600);
	sigset_t none;

	*array_push(&argv) = r->umrec;
	for (char *word; (word = strsep(&rest, " "));) {
		if (*word)
			*array_push(&argv) = strcmp(word, "umrec") ? word : r->program;
	}
	array_push(&argv);
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	/* No answer, and no time limit, may depend on a server. */
	unsetenv("DEBUGINFOD_URLS");
	if (dup2(log, STDERR_FILENO) >= 0 && dup2(out, STDOUT_FILENO) >= 0 &&
	    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 && !chdir(r->dir) &&
	    !setenv("TMPDIR", r->dir, 1) && !setenv(SELFTEST_VARIABLE, "1", 1))
		execv(r->umrec, argv.items);
	perror("cannot run umrec");
	_exit(127);
}

/* The leader stays a zombie until its group is killed, so that nobody else can have its id. */
static int await(pid_t pid, uint64_t deadline)
{
	siginfo_t info = { 0 };

	while (!waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) && !info.si_pid &&
	       !scratch_interrupted() && clock_ns(CLOCK_MONOTONIC) < deadline)
		usleep(POLL_US);
	kill(-pid, SIGKILL);
	deadline = clock_ns(CLOCK_MONOTONIC) + KILL_WAIT_NS;
	for (pid_t ended;
	     (ended = waitpid(-pid, NULL, WNOHANG)) >= 0 && clock_ns(CLOCK_MONOTONIC) < deadline;) {
		if (!ended)
			usleep(POLL_US);
	}
	if (!info.si_pid)
		return -1;
	return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

static void take_output(struct runner *r, struct reply *reply, const char *output)
{
	char *text = file_read_text("%s/%s", r->dir, output);
	char *messages = file_read_text("%s/" MESSAGES, r->dir);
	char *path = xasprintf("%s/" MESSAGES, r->dir);

	reply->value = text ? value_parse(text, !strncmp(reply->words, "script", 6)) : NULL;
	reply->last_words = scratch_last_words(r->dir, MESSAGES);
	buffer_printf(&r->transcript, "$ umrec %s >%s\n", reply->words, output);
	if (messages && *messages)
		buffer_printf(&r->transcript, "%s\n", messages);
	if (reply->status < 0)
		buffer_printf(&r->transcript, "[killed by the self-test]\n");
	else if (reply->status)
		buffer_printf(&r->transcript, "[status %d]\n", reply->status);
	scratch_remove(path);
	free(path);
	free(messages);
	free(text);
}

const struct reply *runner_run(struct runner *r, const char *words, uint64_t deadline)
{
	struct reply *reply;
	char *output;
	pid_t pid;

	array_for_each (earlier, &r->replies) {
		if (!strcmp((*earlier)->words, words))
			return *earlier;
	}
	reply = *array_push(&r->replies) = xcalloc(1, sizeof(*reply));
	reply->words = xstrdup(words);
	output = xasprintf("%02zu-%.*s.json", r->replies.len, (int)strcspn(words, " "), words);
	pid = fork();
	if (!pid)
		exec_umrec(r, words, output);
	if (pid < 0) {
		reply->status = 127;
		reply->last_words = xasprintf("cannot start a process: %s.", strerror(errno));
	} else {
		setpgid(pid, pid);
		reply->status = await(pid, deadline);
		take_output(r, reply, output);
	}
	free(output);
	return reply;
}
