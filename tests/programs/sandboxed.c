/*
 * sandboxed STEP...: runs the steps in order. "filter" installs an allow-list that has only what
 * the steps need when the program runs alone, and "hidden" does so without the C library's help.
 * "conceal" forks, and the parent prints the signal that ends the child and exits with status 0.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "umrec.h"

#define FLOOD 100000

static const int needed[] = {
	SYS_write,	   SYS_exit,	 SYS_exit_group, SYS_brk,   SYS_mmap,
	SYS_munmap,	   SYS_mprotect, SYS_getrandom,	 SYS_clone, SYS_set_robust_list,
	SYS_clock_gettime, SYS_wait4
};
static const int for_threads[] = { SYS_clone3,	SYS_futex,	  SYS_rseq,
				   SYS_madvise, SYS_rt_sigaction, SYS_rt_sigprocmask };
static const int for_exec[] = { SYS_execve,    SYS_openat,     SYS_read,      SYS_pread64,
				SYS_fstat,     SYS_newfstatat, SYS_close,     SYS_set_tid_address,
				SYS_prlimit64, SYS_rseq,       SYS_faccessat,
#ifdef __x86_64__
				SYS_access,    SYS_arch_prctl
#endif
};

static struct sock_filter rules[128] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0) };
static unsigned short rule_count = 1;
static void *volatile kept;

static void allow(const int *calls, size_t bytes)
{
	for (size_t i = 0; i < bytes / sizeof(*calls); i++) {
		rules[rule_count++] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[i], 0, 1);
		rules[rule_count++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	}
}

static void install(char **later_steps, int hidden)
{
	struct sock_fprog program = { .filter = rules };

	allow(needed, sizeof(needed));
	for (; *later_steps; later_steps++) {
		if (!strcmp(*later_steps, "thread"))
			allow(for_threads, sizeof(for_threads));
		if (!strcmp(*later_steps, "exec"))
			allow(for_exec, sizeof(for_exec));
	}
	rules[rule_count++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
	program.len = rule_count;
	if (hidden ? syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) ||
			     syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0L, &program)
		   : prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
			     prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		exit(2);
}

static void *work(void *times)
{
	for (size_t i = 0; i < (size_t)times; i++) {
		kept = malloc(777);
		free(kept);
		umrec_instant("work");
	}
	return NULL;
}

/* A ring that has grown is mapped twice. */
static void work_until_ring_grows(void)
{
	for (int rings = 0; rings < 2;) {
		FILE *maps;

		work((void *)FLOOD);
		maps = fopen("/proc/self/maps", "r");
		rings = 0;
		for (char line[512]; fgets(line, sizeof(line), maps);)
			rings += !!strstr(line, "umrec-ring");
		fclose(maps);
	}
}

/* The child is left unreaped, so that a kernel of any age can tell the recorder how it ended. */
static int report_signal(void)
{
	siginfo_t info;

	if (waitid(P_ALL, 0, &info, WEXITED | WNOWAIT))
		return 2;
	printf("%d\n", info.si_code == CLD_EXITED ? 0 : info.si_status);
	usleep(info.si_code == CLD_EXITED ? 0 : 500000);
	return 0;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	int status;

	for (char **step = argv + 1; step < argv + argc; step++) {
		if (!strcmp(*step, "filter") || !strcmp(*step, "hidden"))
			install(step, **step == 'h');
		if (!strcmp(*step, "work") || !strcmp(*step, "flood"))
			work((void *)(**step == 'f' ? FLOOD : 1L));
		if (!strcmp(*step, "thread") && !pthread_create(&thread, NULL, work, (void *)1))
			pthread_join(thread, NULL);
		if (!strcmp(*step, "fork") && fork() && wait(&status))
			return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
		if (!strcmp(*step, "close"))
			syscall(SYS_close_range, 3L, ~0L, 0L);
		if (!strcmp(*step, "unshare") && unshare(CLONE_NEWPID))
			return 2;
		if (!strcmp(*step, "no-proc") &&
		    (unshare(CLONE_NEWNS) || mount("", "/", "", MS_REC | MS_PRIVATE, NULL) ||
		     mount("", "/proc", "tmpfs", 0, NULL)))
			return 2;
		if (!strcmp(*step, "conceal") && fork())
			return report_signal();
		if (!strcmp(*step, "grow"))
			work_until_ring_grows();
		if (!strcmp(*step, "exec"))
			execv(*step = argv[0], step);
		if (!strcmp(*step, "strict") && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)) {
			work((void *)1);
			syscall(SYS_exit, 0);
		}
	}
	return 0;
}
