#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *err, bool usage, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	err->usage = usage;
}
