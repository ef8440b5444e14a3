#include "record/capture/bpf/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

/* This one needs errno.h before it. */
#include <bpf/skel_internal.h>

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

#define MOST_MAPS 15
#define LOG_BYTES (16 << 20)
#define LOG_SHOWN_BYTES 8192

static void show_lines(char *text)
{
	while (text && *text)
		detail("%s", strsep(&text, "\n"));
}

/* The verifier's log is for those who ask with -v. */
__attribute__((format(printf, 2, 0))) static int show_log(enum libbpf_print_level level,
							  const char *format, va_list args)
{
	char *text;

	if (level != LIBBPF_WARN || vasprintf(&text, format, args) < 0)
		return 0;
	show_lines(text);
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
	s->has_chains = o->has_chains;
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

/* What the loader is given, and then fills in: a descriptor for each map, and the program's. */
struct loader_context {
	struct bpf_loader_ctx head;
	struct bpf_map_desc maps[MOST_MAPS + 1];
};

/*
 * libbpf writes a small BPF program that makes the maps and loads ours. The kernel then relocates
 * ours against its own types, so libbpf need not read and search them, which took half of a start.
 */
static int run_loader(struct bpf_object *object, struct loader_context *context)
{
	struct gen_loader_opts loader = { .sz = sizeof(loader) };
	int rc = bpf_object__gen_loader(object, &loader);
	struct bpf_load_and_run_opts run = { .ctx = &context->head };
	char *log;

	if (rc || (rc = bpf_object__load(object)))
		return rc;
	context->head.sz = sizeof(*context);
	run.data = loader.data;
	run.data_sz = loader.data_sz;
	run.insns = loader.insns;
	run.insns_sz = loader.insns_sz;
	rc = bpf_load_and_run(&run);
	if (!rc)
		return 0;
	/* A log slows the verifier, so only a failure is repeated to get one. */
	log = xcalloc(1, LOG_BYTES);
	context->head.log_level = 1;
	context->head.log_size = LOG_BYTES;
	context->head.log_buf = (uintptr_t)log;
	if (!bpf_load_and_run(&run))
		rc = 0;
	show_lines(log + (strlen(log) > LOG_SHOWN_BYTES ? strlen(log) - LOG_SHOWN_BYTES : 0));
	free(log);
	return rc;
}

static void *map_memory(int fd, size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

/* A map lives on without its descriptor, in the program and in a mapping. */
static int take_descriptors(struct loaded_bpf *b, const struct bpf_object *object,
			    const struct bpf_map_desc *made)
{
	struct bpf_map *map;
	int rc = 0;

	bpf_object__for_each_map (map, object) {
		const char *name = bpf_map__name(map);
		int fd = made++->map_fd;
		bool is_mapped = true;

		if (!strcmp(name, "wakeups")) {
			b->wakeups_fd = fd;
			continue;
		}
		if (!strcmp(name, "rings"))
			is_mapped = (b->rings = map_memory(fd, b->ring_count * b->ring_stride));
		else if (!strcmp(name, "rules"))
			is_mapped = (b->rules = map_memory(fd, RULES_BYTES));
		else if (strstr(name, ".bss"))
			is_mapped = (b->control = map_memory(fd, sizeof(*b->control)));
		rc = is_mapped ? rc : -errno;
		close(fd);
	}
	b->program_fd = ((const struct bpf_prog_desc *)made)->prog_fd;
	b->is_loaded = true;
	return rc;
}

static int load(struct loaded_bpf *b, bool unwinds)
{
	const struct variant *v =
		&variants[unwinds ? 2 : !b->settings->is_prepared || b->settings->in_pid_namespace];
	struct loader_context context = { 0 };
	struct bpf_object *object;
	struct bpf_map *rings;
	int rc;

	libbpf_set_print(show_log);
	object = bpf_object__open_mem(v->start, v->end - v->start,
				      &(struct bpf_object_open_opts){
					      .sz = sizeof(struct bpf_object_open_opts),
					      .object_name = "umrec",
				      });
	if (!object)
		return -errno;
	rings = bpf_object__find_map_by_name(object, "rings");
	if (!(rc = bpf_map__set_value_size(rings, b->ring_stride)) &&
	    !(rc = bpf_map__set_max_entries(rings, b->ring_count)) &&
	    !(rc = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"),
					      b->settings, sizeof(*b->settings))) &&
	    !(rc = run_loader(object, &context)))
		rc = take_descriptors(b, object, context.maps);
	bpf_object__close(object);
	return rc;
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
	if (b->is_loaded) {
		close(b->program_fd);
		close(b->wakeups_fd);
	}
	free(b->settings);
	*b = (struct loaded_bpf){ 0 };
}

int bpf_program_set_wakeup(const struct loaded_bpf *b, int cpu, int fd)
{
	return bpf_map_update_elem(b->wakeups_fd, &cpu, &fd, BPF_ANY);
}
