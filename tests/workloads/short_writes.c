/* Preloaded: every large write is cut short, and every third is interrupted first. */
#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_BYTES 333

static ssize_t cut_short(long call, int fd, const void *data, size_t len, off_t offset)
{
	static atomic_uint calls;

	if (len > MOST_BYTES && ++calls % 3 == 0) {
		errno = EINTR;
		return -1;
	}
	return syscall(call, fd, data, len > MOST_BYTES ? MOST_BYTES : len, offset);
}

ssize_t write(int fd, const void *data, size_t len)
{
	return cut_short(SYS_write, fd, data, len, 0);
}

ssize_t pwrite(int fd, const void *data, size_t len, off_t offset)
{
	return cut_short(SYS_pwrite64, fd, data, len, offset);
}
