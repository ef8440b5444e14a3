#include "record/clients/sources/death.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

/* This is the first size of the kernel's struct pidfd_info, which older headers lack. */
struct exit_info {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t status;
};

#define GET_INFO _IOWR(0xff, 11, struct exit_info)
#define INFO_HAS_STATUS 8

/* In /proc/PID/stat, the exit status is so many fields after the name. */
#define STATUS_FIELD 50

struct death_watch death_watch_begin(uint32_t pid)
{
	struct death_watch w = { pid, (int)syscall(SYS_pidfd_open, pid, 0) };
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (w.pidfd >= 0 && (rlim_t)w.pidfd > limit.rlim_cur / 2) {
		close(w.pidfd);
		w.pidfd = -1;
	}
	return w;
}

/* The status shows from the moment at which a core dump begins. */
static int status_of_unreaped(uint32_t pid)
{
	char *stat = file_read_text("/proc/%u/stat", pid), *at = stat ? strrchr(stat, ')') : NULL;
	int status;

	for (int i = 0; at && i < STATUS_FIELD; i++)
		at = strchr(at + 1, ' ');
	status = at ? (int)strtol(at, NULL, 10) : 0;
	free(stat);
	return status;
}

bool death_watch_end(struct death_watch *w)
{
	struct exit_info info = { .mask = INFO_HAS_STATUS };
	int status = status_of_unreaped(w->pid);

	if (w->pidfd >= 0) {
		if (!ioctl(w->pidfd, GET_INFO, &info) && (info.mask & INFO_HAS_STATUS))
			status = info.status;
		close(w->pidfd);
	}
	return WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS;
}
