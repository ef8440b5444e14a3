#include "record/clients/sources/trace_marker.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/clients/sources/lines.h"

#define TRACEFS "/sys/kernel/tracing"
#define OLD_TRACEFS "/sys/kernel/debug/tracing"
#define PREFIX "umrec-"
#define READ_BYTES (16 * KIB)
#define TURN_LINES 4096
#define BACKLOG_LINES (256 * TURN_LINES)

struct traced_source {
	struct source source;
	struct trace_marker *instance;
	struct map processes; /* It maps each thread seen in this turn to its process. */
};

static bool set(const struct trace_marker *t, const char *file, const char *value)
{
	char *path = xasprintf("%s/%s", t->path, file);
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool done = fd >= 0 && !file_write_all(fd, value, strlen(value), -1);

	if (fd >= 0)
		close(fd);
	free(path);
	return done;
}

/* A recorder that was killed could not remove its own. The kernel refuses one that is in use. */
static void remove_stale_instances(const struct tracefs *fs)
{
	struct names instances = file_list("%s/instances", fs->root);

	array_for_each (name, &instances) {
		char *path = xasprintf("%s/instances/%s", fs->root, *name);
		int pid = strncmp(*name, PREFIX, strlen(PREFIX))
				  ? 0
				  : (int)strtol(*name + strlen(PREFIX), NULL, 10);

		if (pid > 0 && (pid == getpid() || (kill(pid, 0) && errno == ESRCH)))
			rmdir(path);
		free(path);
	}
	names_free(&instances);
}

int trace_marker_open(struct trace_marker *t, bool has_command, struct error *err)
{
	char *pipe;

	*t = (struct trace_marker){ .pipe_fd = -1, .redirects = has_command };
	if (tracefs_open(&t->fs, "/sys", err))
		return fail(err, "--trace-marker needs to write in " TRACEFS ". Use sudo.");
	remove_stale_instances(&t->fs);
	t->name = xasprintf(PREFIX "%d", getpid());
	t->path = xasprintf("%s/instances/%s", t->fs.root, t->name);
	if (mkdir(t->path, 0750))
		return fail(err, "--trace-marker cannot make a tracefs instance: %s. Use sudo.",
			    strerror(errno));
	/* Without overwrite, a full buffer would fail the program's own write. */
	if (!set(t, "trace_clock", "mono_raw") || !set(t, "options/overwrite", "1") ||
	    !set(t, "options/raw", "1") || !set(t, "options/context-info", "1") ||
	    !set(t, "options/markers", "1") || !set(t, "tracing_on", "1"))
		return fail(err, "--trace-marker cannot set up its tracefs instance: %s.",
			    strerror(errno));
	if (!has_command && !set(t, "options/copy_trace_marker", "1"))
		return fail(err, "without a command, --trace-marker needs Linux 6.17. Start the "
				 "program under umrec.");
	pipe = xasprintf("%s/trace_pipe", t->path);
	t->pipe_fd = open(pipe, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	free(pipe);
	return t->pipe_fd < 0 ? fail(err, "--trace-marker cannot read its tracefs instance: %s.",
				     strerror(errno))
			      : 0;
}

int trace_marker_redirect(const struct trace_marker *t)
{
	char own[128];

	if (!t->redirects)
		return 0;
	snprintf(own, sizeof(own), TRACEFS "/instances/%s/trace_marker", t->name);
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) ||
	    (access(own, F_OK) && mount("tracefs", TRACEFS, "tracefs", 0, NULL)) ||
	    mount(own, TRACEFS "/trace_marker", NULL, MS_BIND, NULL))
		return errno;
	mount(own, OLD_TRACEFS "/trace_marker", NULL, MS_BIND, NULL);
	return 0;
}

static char *next_line(struct trace_marker *t)
{
	for (;;) {
		char *all = buffer_string(&t->unread), *start = all + t->taken;
		char *end = memchr(start, '\n', t->unread.len - t->taken);
		ssize_t got;

		if (end) {
			*end = '\0';
			t->taken += end + 1 - start;
			return start;
		}
		t->unread.len -= t->taken;
		memmove(all, start, t->unread.len);
		t->taken = 0;
		got = read(t->pipe_fd, buffer_reserve(&t->unread, READ_BYTES), READ_BYTES);
		if (got <= 0)
			return NULL;
		t->unread.len += got;
	}
}

/* A thread that has ended counts as a process here. The reader of the file corrects that. */
static uint32_t process_of(struct traced_source *s, uint32_t tid)
{
	if (!map_get(&s->processes, tid)) {
		char *status = file_read_text("/proc/%u/status", tid);

		map_put(&s->processes, tid, file_field(status, "Tgid", tid));
		free(status);
	}
	return map_get(&s->processes, tid);
}

/* A marker is "TID CPU NANOSECONDS # ADDRESS TEXT". Its further lines have no such start. */
static void take_line(struct traced_source *s, char *text, uint64_t now, uint64_t from_raw)
{
	const char *lost = strncmp(text, "CPU:", 4) ? NULL : strstr(text, " [LOST ");
	struct client_record r = { .tid = strtoul(text, &text, 10), .time = now };

	if (lost) {
		r.type = CLIENT_NOTE;
		r.note = (struct note_values){ NOTE_DROPPED,
					       strtoull(lost + strlen(" [LOST "), NULL, 10) };
		r.note.number += !r.note.number; /* The kernel does not always know how many. */
		accounts_take(s->source.accounts, s->source.account, &r);
		return;
	}
	strtoul(text, &text, 10);
	r.time = strtoull(text, &text, 10) + from_raw;
	if (!r.tid || strncmp(text, " # ", 3) != 0 || !(text = strchr(text + 3, ' ')))
		return;
	r.pid = process_of(s, r.tid);
	lines_take(&s->source, text, SCOPE_THREAD, r);
}

static enum drain_result drain(struct source *source, bool all)
{
	struct traced_source *s = (struct traced_source *)source;
	const struct record_clock *clock = source->accounts->clock;
	struct clock_pair now = record_clock_pair(clock);
	uint64_t from_raw = clock->id == CLOCK_MONOTONIC_RAW ? 0 : now.time - now.monotonic_raw_ns;
	size_t left = all ? BACKLOG_LINES : TURN_LINES;

	for (char *text; left && (text = next_line(s->instance)); left--)
		take_line(s, text, now.time, from_raw);
	map_free(&s->processes);
	return left ? DRAIN_IDLE : DRAIN_BEHIND;
}

void trace_marker_source_add(struct sources *sources, struct accounts *accounts,
			     struct trace_marker *t)
{
	struct traced_source *s = xcalloc(1, sizeof(*s));

	s->source = (struct source){ drain, NULL, accounts,
				     accounts_add(accounts, SOURCE_TRACE_MARKER, 0) };
	s->instance = t;
	*array_push(sources) = &s->source;
}

void trace_marker_close(struct trace_marker *t)
{
	if (t->path && t->pipe_fd >= 0)
		close(t->pipe_fd);
	if (t->path && rmdir(t->path) && errno == EBUSY) {
		set(t, "tracing_on", "0");
		warning("the tracefs instance %s is still open in some process. The next "
			"--trace-marker removes it.",
			t->name);
	}
	if (t->fs.root)
		tracefs_close(&t->fs);
	buffer_free(&t->unread);
	free(t->path);
	free(t->name);
}
