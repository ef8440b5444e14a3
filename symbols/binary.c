#include "symbols/binary.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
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

static struct build_id build_id_of(Elf *elf)
{
	struct build_id id = { 0 };
	const void *bytes = NULL;
	ssize_t len = dwelf_elf_gnu_build_id(elf, &bytes);

	if (len > 0) {
		id.len = MIN(len, BUILD_ID_MAX);
		memcpy(id.bytes, bytes, id.len);
	}
	return id;
}

/* The path may come from someone else's recording, and opening a device can have effects. */
static Elf *open_elf(const char *path, struct stat *st)
{
	int fd = !stat(path, st) && S_ISREG(st->st_mode)
			 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
			 : -1;
	Elf *elf;

	if (fd < 0)
		return NULL;
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD))) {
		elf_end(elf);
		elf = NULL;
	}
	close(fd);
	return elf;
}

static struct binary *binary_of(Elf *elf)
{
	struct binary *b = xcalloc(1, sizeof(*b));
	GElf_Phdr header;

	b->elf = elf;
	b->eh_frame = dwarf_getcfi_elf(elf);
	b->build_id = build_id_of(elf);
	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type == PT_LOAD && (header.p_flags & PF_X))
			range_list_add(&b->segments, header.p_offset, header.p_filesz,
				       header.p_vaddr);
	}
	range_list_sort(&b->segments);
	return b;
}

struct binary *binary_open(const char *path)
{
	struct stat st;
	Elf *elf = open_elf(path, &st);
	struct binary *b = elf ? binary_of(elf) : NULL;

	if (b) {
		b->inode = st.st_ino;
		b->changed_realtime_ns = st.st_ctim.tv_sec * NS_PER_S + st.st_ctim.tv_nsec;
	}
	return b;
}

struct binary *binary_open_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	size_t len = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
	void *image = len ? xmemdup(header, len) : NULL;
	struct binary *b;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = image ? elf_memory(image, len) : NULL;
	if (!elf) {
		free(image);
		return NULL;
	}
	b = binary_of(elf);
	b->image = image;
	return b;
}

void binary_close(struct binary *b)
{
	if (!b)
		return;
	dwarf_cfi_end(b->eh_frame);
	dwarf_end(b->dwarf);
	elf_end(b->debug_elf);
	elf_end(b->elf);
	free(b->image);
	array_free(&b->segments);
	array_free(&b->functions);
	free(b);
}

/* The checksum of .gnu_debuglink, for files that have no build id. */
static uint32_t crc32_of(Elf *elf)
{
	size_t len = 0;
	const uint8_t *bytes = (const uint8_t *)elf_rawfile(elf, &len);
	uint32_t crc = ~0U;

	for (size_t i = 0; i < 8 * len; i++) {
		crc ^= i % 8 ? 0 : bytes[i / 8];
		crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return ~crc;
}

/* Frees @path. */
static void try_debug_file(struct binary *b, char *path, uint32_t crc)
{
	struct stat st;
	Elf *elf = b->debug_elf ? NULL : open_elf(path, &st);
	struct build_id id = elf ? build_id_of(elf) : (struct build_id){ 0 };

	if (elf && st.st_ino != b->inode &&
	    (b->build_id.len ? build_id_equal(&id, &b->build_id) : crc32_of(elf) == crc)) {
		b->debug_elf = elf;
		b->debug_is_packaged = strstr(path, "/usr/lib/debug/") != NULL;
	} else {
		elf_end(elf);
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

	for (Elf_Scn *section = NULL; elf && !count && (section = elf_nextscn(elf, section));) {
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
		    list_table(b->debug_elf, SHT_SYMTAB, take, context);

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
		b->dwarf = dwarf_begin_elf(b->debug_elf ?: b->elf, DWARF_C_READ, NULL);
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
	return rule ? rule : cfi_rule_find(dwarf_getcfi(binary_dwarf(b)), address);
}
