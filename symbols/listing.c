#include "symbols/listing.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

/* kallsyms gives no sizes. No function is longer than this, though gaps between modules are. */
#define MAX_KERNEL_FUNCTION (64 * KIB)

/* Lines read "ADDRESS TYPE NAME", and may go on with a tab and a module. */
static void load_all(struct kallsyms *k)
{
	char *rest = k->text = file_read_text("/proc/kallsyms");

	for (char *line; (line = strsep(&rest, "\n"));) {
		uint64_t start = strtoull(line, &line, 16);

		line[strcspn(line, "\t")] = '\0';
		if (start && strlen(line) > 3)
			range_list_add(&k->all, start, MAX_KERNEL_FUNCTION,
				       strchr("tTwW", line[1]) ? (uintptr_t)line + 3 : 0);
	}
	range_list_sort(&k->all);
}

/* Returns a descriptor for a file that has kallsyms from _stext to _etext, or -1. */
static int copy_core(const char *path)
{
	char *text = file_read_text("/proc/kallsyms"),
	     *temp = path ? xasprintf("%s.XXXXXX", path) : NULL;
	const char *first = text ? strstr(text, " _stext\n") : NULL;
	const char *last = first ? strstr(first, " _etext\n") : NULL;
	int fd = -1;

	while (last && first > text && first[-1] != '\n')
		first--;
	if (last && strtoull(first, NULL, 16)) {
		bool named = temp && (fd = mkostemp(temp, O_CLOEXEC)) >= 0;

		fd = named ? fd : file_open_temp();
		if (fd >= 0 && file_write_all(fd, first, last + strlen(" _etext\n") - first, -1)) {
			close(fd);
			fd = -1;
		}
		if (named && (fd < 0 || rename(temp, path)))
			unlink(temp);
	}
	free(temp);
	free(text);
	return fd;
}

/*
 * The kernel takes about a tenth of a second to print its symbols: more than a whole recording of
 * two million faults costs. They stay the same until the next boot, so a copy is kept in the
 * user's run-time directory, which that boot empties.
 */
static void load_core(struct kallsyms *k)
{
	const char *dir = geteuid() ? getenv("XDG_RUNTIME_DIR") : "/run";
	char *boot = file_read_text("/proc/sys/kernel/random/boot_id");
	char *path = dir && boot ? xasprintf("%s/umrec-kallsyms-%s", dir, boot) : NULL;
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
	struct stat st;

	if (fd < 0)
		fd = copy_core(path);
	if (fd >= 0 && !fstat(fd, &st) && st.st_uid == geteuid() && st.st_size) {
		const char *core = mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

		k->core = core != MAP_FAILED ? core : NULL;
		k->core_len = k->core && core[st.st_size - 1] == '\n' ? st.st_size : 0;
	}
	if (fd >= 0)
		close(fd);
	free(path);
	free(boot);
	k->tried_core = true;
}

static const char *line_at(const struct kallsyms *k, size_t at)
{
	const char *newline = memrchr(k->core, '\n', at);

	return newline ? newline + 1 : k->core;
}

uint64_t kallsyms_text_start(struct kallsyms *k)
{
	if (!k->tried_core)
		load_core(k);
	return k->core_len ? strtoull(k->core, NULL, 16) : 0;
}

static const char *find_in_core(struct kallsyms *k, uint64_t address)
{
	size_t low = 0, high = k->core_len - 1, len;
	const char *name;

	/* The last byte whose line starts at or below the address. */
	while (low < high) {
		size_t middle = high - (high - low) / 2;

		if (strtoull(line_at(k, middle), NULL, 16) <= address)
			low = middle;
		else
			high = middle - 1;
	}
	k->start = strtoull(line_at(k, low), NULL, 16);
	name = (const char *)memrchr(k->core, ' ', low) + 1;
	len = k->core + low - name;
	snprintf(k->name, sizeof(k->name), "%.*s", (int)len, name);
	return k->name;
}

const char *kallsyms_find(struct kallsyms *k, uint64_t address)
{
	uint64_t start = kallsyms_text_start(k);
	const struct address_range *found;

	if (!start)
		return NULL;
	if (address >= start && address < strtoull(line_at(k, k->core_len - 1), NULL, 16))
		return find_in_core(k, address);
	if (!k->tried_all)
		load_all(k);
	k->tried_all = true;
	found = range_list_find(&k->all, address);
	k->start = found ? found->start : 0;
	return found ? (const char *)found->value : NULL;
}

void kallsyms_free(struct kallsyms *k)
{
	if (k->core_len)
		munmap((void *)k->core, k->core_len);
	free(k->text);
	array_free(&k->all);
}
