#pragma once

#include "format/client.h"
#include "symbols/symbolizer.h"

/*
 * Returns the interned, demangled name of a kernel, or NULL for any other record. A name that is
 * too long to demangle gives its function alone, with a hash in place of its template arguments.
 */
const char *kernel_name(struct symbolizer *symbolizer, const struct client_record *r);
