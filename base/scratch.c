#include "base/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define LAST_WORDS_BYTES 500

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal)
{
	interrupted = signal;
}

static void catch_endings(void)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE };
	struct sigaction action = { .sa_handler = note_interrupt, .sa_flags = SA_RESTART }, before;

	for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
		/* Under nohup, a hang-up must stay ignored. */
		if (!sigaction(endings[i], &action, &before) && endings[i] == SIGHUP &&
		    before.sa_handler == SIG_IGN)
			sigaction(SIGHUP, &before, NULL);
	}
}

char *scratch_make(const char *parent, const char *stem)
{
	char *template = xasprintf("%s/%s-XXXXXX", parent, stem), *dir;
	int cause;

	catch_endings();
	dir = mkdtemp(template) ? realpath(template, NULL) : NULL;
	cause = errno;
	free(template);
	errno = cause;
	return dir;
}

int scratch_interrupted(void)
{
	return interrupted;
}

int scratch_create(const char *dir, const char *name, mode_t mode)
{
	char *path = xasprintf("%s/%s", dir, name);
	int fd;

	unlink(path);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd >= 0)
		fchmod(fd, mode);
	free(path);
	return fd;
}

char *scratch_last_words(const char *dir, const char *name)
{
	char *log = file_read_text("%s/%s", dir, name), *words;
	const char *text = log ? text_trim(log) : "";

	for (char *at = log; at && (at = strchr(at, '\n'));)
		*at = ' ';
	words = xstrdup(text + strlen(text) - MIN(strlen(text), LAST_WORDS_BYTES));
	free(log);
	return words;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
	(void)st;
	(void)type;
	(void)walk;
	remove(path);
	return 0;
}

void scratch_remove(const char *path)
{
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
