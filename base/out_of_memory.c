#include <stdio.h>
#include <unistd.h>

#include "base/error.h"

void out_of_memory(void)
{
	fputs("umrec: out of memory. Free some, or raise the limit (ulimit -v).\n", stderr);
	_exit(1);
}
