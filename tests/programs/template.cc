/* The demangled name of this function begins with its return type. */
#include "touch.h"

template <typename Byte, typename Count> __attribute__((noinline)) void fill(Byte *at, Count pages)
{
	for (Count i = 0; i < pages; i++)
		at[i * PAGE] = 1;
}

int main(int argc, char **)
{
	fill(counted_pages(10), 9 + argc);
}
