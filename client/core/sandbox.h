/* A library's hooks call these before the real call, to tell its link what the program gives up. */
#pragma once

#include <stdarg.h>

#define PRCTL_ARGS 4

/* Also copies the arguments that follow @option from @rest to @args, for the real call. */
void sandbox_note_prctl(int option, va_list rest, unsigned long args[PRCTL_ARGS]);

void sandbox_note_setns(int type);
