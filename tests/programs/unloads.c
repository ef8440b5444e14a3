/*
 * As a library, one large variable. As a program, "unloads LIBRARY PAGES" touches 50 pages of that
 * variable, unloads it, and touches 70 pages of a new mapping of PAGES pages that takes its place.
 */
#include <dlfcn.h>

#include "touch.h"

#ifdef LIBRARY
#ifdef IN_DATA
char plugin_table[1000 * PAGE] = { 1 };
#else
char plugin_table[1000 * PAGE];
#endif

__attribute__((section(".far"))) void far_away(void)
{
}
#else
int main(int argc, char **argv)
{
	void *library = argc > 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
	volatile char *table = library ? dlsym(library, "plugin_table") : NULL, *fresh;
	long pages;

	if (!table)
		return 1;
	for (long i = 1; i <= 50; i++)
		table[i * PAGE] = 1;
	dlclose(library);
	pages = strtol(argv[2], NULL, 10);
	/* It ends where the variable's pages did. */
	fresh = table + (1001 - pages) * PAGE - (size_t)table % PAGE;
	if (mmap((void *)fresh, pages * PAGE, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != fresh)
		return 1;
	for (long i = 0; i < 70; i++)
		fresh[i * PAGE] = 1;
	printf("range %p %p\n", (void *)(table + PAGE - (size_t)table % PAGE),
	       (void *)(table + 1000 * PAGE));
	return 0;
}
#endif
