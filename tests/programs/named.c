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
	/* With an argument, it lingers until it gets a byte or its input ends. */
	return argc > 1 && read(STDIN_FILENO, &(char){ 0 }, 1) < 0;
}
