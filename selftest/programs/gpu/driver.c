#include "selftest/programs/gpu/driver.h"

#include <dlfcn.h>

int driver_load(struct driver *d, struct error *err)
{
	void *library = dlopen("libcuda.so.1", RTLD_NOW);
	const char *missing = NULL;

	if (!library)
		return fail(err, "%s.", dlerror());
#define FIND(name, symbol, parameters)                                                             \
	d->symbol = (__typeof__(d->symbol))dlsym(library, #symbol);                                \
	missing = d->symbol ? missing : #symbol;
	DRIVER_FUNCTIONS(FIND)
	return missing ? fail(err, "the NVIDIA driver lacks %s, so it is older than CUDA 11.4.",
			      missing)
		       : 0;
}

int driver_check(const struct driver *d, unsigned int result, const char *call, struct error *err)
{
	const char *name = NULL;

	if (!result)
		return 0;
	if (result == DRIVER_ERROR_STUB_LIBRARY)
		return fail(err, "libcuda.so.1 is the toolkit's stub, and not a driver. Take its "
				 "folder off LD_LIBRARY_PATH.");
	d->cuGetErrorName(result, &name);
	return fail(err, "%s answered %s (%u).", call, name ? name : "with an error", result);
}
