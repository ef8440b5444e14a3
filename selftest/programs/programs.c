#include "selftest/programs/programs.h"

#include <signal.h>
#include <sys/prctl.h>

#include "base/alloc.h"

static const struct {
	const char *name;
	void (*run)(struct json *truth);
} programs[] = {
	{ "tour", program_tour },
	{ "flood", program_flood },
	{ "nest", program_nest },
	{ "spin", program_spin },
	{ "causes", program_causes },
	{ "heap", program_heap },
	{ "chase", program_chase },
	{ "gpu-probe", program_gpu_probe },
	{ "gpu-work", program_gpu_work },
	{ "gpu-clock", program_gpu_clock },
	{ "gpu-sigterm", program_gpu_sigterm },
	{ "gpu-managed", program_gpu_managed },
};

int selftest_program_main(int argc, char **argv)
{
	struct json truth = { .out = stdout };

	for (size_t i = 0; argc == 2 && i < ARRAY_LEN(programs); i++) {
		if (strcmp(argv[1], programs[i].name) != 0)
			continue;
		/* Even a self-test that was killed leaves nothing running. */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		json_begin_object(&truth, NULL);
		programs[i].run(&truth);
		json_end_object(&truth);
		return 0;
	}
	fputs("usage: selftest PROGRAM, which is one of:", stderr);
	for (size_t i = 0; i < ARRAY_LEN(programs); i++)
		fprintf(stderr, " %s", programs[i].name);
	putc('\n', stderr);
	return 2;
}
