/* A plug-in, with -DOWN one that replaces new and delete; or with -DMAIN a program. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string>
#include <vector>

#ifdef OWN
void *operator new(size_t size)
{
	return (char *)malloc(size + 16) + 16;
}

void operator delete(void *block) noexcept
{
	free((char *)block - 16);
}
#endif

extern "C" void work()
{
#ifdef OWN
	::operator delete(::operator new(100));
#else
	delete[] new char[std::vector<int>(1000).size()];
#endif
}

#ifdef MAIN
/* The first new of all comes between a failure and the reading of its cause. */
int main()
{
	if (dlopen("/no/such/file.so", RTLD_NOW))
		return 1;
	std::string message(100, ' ');

	return !dlerror();
}
#endif
