/*
 * Keeps the kernel's software events switched on for good, from a process that does nothing.
 *
 * The kernel patches its own code when the first such event opens and the last one closes. QEMU can
 * keep a translation of the half-patched code, and a CPU then traps on it for ever. So the guest
 * runs this while it still has one CPU.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	for (int id = PERF_COUNT_SW_PAGE_FAULTS; id <= PERF_COUNT_SW_BPF_OUTPUT; id++) {
		struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
						.size = sizeof(attr),
						.config = id,
						.disabled = 1 };

		if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0) {
			perror("perf_event_open");
			return 1;
		}
	}
	if (!fork())
		pause();
	return 0;
}
