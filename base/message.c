#include "base/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

static enum verbosity verbosity;
static _Atomic bool progress_shown;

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
		fprintf(stderr, "%-7s%.*s\n", at == line ? margin : "", (int)len, at);
		at += len + strspn(at + len, " ");
	}
	funlockfile(stderr);
	free(line);
	free(safe);
}

__attribute__((format(printf, 3, 0))) static void say(enum verbosity level, const char *label,
						      const char *format, va_list args)
{
	char text[2048];

	if (verbosity < level)
		return;
	vsnprintf(text, sizeof(text), format, args);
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

void progress(const char *format, ...)
{
	char text[256], *safe;
	va_list args;

	if (verbosity < VERBOSITY_NORMAL || !isatty(STDERR_FILENO))
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	safe = text_escape(text);
	fprintf(stderr, "\rumrec: %.*s\033[K", (int)terminal_columns() - 8, safe);
	free(safe);
	progress_shown = true;
}

void progress_clear(void)
{
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}
