#include "cli/commands/top/recorder.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "record/session/session.h"
#include "record/session/signals.h"

#define PART_NAME "part"

/* While top is stopped or slow, the recorder removes all but this many finished parts. */
#define MAX_WAITING_PARTS 8

/* The pipe has room for what a command prints while top reads a part. */
#define PIPE_BYTES ((int)MIB)

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	(void)st;
	(void)type;
	(void)place;
	remove(path);
	return 0;
}

static void remove_folder(const char *folder)
{
	nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}

/* The recorder would expand a % in the folder's name. */
static char *output_pattern(const char *folder)
{
	struct buffer pattern = { 0 };

	for (const char *at = folder; *at; at++)
		buffer_printf(&pattern, *at == '%' ? "%c%%" : "%c", *at);
	buffer_printf(&pattern, "/" PART_NAME);
	return buffer_string(&pattern);
}

static _Noreturn void run_recorder(const struct record_options *options, const char *folder,
				   int top_pid, int output_fd)
{
	struct session *session;
	struct error err;
	int status = 0;

	setsid();
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (output_fd >= 0) {
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
		dup2(output_fd, STDERR_FILENO);
	}
	dup2(STDERR_FILENO, STDOUT_FILENO);
	if (getppid() == top_pid) {
		session = session_new(options);
		if (!session_record(session, &err)) {
			error_print(&err);
			status = err.usage ? STATUS_USAGE : 0;
		}
		status = session_close(session, status);
	}
	/* If top was killed, nobody else will clean up. */
	if (getppid() != top_pid) {
		remove_folder(folder);
		kill(0, SIGTERM);
	}
	_exit(status);
}

static int cannot_start(struct error *err)
{
	return fail(err, "cannot start the recorder: %s. Check `ulimit -u` and `ulimit -n`.",
		    strerror(errno));
}

int top_recorder_start(struct top_recorder *r, const struct record_options *options,
		       uint64_t interval_ns, bool takes_output, struct error *err)
{
	char *folder = xasprintf("%s/umrec-top-XXXXXX", file_temp_dir());
	int ends[2] = { -1, -1 }, top_pid = getpid(), pid;
	struct record_options own = *options;
	sigset_t usual_mask = signals_hold();

	*r = (struct top_recorder){ .folder = mkdtemp(folder), .output_fd = -1 };
	if (!r->folder) {
		error_format(err, false, "cannot make a folder in '%s': %s. Set TMPDIR to another.",
			     file_temp_dir(), strerror(errno));
		free(folder);
		return -1;
	}
	if (takes_output && pipe2(ends, O_CLOEXEC))
		return cannot_start(err);
	r->output_fd = ends[0];
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (!pid) {
		sigprocmask(SIG_SETMASK, &usual_mask, NULL);
		close(ends[0]);
		own.output = output_pattern(folder);
		own.rotation = (struct rotation_options){ .rotates = true,
							  .each.ns = interval_ns,
							  .max_files = MAX_WAITING_PARTS,
							  .is_quiet = true };
		run_recorder(&own, folder, top_pid, ends[1]);
	}
	if (pid < 0)
		cannot_start(err);
	r->child.pid = MAX(pid, 0);
	if (takes_output) {
		close(ends[1]);
		fcntl(ends[0], F_SETFL, O_NONBLOCK);
		fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
	}
	return pid < 0 ? -1 : 0;
}

int top_recorder_take_part(const struct top_recorder *r, bool newest)
{
	struct names files = file_list("%s", r->folder);
	int fd = -1;

	array_for_each (name, &files) {
		char *path;
		int next;

		/* Only a finished part has a time stamp. */
		if (strncmp(*name, PART_NAME ".", sizeof(PART_NAME)) != 0 ||
		    !isdigit((unsigned char)(*name)[sizeof(PART_NAME)]) || (fd >= 0 && !newest))
			continue;
		path = xasprintf("%s/%s", r->folder, *name);
		next = open(path, O_RDONLY | O_CLOEXEC);
		unlink(path);
		free(path);
		if (fd >= 0)
			close(fd);
		fd = next;
	}
	names_free(&files);
	return fd;
}

void top_recorder_read_output(struct top_recorder *r)
{
	char text[OUTPUT_TAIL_BYTES];

	/* The bound keeps a command that never stops printing from holding top here. */
	for (size_t total = 0; r->output_fd >= 0 && total < PIPE_BYTES;) {
		ssize_t len = read(r->output_fd, text, sizeof(text));
		size_t kept;

		if (!len) {
			close(r->output_fd);
			r->output_fd = -1;
		}
		if (len <= 0)
			return;
		kept = MIN(r->tail_len, OUTPUT_TAIL_BYTES - (size_t)len);
		r->tail_is_cut |= kept < r->tail_len;
		memmove(r->tail, r->tail + r->tail_len - kept, kept);
		for (ssize_t i = 0; i < len; i++)
			r->tail[kept++] = (char)(text[i] ? text[i] : ' ');
		r->tail[r->tail_len = kept] = '\0';
		total += len;
	}
}

char *top_recorder_last_line(const struct top_recorder *r)
{
	char *copy = xstrdup(r->tail), *text = text_trim(copy), *line = strrchr(text, '\n');
	char *safe = text_escape(line ? line + 1 : text);

	free(copy);
	return safe;
}

void top_recorder_stop(struct top_recorder *r)
{
	r->was_stopped |= !r->child.ended;
	child_signal(&r->child, SIGTERM);
}

static void print_tail(struct top_recorder *r)
{
	char *rest = r->tail;

	if (r->tail_is_cut)
		fputs("umrec: top kept only the end of the command's output:\n", stderr);
	while (rest && *rest) {
		text_print(stderr, strsep(&rest, "\n"));
		fputc('\n', stderr);
	}
}

void top_recorder_close(struct top_recorder *r)
{
	if (r->child.pid) {
		top_recorder_stop(r);
		child_reap(&r->child, true);
		/* The recorder signals only the command, and a killed recorder not even that. */
		if (r->was_stopped || r->child.exit_status > 128)
			kill(-r->child.pid, SIGTERM);
	}
	top_recorder_read_output(r);
	if (r->output_fd >= 0)
		close(r->output_fd);
	print_tail(r);
	if (r->folder)
		remove_folder(r->folder);
	free(r->folder);
}
