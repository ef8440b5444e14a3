#include "record/capture/bpf/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/alloc.h"

/* The inode number of the first pid namespace is fixed. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

#define VERSION(major, minor) ((major) << 8 | (minor))

#define EMBED(name, path)                                                                          \
	__asm__(".pushsection .rodata\n.balign 8\n" #name ":\n.incbin \"" path "\"\n" #name        \
		"_end:\n.popsection");                                                             \
	extern const char name[], name##_end[] /* NOLINT(bugprone-macro-parentheses) */

EMBED(plain_object, BPF_OBJECTS "/capture0.bpf.o");
EMBED(portable_object, BPF_OBJECTS "/capture1.bpf.o");
EMBED(unwinding_object, BPF_OBJECTS "/capture2.bpf.o");

static const struct variant {
	const char *start, *end;
} variants[] = { { plain_object, plain_object_end },
		 { portable_object, portable_object_end },
		 { unwinding_object, unwinding_object_end } };

#define RULES_BYTES (sizeof(struct bpf_rule_set) << BPF_RULE_BITS)

/* The verifier's log is for those who ask with -v. */
__attribute__((format(printf, 2, 0))) static int show_log(enum libbpf_print_level level,
							  const char *format, va_list args)
{
	char *text, *rest;

	if (level != LIBBPF_WARN || vasprintf(&text, format, args) < 0)
		return 0;
	for (rest = text; rest && *rest;)
		detail("%s", strsep(&rest, "\n"));
	free(text);
	return 0;
}

static unsigned long kernel_version(void)
{
	struct utsname host = { 0 };
	unsigned long major;
	char *rest;

	uname(&host);
	major = strtoul(host.release, &rest, 10);
	return VERSION(major, *rest ? strtoul(rest + 1, NULL, 10) : 0);
}

static uint64_t find_direct_map(void)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	uint64_t address = 0;
	char line[1024];

	while (symbols && !address && fgets(line, sizeof(line), symbols)) {
		if (strstr(line, " page_offset_base\n"))
			address = strtoull(line, NULL, 16);
	}
	if (symbols)
		fclose(symbols);
	return address;
}

static int choose_settings(struct loaded_bpf *b, const struct bpf_program_options *o,
			   struct error *why)
{
	struct bpf_settings *s = b->settings = xcalloc(1, sizeof(*s));
	unsigned long version = kernel_version();
	struct stat namespace;

	if (version < VERSION(5, 17))
		return fail(why, "it needs Linux 5.17");
	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return fail(why, "the kernel was built without CONFIG_DEBUG_INFO_BTF");
	s->ring_bytes = o->ring_bytes;
	s->is_prepared = version >= VERSION(6, 3);
	s->in_pid_namespace =
		stat("/proc/self/ns/pid", &namespace) || namespace.st_ino != FIRST_PID_NAMESPACE;
	cpumask_for_each (cpu, o->cpus)
		s->rings[cpu] = ++b->ring_count;
	b->ring_stride = sizeof(struct bpf_ring) + o->ring_bytes + BPF_RING_SPARE_BYTES;
	if (s->is_prepared || !o->needs_page_sizes)
		return 0;
	s->direct_map = find_direct_map();
	return s->direct_map ? 0
			     : fail(why, "before Linux 6.3 it needs the kernel's addresses to find "
					 "page sizes, and /proc/kallsyms does not show them");
}

static void *map_memory(const struct loaded_bpf *b, const char *name, size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_object__find_map_fd_by_name(b->object, name), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static int load(struct loaded_bpf *b, bool unwinds)
{
	const struct variant *v =
		&variants[unwinds ? 2 : !b->settings->is_prepared || b->settings->in_pid_namespace];
	struct bpf_map *rings;
	int rc;

	libbpf_set_print(show_log);
	b->object = bpf_object__open_mem(v->start, v->end - v->start,
					 &(struct bpf_object_open_opts){
						 .sz = sizeof(struct bpf_object_open_opts),
						 .object_name = "umrec",
					 });
	if (!b->object)
		return -errno;
	rings = bpf_object__find_map_by_name(b->object, "rings");
	if ((rc = bpf_map__set_value_size(rings, b->ring_stride)) ||
	    (rc = bpf_map__set_max_entries(rings, b->ring_count)) ||
	    (rc = bpf_map__set_initial_value(bpf_object__find_map_by_name(b->object, ".rodata"),
					     b->settings, sizeof(*b->settings))) ||
	    (rc = bpf_object__load(b->object)))
		return rc;
	b->program_fd = bpf_program__fd(bpf_object__next_program(b->object, NULL));
	b->wakeups_fd = bpf_object__find_map_fd_by_name(b->object, "wakeups");
	b->rings = map_memory(b, "rings", b->ring_count * b->ring_stride);
	if (b->rings && unwinds) {
		b->rules = map_memory(b, "rules", RULES_BYTES);
		b->control = b->rules ? map_memory(b, ".bss", sizeof(*b->control)) : NULL;
	}
	return b->rings && (b->control || !unwinds) ? 0 : -errno;
}

int bpf_program_load(struct loaded_bpf *b, const struct bpf_program_options *options,
		     struct error *why)
{
	int rc;

	*b = (struct loaded_bpf){ 0 };
	rc = choose_settings(b, options, why);
	if (!rc && (rc = load(b, options->unwinds)))
		error_format(why, false, "the kernel refused the program (%s; -v shows more)",
			     strerror(-rc));
	if (rc)
		bpf_program_unload(b);
	return rc ? -1 : 0;
}

void bpf_program_unload(struct loaded_bpf *b)
{
	if (b->control)
		munmap(b->control, sizeof(*b->control));
	if (b->rules)
		munmap(b->rules, RULES_BYTES);
	if (b->rings)
		munmap(b->rings, b->ring_count * b->ring_stride);
	bpf_object__close(b->object);
	free(b->settings);
	*b = (struct loaded_bpf){ 0 };
}

int bpf_program_set_wakeup(const struct loaded_bpf *b, int cpu, int fd)
{
	return bpf_map_update_elem(b->wakeups_fd, &cpu, &fd, BPF_ANY);
}
