/*
 * A plug-in whose code has the same addresses, and whose frame another size, for each FRAME_BYTES.
 * The frame is full of return addresses, so a rule of another build finds a caller, and a wrong
 * one.
 */
#ifndef FRAME_BYTES
#define FRAME_BYTES 256
#endif

void enter(void (*work)(void));

__attribute__((noinline)) static void *here(void)
{
	return __builtin_return_address(0);
}

void enter(void (*work)(void))
{
	void *volatile decoys[FRAME_BYTES / sizeof(void *)];

	for (volatile unsigned int i = 0; i < FRAME_BYTES / sizeof(void *); i++)
		decoys[i] = here();
	work();
	(void)decoys[0];
}
