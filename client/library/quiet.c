#include "client/library/quiet.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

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

void error_format(struct error *err, bool usage, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	err->usage = usage;
}

void notice(const char *format, ...)
{
	(void)format;
}
