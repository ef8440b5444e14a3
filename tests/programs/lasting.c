/* Allocates and opens slices, has the recording cut twice, and only then faults, in a child. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <umrec.h>
#include <unistd.h>

#include "touch.h"

#define PAGES 300

static void cut(void)
{
	int commands = open("ctl", O_WRONLY), answers = open("ack", O_RDONLY);
	char answer[5];

	if (write(commands, "snapshot\n", 9) != 9 || read(answers, answer, 5) != 5)
		abort();
}

static __attribute__((noinline)) char *make_table(void)
{
	return malloc((PAGES + 1) * PAGE);
}

static __attribute__((noinline)) void use_table(volatile char *table)
{
	for (long i = 1; i <= PAGES; i++)
		table[i * PAGE] = 1;
}

int main(void)
{
	char *table;

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	table = make_table();
	if (fork()) {
		free(table);
		return wait(NULL) < 0;
	}
	umrec_begin("outer");
	umrec_begin("inner");
	cut();
	cut();
	use_table(table);
	free(table);
	return 0;
}
