/* As a program or a library: one function, called NAME, that takes 200 faults. */
#include <unistd.h>

#include "touch.h"

#ifndef NAME
#define NAME unnamed
#endif

TOUCHER(NAME, 200)

int main(int argc, char **argv)
{
	(void)argv;
	NAME();
	return argc > 1 ? usleep(700000) : 0;
}
