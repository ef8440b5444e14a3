#include "base/message.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

static enum verbosity verbosity;

/* The lock of stderr guards these. ThreadSanitizer does not know it, hence the atomic flags. */
static atomic_bool progress_shown;
static struct names *kept;
static struct {
	bool is_shared;
	_Atomic bool is_used;
	bool is_held; /* another process opened /dev/tty, and none has closed it since */
	int stderr_watch;
	int watch_fd; /* becomes readable when another process has used the terminal */
	FILE *out;    /* /dev/tty, by which writes are told from those to stderr; or NULL */
} terminal;

static FILE *message_stream(void)
{
	return terminal.out ? terminal.out : stderr;
}

/* A job in the background leaves the terminal to the shell, or to the job in the foreground. */
static bool progress_visible(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	if (terminal.is_shared && foreground > 0 && foreground != getpgrp())
		terminal.is_used = true;
	return verbosity >= VERBOSITY_NORMAL && isatty(STDERR_FILENO) &&
	       (foreground <= 0 || foreground == getpgrp());
}

void progress_share_terminal(void)
{
	if (!progress_visible())
		return;
	terminal.is_shared = true;
	/* The controlling terminal has a second name, and a watch tells the two apart. */
	terminal.out = tcgetpgrp(STDERR_FILENO) < 0 ? NULL : fopen("/dev/tty", "r+e");
	terminal.watch_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	terminal.stderr_watch =
		inotify_add_watch(terminal.watch_fd, "/proc/self/fd/2", IN_MODIFY | IN_ACCESS);
	terminal.is_used =
		terminal.stderr_watch < 0 ||
		(terminal.out && inotify_add_watch(terminal.watch_fd, "/dev/tty",
						   IN_MODIFY | IN_ACCESS | IN_OPEN | IN_CLOSE) < 0);
}

/*
 * Opening /dev/tty is no use of it: bash does so whenever it starts. But a write there looks just
 * like umrec's own, so one may be hidden among the events @after_own_write if a process has it
 * open.
 */
static void take_terminal_events(bool after_own_write)
{
	struct inotify_event events[64]; /* those of a file have no name after them */

	for (ssize_t len; terminal.is_shared && !terminal.is_used &&
			  (len = read(terminal.watch_fd, events, sizeof(events))) > 0;) {
		for (const struct inotify_event *e = events; e < events + len / sizeof(*e); e++) {
			if (e->mask & (IN_OPEN | IN_CLOSE))
				terminal.is_held = e->mask & IN_OPEN;
			else if (!after_own_write || e->mask != IN_MODIFY || terminal.is_held ||
				 (terminal.out && e->wd == terminal.stderr_watch))
				terminal.is_used = true;
		}
	}
}

/* Once the cursor may have moved, nobody knows what the live line would erase. */
static bool terminal_is_used(void)
{
	int typed = 0;

	if (terminal.is_shared && !terminal.is_used) {
		ioctl(STDERR_FILENO, FIONREAD, &typed);
		terminal.is_used = typed;
		take_terminal_events(false);
	}
	return terminal.is_used;
}

static void end_output(void)
{
	fflush(message_stream());
	take_terminal_events(true);
	funlockfile(stderr);
}

void message_set_verbosity(enum verbosity level)
{
	verbosity = level;
}

/* 0 when standard error is no terminal: logs get whole lines, which grep can match. */
static size_t terminal_columns(void)
{
	struct winsize size;

	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size))
		return 0;
	return size.ws_col >= 40 ? size.ws_col : 80;
}

static void print_wrapped(const char *label, const char *text)
{
	static const char margin[] = "umrec: ";
	size_t columns = terminal_columns();
	size_t width = columns ? columns - sizeof(margin) : (size_t)-1;
	char *safe = text_escape(text);
	char *line = xasprintf("%s%s", label, safe);

	flockfile(stderr);
	progress_clear();
	for (const char *at = line; *at;) {
		size_t len = strlen(at);

		if (len > width) {
			const char *space = memrchr(at, ' ', width + 1);

			len = space && space > at ? (size_t)(space - at) : strcspn(at, " ");
		}
		fprintf(message_stream(), "%-7s%.*s\n", at == line ? margin : "", (int)len, at);
		at += len + strspn(at + len, " ");
	}
	end_output();
	free(line);
	free(safe);
}

void message_keep(struct names *said)
{
	flockfile(stderr);
	kept = said;
	funlockfile(stderr);
}

/* Returns false if @text was kept before. */
static bool keep(const char *text)
{
	bool is_new = true;

	flockfile(stderr);
	for (size_t i = 0; kept && i < kept->len; i++)
		is_new &= strcmp(kept->items[i], text) != 0;
	if (kept && is_new)
		*array_push(kept) = xstrdup(text);
	funlockfile(stderr);
	return is_new;
}

__attribute__((format(printf, 3, 0))) static void say(enum verbosity level, const char *label,
						      const char *format, va_list args)
{
	char text[2048];

	vsnprintf(text, sizeof(text), format, args);
	if ((level > VERBOSITY_NORMAL || keep(text)) && verbosity >= level)
		print_wrapped(label, text);
}

void error_print(const struct error *err)
{
	print_wrapped("", err->text);
}

void notice(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(VERBOSITY_NORMAL, "", format, args);
	va_end(args);
}

void warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(VERBOSITY_NORMAL, "warning: ", format, args);
	va_end(args);
}

void detail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(VERBOSITY_DETAIL, "", format, args);
	va_end(args);
}

/* On a shared terminal the cursor rests below the line, so other output starts on a clean row. */
bool progress(const char *format, ...)
{
	const char *before = "\r", *after = "";
	char text[256], *safe;
	bool shows;
	va_list args;

	if (!progress_visible())
		return false;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	safe = text_escape(text);
	flockfile(stderr);
	if (terminal.is_shared) {
		before = progress_shown ? "\0337\033[A\r" : "";
		after = progress_shown ? "\0338" : "\n";
	}
	shows = !terminal_is_used();
	progress_shown = shows;
	if (shows)
		fprintf(message_stream(), "%sumrec: %.*s\033[K%s", before,
			(int)terminal_columns() - 8, safe, after);
	end_output();
	free(safe);
	return shows;
}

void progress_clear(void)
{
	flockfile(stderr);
	if (!terminal_is_used() && progress_shown)
		fputs(terminal.is_shared ? "\0337\033[A\033[M\0338\033[A" : "\r\033[K",
		      message_stream());
	progress_shown = false;
	end_output();
}
