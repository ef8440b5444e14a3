/* As a library, touches pages in the function TOUCH. As a program, runs each library in turn. */
#include <dlfcn.h>

#include "touch.h"

#ifdef TOUCH
TOUCHER(TOUCH, 50)
void (*const entry)(void) = TOUCH;
#else
int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);

		(*(void (**)(void))dlsym(library, "entry"))();
		dlclose(library);
	}
	return 0;
}
#endif
