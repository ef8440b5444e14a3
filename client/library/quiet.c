#include "client/library/quiet.h"

#include <errno.h>
#include <setjmp.h>
#include <stddef.h>

static __thread jmp_buf *way_out;

int quietly(int (*work)(void *context, struct error *err), void *context, struct error *err)
{
	jmp_buf here;
	int rc;

	if (setjmp(here)) {
		error_format(err, false, "out of memory.");
		rc = -ENOMEM;
	} else {
		way_out = &here;
		rc = work(context, err);
	}
	way_out = NULL;
	return rc;
}

void out_of_memory(void)
{
	longjmp(*way_out, 1);
}

void notice(const char *format, ...)
{
	(void)format;
}
