#include "symbols/binary.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <lzma.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	for (size_t i = 0; i < BUILD_ID_MAX; i++) {
		if ((i < a->len ? a->bytes[i] : 0) != (i < b->len ? b->bytes[i] : 0))
			return false;
	}
	return a->len && b->len;
}

/* Takes over @elf and @image, either of which may be NULL. */
static struct binary *binary_of(Elf *elf, void *image)
{
	struct binary *b = xcalloc(1, sizeof(*b));
	const void *id = NULL;
	ssize_t id_len = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;
	GElf_Phdr header;

	b->elf = elf;
	b->image = image;
	if (elf_kind(elf) != ELF_K_ELF) {
		binary_close(b);
		return NULL;
	}
	if (id_len > 0) {
		b->build_id.len = MIN(id_len, BUILD_ID_MAX);
		memcpy(b->build_id.bytes, id, b->build_id.len);
	}
	b->eh_frame = dwarf_getcfi_elf(elf);
	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type == PT_LOAD && (header.p_flags & PF_X))
			range_list_add(&b->segments, header.p_offset, header.p_filesz,
				       header.p_vaddr);
	}
	range_list_sort(&b->segments);
	return b;
}

/* The path may come from someone else's recording, and opening a device can have effects. */
struct binary *binary_open(const char *path)
{
	struct stat st;
	int fd = !stat(path, &st) && S_ISREG(st.st_mode)
			 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
			 : -1;
	struct binary *b;

	if (fd < 0)
		return NULL;
	elf_version(EV_CURRENT);
	b = binary_of(elf_begin(fd, ELF_C_READ_MMAP, NULL), NULL);
	if (b) {
		elf_cntl(b->elf, ELF_C_FDREAD);
		b->inode = st.st_ino;
		b->changed_realtime_ns = st.st_ctim.tv_sec * NS_PER_S + st.st_ctim.tv_nsec;
	}
	close(fd);
	return b;
}

struct binary *binary_open_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	size_t len = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
	void *image = len ? xmemdup(header, len) : NULL;

	elf_version(EV_CURRENT);
	return binary_of(elf_memory(image, len), image);
}

/* NOLINTNEXTLINE(misc-no-recursion): a debug file has none of its own. */
void binary_close(struct binary *b)
{
	if (!b)
		return;
	dwarf_cfi_end(b->eh_frame);
	dwarf_end(b->dwarf);
	binary_close(b->debug);
	elf_end(b->elf);
	free(b->image);
	array_free(&b->segments);
	array_free(&b->functions);
	free(b);
}

/* Frees @path. */
static void try_debug_file(struct binary *b, char *path, uint32_t crc)
{
	struct binary *debug = b->debug ? NULL : binary_open(path);
	size_t len = 0;
	const uint8_t *bytes = debug ? (const uint8_t *)elf_rawfile(debug->elf, &len) : NULL;

	if (debug && debug->inode != b->inode &&
	    (b->build_id.len ? build_id_equal(&debug->build_id, &b->build_id)
			     : lzma_crc32(bytes, len, 0) == crc)) {
		b->debug = debug;
		b->debug_is_packaged = strstr(path, "/usr/lib/debug/") != NULL;
	} else {
		binary_close(debug);
	}
	free(path);
}

void binary_find_debug(struct binary *b, const char *root, const char *path)
{
	struct build_id_text id = build_id_format(&b->build_id);
	const char *slash = strrchr(path, '/');
	int dir_len = slash ? (int)(slash - path) : 0;
	GElf_Word crc = 0;
	const char *link = dwelf_elf_gnu_debuglink(b->elf, &crc);

	if (b->build_id.len)
		try_debug_file(b,
			       xasprintf("%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, id.text,
					 id.text + 2),
			       0);
	if (!link)
		return;
	try_debug_file(b, xasprintf("%s%.*s/%s", root, dir_len, path, link), crc);
	try_debug_file(b, xasprintf("%s%.*s/.debug/%s", root, dir_len, path, link), crc);
	try_debug_file(b, xasprintf("%s/usr/lib/debug%.*s/%s", root, dir_len, path, link), crc);
}

