/* This takes the place of program.c in a build without libbpf or clang, or not for x86-64. */
#include <errno.h>

#include "record/capture/bpf/program.h"

int bpf_program_load(struct loaded_bpf *b, const struct bpf_program_options *options,
		     struct error *why)
{
	(void)options;
	*b = (struct loaded_bpf){ 0 };
	return fail(why,
		    "this umrec was built without it, for want of x86-64, clang or libbpf 1.0");
}

void bpf_program_unload(struct loaded_bpf *b)
{
	(void)b;
}

int bpf_program_set_wakeup(const struct loaded_bpf *b, int cpu, int fd)
{
	(void)b, (void)cpu, (void)fd;
	return -ENOSYS;
}
