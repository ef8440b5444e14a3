/* Names the stubs through which a binary calls into other libraries, on x86-64 and aarch64. */
#pragma once

#include "symbols/binary.h"

struct plt_stub {
	uint64_t start, end;
	const char *symbol; /* the function that it calls, mangled; or NULL */
	uint64_t resolver;  /* without a symbol, the address of the code that picks that function */
};

typedef void plt_stub_fn(void *context, const struct plt_stub *stub);

/* Whether @address is in one of the sections that hold such stubs. */
bool plt_holds(const struct binary *b, uint64_t address);

void plt_list_stubs(const struct binary *b, plt_stub_fn *take, void *context);
