// main > outer > shop::Cart::fill(long) > store, inlined; once directly and once from a handler.
#include <csignal>

#include "touch.h"

namespace shop
{
__attribute__((always_inline)) inline void store(volatile char *at)
{
	*at = 1; // the faulting line
}

struct Cart {
	char *pages;
	long fill(long count);
};

__attribute__((noinline)) long Cart::fill(long count)
{
	for (long i = 0; i < count; i++)
		store(pages + i * PAGE); // the inlined call
	return count;
}
} // namespace shop

static volatile long total = 100;

extern "C" __attribute__((noinline)) void outer(long count)
{
	shop::Cart cart = { counted_pages(count) };

	total = cart.fill(count); // the real call
}

extern "C" void handler(int)
{
	outer(total / 3);
	total = 0;
}

int main()
{
	outer(total * 3);
	std::signal(SIGUSR1, handler);
	std::raise(SIGUSR1);
	return (int)total;
}
