/* `umrec pack`: a recording that needs no other file, and holds nothing of the program's memory. */
#pragma once

#include "read/model/analysis.h"

/*
 * Writes a copy in which stack dumps and registers have become call chains, and every address has
 * its name, line and inlined functions. Returns 0, or the negative errno of a failed write.
 */
int export_packed(int fd, const struct analysis *a);
