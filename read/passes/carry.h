/* Works out what is still so at the end of one part of a recording. */
#pragma once

#include "base/message.h"
#include "read/passes/carry_taker.h"

/* Reads the finished part in @fd. The next part began at @time. */
int carry_from_part(int fd, uint64_t time, const struct carry_taker *taker, struct error *err);