bool binary_address(const struct binary *b, uint64_t offset, uint64_t *address)
{
	const struct address_range *segment = range_list_find(&b->segments, offset);

	*address = segment ? segment->value + (offset - segment->start) : 0;
	return segment != NULL;
}

static bool list_table(Elf *elf, uint32_t type, binary_symbol_fn *take, void *context)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	int count = 0;

	for (Elf_Scn *section = NULL; !count && (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		for (Elf_Data *table = elf_getdata(section, NULL);
		     gelf_getsym(table, count, &symbol); count++) {
			const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

			if (symbol.st_shndx != SHN_UNDEF && name && *name)
				take(context, &symbol, name);
		}
	}
	return count;
}

bool binary_list_symbols(struct binary *b, binary_symbol_fn *take, void *context)
{
	bool full = list_table(b->elf, SHT_SYMTAB, take, context) ||
		    (b->debug && list_table(b->debug->elf, SHT_SYMTAB, take, context));

	if (!full)
		list_table(b->elf, SHT_DYNSYM, take, context);
	return full;
}

static void add_function(void *functions, const GElf_Sym *s, const char *name)
{
	int type = GELF_ST_TYPE(s->st_info);

	if (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && s->st_size))
		range_list_add(functions, s->st_value, s->st_size, (uintptr_t)name);
}

/*
 * Of several names for one function, people know the plainest: free, not __libc_free or cfree.
 * Among internal names, the longer usually says more.
 */
static bool is_plainer(const char *a, const char *b)
{
	size_t a_marks = strspn(a, "_"), b_marks = strspn(b, "_");

	if (a_marks != b_marks)
		return a_marks < b_marks;
	return a_marks ? strcspn(a, "@") > strcspn(b, "@") : strcspn(a, "@") < strcspn(b, "@");
}

/* Hand-written code such as _init has symbols without a size. They last until the next one. */
static uint64_t end_of_unsized(const struct binary *b, const struct address_range *function)
{
	const struct address_range *next = function, *end = b->functions.items + b->functions.len;
	GElf_Shdr header;

	while (next < end && next->start == function->start)
		next++;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(b->elf, section));) {
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    function->start - header.sh_addr < header.sh_size)
			return MIN(header.sh_addr + header.sh_size,
				   next < end ? next->start : UINT64_MAX);
	}
	return function->start;
}

static void load_functions(struct binary *b)
{
	/* Only a full table says where the next function starts. */
	bool full = binary_list_symbols(b, add_function, &b->functions);

	range_list_sort(&b->functions);
	array_for_each (function, &b->functions) {
		if (full && function->start == function->end)
			function->end = end_of_unsized(b, function);
	}
	b->has_functions = true;
}

const char *binary_function(struct binary *b, uint64_t address)
{
	const struct address_range *found;
	const char *name;

	if (!b->has_functions)
		load_functions(b);
	found = range_list_find(&b->functions, address);
	if (!found)
		return NULL;
	name = (const char *)found->value;
	for (const struct address_range *alias = found;
	     alias-- > b->functions.items && alias->start == found->start;) {
		if (address < alias->end && is_plainer((const char *)alias->value, name))
			name = (const char *)alias->value;
	}
	return name;
}

Dwarf *binary_dwarf(struct binary *b)
{
	if (!b->tried_dwarf)
		b->dwarf = dwarf_begin_elf((b->debug ? b->debug : b)->elf, DWARF_C_READ, NULL);
	b->tried_dwarf = true;
	return b->dwarf;
}

struct cfi_rule *binary_rule(struct binary *b, uint64_t offset)
{
	struct cfi_rule *rule;
	uint64_t address;

	if (!binary_address(b, offset, &address))
		return NULL;
	rule = cfi_rule_find(b->eh_frame, address);
	rule = rule ? rule : cfi_rule_find(dwarf_getcfi(binary_dwarf(b)), address);
	if (rule) {
		rule->start += offset - address;
		rule->end += offset - address;
	}
	return rule;
}
