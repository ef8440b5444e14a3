#include "ringbuf/process.h"

#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __aarch64__
#define VDSO_CLOCK "__kernel_clock_gettime"
#else
#define VDSO_CLOCK "__vdso_clock_gettime"
#endif

/* The kernel maps the whole file of the vDSO, section headers included. */
static int find_clock(clockid_t clock, struct timespec *now)
{
	const char *base = (const char *)getauxval(AT_SYSINFO_EHDR);
	const Elf64_Ehdr *file = (const Elf64_Ehdr *)base;
	__typeof__(&clock_gettime) found = clock_gettime;

	for (size_t i = 0; file && i < file->e_shnum; i++) {
		const Elf64_Shdr *all = (const Elf64_Shdr *)(base + file->e_shoff), *s = &all[i];
		const Elf64_Sym *symbols = (const Elf64_Sym *)(base + s->sh_offset);

		for (size_t k = 0; s->sh_type == SHT_DYNSYM && k < s->sh_size / sizeof(*symbols);
		     k++) {
			if (!strcmp(base + all[s->sh_link].sh_offset + symbols[k].st_name,
				    VDSO_CLOCK))
				found = (__typeof__(found))(base + s->sh_offset - s->sh_addr +
							    symbols[k].st_value);
		}
	}
	process_clock = found;
	return found(clock, now);
}

int (*_Atomic process_clock)(clockid_t clock, struct timespec *now) = find_clock;

/* The buffer is small, because the caller may be on a small stack. */
struct text_file {
	long fd, at, len;
	char buffer[512];
};

static char next_char(struct text_file *f)
{
	if (f->at >= f->len) {
		f->len = syscall(SYS_read, f->fd, f->buffer, sizeof(f->buffer));
		f->at = 0;
	}
	return f->len > 0 ? f->buffer[f->at++] : '\0';
}

static int64_t next_number(struct text_file *f)
{
	int64_t value = 0, sign = 1;
	char c;

	while ((c = next_char(f)) == ' ' || c == '\t' || c == '-')
		sign = c == '-' ? -1 : sign;
	for (; c >= '0' && c <= '9'; c = next_char(f))
		value = value * 10 + (c - '0');
	return sign * value;
}

/* Reads the two numbers after @key, which starts with a newline. Returns whether it found that. */
static bool read_field(const char *path, const char *key, int64_t numbers[2])
{
	struct text_file f = { syscall(SYS_openat, (long)AT_FDCWD, path,
				       (long)O_RDONLY | O_CLOEXEC) };
	size_t matched = 1;

	if (f.fd < 0)
		return false;
	for (char c; key[matched] && (c = next_char(&f));)
		matched = c == key[matched] ? matched + 1 : c == '\n';
	numbers[0] = next_number(&f);
	numbers[1] = next_number(&f);
	syscall(SYS_close, f.fd);
	return !key[matched];
}

int64_t process_time_offset(clockid_t clock)
{
	const char *key = clock == CLOCK_BOOTTIME ? "\nboottime" : "\nmonotonic";
	int64_t offset[2];

	if (clock == CLOCK_REALTIME || clock == CLOCK_TAI ||
	    !read_field("/proc/self/timens_offsets", key, offset))
		return 0;
	return offset[0] * 1000000000 + offset[1];
}

/* Before Linux 5.9 there is only the mode, which tells whether there is any filter. */
int64_t process_seccomp_filters(const char *status)
{
	int64_t numbers[2];

	return read_field(status, "\nSeccomp_filters:", numbers) ||
			       read_field(status, "\nSeccomp:", numbers)
		       ? numbers[0]
		       : -1;
}

uint64_t process_pid_namespace(void)
{
	struct stat st = { 0 };

	syscall(SYS_newfstatat, (long)AT_FDCWD, "/proc/self/ns/pid", &st, 0L);
	return st.st_ino;
}
