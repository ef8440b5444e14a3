/* A stand-in for libcuda.so.1 that only tells its version, which DRIVER_DOUBLE_VERSION gives. */
#include <stdlib.h>

int cuDriverGetVersion(int *version)
{
	const char *text = getenv("DRIVER_DOUBLE_VERSION");

	*version = text ? (int)strtol(text, NULL, 10) : 0;
	return !text;
}
