/*
 * The library shares the recorder's code for events, which prints, and exits when memory runs out.
 * quiet.c takes the place of base/message.c, so that it does neither.
 */
#pragma once

#include "base/message.h"

/* Returns what @work does; or -ENOMEM, leaking what it had allocated. */
int quietly(int (*work)(void *context, struct error *err), void *context, struct error *err);
