/* Calls the routines of labels.s for 10, 20, 30 and 40 faults. */
#include "touch.h"

extern void (*routines[4])(char *pages, long count);

int main(void)
{
	for (long i = 0; i < 4; i++)
		routines[i](counted_pages(10 * (i + 1)), 10 * (i + 1));
	return 0;
}
