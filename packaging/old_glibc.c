/*
 * The functions that umrec and its libraries call, and that glibc 2.28 does not export. Only the
 * portable build links this file. When that build fails with an undefined name, add it here.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* On 64-bit machines, the kernel's struct stat is also glibc's struct stat and struct stat64. */
#define DEFINE_STAT_FUNCTIONS(bits)                                                                \
	int fstatat##bits(int folder, const char *path, struct stat##bits *out, int flags)         \
	{                                                                                          \
		return (int)syscall(SYS_newfstatat, folder, path, out, flags);                     \
	}                                                                                          \
	int stat##bits(const char *path, struct stat##bits *out)                                   \
	{                                                                                          \
		return fstatat##bits(AT_FDCWD, path, out, 0);                                      \
	}                                                                                          \
	int lstat##bits(const char *path, struct stat##bits *out)                                  \
	{                                                                                          \
		return fstatat##bits(AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW);                    \
	}                                                                                          \
	int fstat##bits(int fd, struct stat##bits *out)                                            \
	{                                                                                          \
		return (int)syscall(SYS_fstat, fd, out);                                           \
	}

DEFINE_STAT_FUNCTIONS()
DEFINE_STAT_FUNCTIONS(64)

pid_t gettid(void)
{
	return (pid_t)syscall(SYS_gettid);
}
