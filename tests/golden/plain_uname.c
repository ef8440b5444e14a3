/* Preloaded into the recorder alone: cuts the vendor's suffix off the kernel's release. */
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

__attribute__((constructor)) static void spare_the_command(void)
{
	unsetenv("LD_PRELOAD");
}

int uname(struct utsname *name)
{
	if (syscall(SYS_uname, name))
		return -1;
	name->release[strspn(name->release, "0123456789.")] = '\0';
	return 0;
}
