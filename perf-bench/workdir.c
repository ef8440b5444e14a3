#include "perf-bench/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/scratch.h"
#include "base/units.h"
#include "record/target/environment.h"

#define NOBODY 65534

int workdir_check_interrupt(struct error *err)
{
	return scratch_interrupted() ? fail(err, "the benchmark was interrupted.") : 0;
}

char *workdir_path(const struct workdir *workdir, const char *name)
{
	return xasprintf("%s/%s", workdir->dir, name);
}

void workdir_remove(const struct workdir *workdir, const char *name)
{
	char *path = workdir_path(workdir, name);

	scratch_remove(path);
	free(path);
}

static int cannot_write(const char *dir, int cause, struct error *err)
{
	return fail(err, "cannot write in '%s': %s. Choose another place with --dir.", dir,
		    strerror(cause));
}

int workdir_write(const struct workdir *workdir, const char *name, const char *text,
		  struct error *err)
{
	int fd = scratch_create(workdir->dir, name, 0644);
	int rc = fd < 0 ? -errno : file_write_all(fd, text, strlen(text), -1);

	if (fd >= 0)
		close(fd);
	return rc ? cannot_write(workdir->dir, -rc, err) : 0;
}

static int copy_in(const struct workdir *workdir, const char *path, const char *name,
		   struct error *err)
{
	int from = open(path, O_RDONLY | O_CLOEXEC),
	    to = from < 0 ? -1 : scratch_create(workdir->dir, name, 0755);
	int rc = to < 0 ? -errno : file_copy(from, to);

	if (from >= 0)
		close(from);
	if (to >= 0)
		close(to);
	return rc ? cannot_write(workdir->dir, -rc, err) : 0;
}

/* The copy looks for its libraries beside itself. */
static int copy_self(const struct workdir *workdir, struct error *err)
{
	static const char *const helpers[] = { "alloc", "markers", "cuda" };
	int rc = copy_in(workdir, "/proc/self/exe", "umrec", err);

	for (size_t i = 0; i < ARRAY_LEN(helpers) && !rc; i++) {
		char *path = helper_library(helpers[i]);

		rc = path ? copy_in(workdir, path, basename(path), err) : 0;
		free(path);
	}
	return rc;
}

/* Only "out" is the unprivileged user's, so that user cannot replace what root will run. */
static int make_output_dir(const struct workdir *workdir, struct error *err)
{
	char *out = workdir_path(workdir, "out");
	bool failed = chmod(workdir->dir, 0711) || mkdir(out, 0700);
	int cause = errno;

	free(out);
	return failed ? cannot_write(workdir->dir, cause, err) : 0;
}

int workdir_open(struct workdir *workdir, const char *parent, size_t runs, struct error *err)
{
	*workdir = (struct workdir){ .runs = runs, .cpus = sysconf(_SC_NPROCESSORS_ONLN) };
	workdir->dir = scratch_make(parent, "umrec-bench");
	if (!workdir->dir)
		return cannot_write(parent, errno, err);
	if (make_output_dir(workdir, err) || copy_self(workdir, err))
		return -1;
	workdir->umrec = workdir_path(workdir, "umrec");
	if (workdir_can_run(workdir, "perf --version"))
		workdir->perf_version = file_read_text("%s/log", workdir->dir);
	return 0;
}

void workdir_close(struct workdir *workdir)
{
	if (workdir->dir)
		workdir_remove(workdir, "");
	free(workdir->dir);
	free(workdir->umrec);
	free(workdir->perf_version);
}

void workdir_add_words(const struct workdir *workdir, struct names *argv, const char *text)
{
	while (*(text += strspn(text, " "))) {
		size_t len = strcspn(text, " ");

		*array_push(argv) =
			*text == '@' ? xasprintf("%s/%.*s", workdir->dir, (int)len - 1, text + 1)
				     : xstrndup(text, len);
		text += len;
	}
}

void names_extend(struct names *to, const struct names *from)
{
	array_for_each (name, from)
		*array_push(to) = xstrdup(*name);
}

static _Noreturn void exec_command(const struct workdir *workdir, char **argv, int log,
				   bool as_nobody)
{
	dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	if (as_nobody && (chdir(workdir->dir) || setenv("HOME", workdir->dir, 1) ||
			  setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY)))
		perror("cannot become nobody");
	else if (execvp(argv[0], argv))
		perror(argv[0]);
	_exit(127);
}

/* A process's CPU clock can still be read while it is a zombie, and leaves out its children. */
static int await(int pid, struct run_cost *cost)
{
	struct rusage usage = { 0 };
	siginfo_t info;
	clockid_t clock;
	int status = -1;

	waitid(P_PID, pid, &info, WEXITED | WNOWAIT);
	cost->wall_ns = clock_ns(CLOCK_MONOTONIC) - cost->wall_ns;
	cost->cpu_ns = clock_getcpuclockid(pid, &clock) ? UNKNOWN : clock_ns(clock);
	wait4(pid, &status, 0, &usage);
	cost->peak_bytes = usage.ru_maxrss * KIB;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int explain_status(const struct workdir *workdir, const char *program, int status,
			  struct error *err)
{
	char *log = scratch_last_words(workdir->dir, "log");

	error_format(err, false, "%s ended with status %d: %s", basename(program), status, log);
	free(log);
	return -1;
}

static void give_output_dir(const struct workdir *workdir, uid_t owner)
{
	char *out = workdir_path(workdir, "out");

	if (chown(out, owner, -1))
		detail("cannot hand over %s: %s", out, strerror(errno));
	free(out);
}

int workdir_run(const struct workdir *workdir, const struct names *argv, bool unprivileged,
		struct run_cost *cost, struct error *err)
{
	bool as_nobody = unprivileged && !geteuid();
	int log = scratch_create(workdir->dir, "log", 0600), pid, status = 0;
	char **words;

	if (log < 0)
		return cannot_write(workdir->dir, errno, err);
	words = xcalloc(argv->len + 1, sizeof(*words));
	for (size_t i = 0; i < argv->len; i++)
		words[i] = argv->items[i];
	if (as_nobody)
		give_output_dir(workdir, NOBODY);
	cost->wall_ns = clock_ns(CLOCK_MONOTONIC);
	pid = words[0] ? fork() : -1;
	if (!pid)
		exec_command(workdir, words, log, as_nobody);
	if (pid < 0)
		status = fail(err, "cannot start a process: %s.", strerror(errno));
	else if ((status = await(pid, cost)) != 0)
		explain_status(workdir, words[0], status, err);
	if (as_nobody)
		give_output_dir(workdir, 0);
	close(log);
	free(words);
	return workdir_check_interrupt(err) || status ? -1 : 0;
}

int workdir_run_text(const struct workdir *workdir, const char *text, struct run_cost *cost,
		     struct error *err)
{
	struct names argv = { 0 };
	int rc;

	workdir_add_words(workdir, &argv, text);
	rc = workdir_run(workdir, &argv, false, cost, err);
	names_free(&argv);
	return rc;
}

bool workdir_can_run(const struct workdir *workdir, const char *text)
{
	struct run_cost cost;
	struct error err;

	return !workdir_run_text(workdir, text, &cost, &err);
}
