#include "symbols/binary.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <lzma.h>
#include <sys/auxv.h>
#include <unistd.h>

#define MAX_MINI_BYTES (1024 * MIB)

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	for (size_t i = 0; i < BUILD_ID_MAX; i++) {
		if ((i < a->len ? a->bytes[i] : 0) != (i < b->len ? b->bytes[i] : 0))
			return false;
	}
	return a->len && b->len;
}

static void list_code(struct binary *b)
{
	GElf_Phdr p;
	GElf_Shdr s;

	for (int i = 0; gelf_getphdr(b->elf, i, &p); i++) {
		if (p.p_type == PT_LOAD && (p.p_flags & PF_X))
			range_list_add(&b->segments, p.p_offset, p.p_filesz, p.p_vaddr);
	}
	for (Elf_Scn *section = NULL; (section = elf_nextscn(b->elf, section));) {
		if (gelf_getshdr(section, &s) && (s.sh_flags & SHF_EXECINSTR) && s.sh_size)
			range_list_add(&b->sections, s.sh_addr, s.sh_size, (uintptr_t)section);
	}
	range_list_sort(&b->segments);
	range_list_sort(&b->sections);
}

/* Takes over @elf and @image, either of which may be NULL. */
static struct binary *binary_of(Elf *elf, void *image)
{
	struct binary *b = xcalloc(1, sizeof(*b));
	const void *id = NULL;
	ssize_t len;

	b->elf = elf;
	b->image = image;
	if (!gelf_getehdr(elf, &b->header)) {
		binary_close(b);
		return NULL;
	}
	len = dwelf_elf_gnu_build_id(elf, &id);
	if (len > 0) {
		b->build_id.len = MIN(len, BUILD_ID_MAX);
		memcpy(b->build_id.bytes, id, b->build_id.len);
	}
	b->eh_frame = dwarf_getcfi_elf(elf);
	list_code(b);
	return b;
}

static struct binary *binary_in_memory(void *image, size_t len)
{
	elf_version(EV_CURRENT);
	return binary_of(elf_memory(image, len), image);
}

/* The path may come from someone else's recording, and opening a device can have effects. */
static int open_regular(const char *path, struct stat *st)
{
	return !stat(path, st) && S_ISREG(st->st_mode)
		       ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
		       : -1;
}

struct binary *binary_open(const char *path)
{
	struct stat st;
	int fd = open_regular(path, &st);
	struct binary *b;

	if (fd < 0)
		return NULL;
	elf_version(EV_CURRENT);
	b = binary_of(elf_begin(fd, ELF_C_READ_MMAP, NULL), NULL);
	if (b) {
		elf_cntl(b->elf, ELF_C_FDREAD);
		b->st = st;
		b->path = xstrdup(path);
	}
	close(fd);
	return b;
}

struct binary *binary_open_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	size_t len = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;

	return len ? binary_in_memory(xmemdup(header, len), len) : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): a binary's companions have none of their own. */
void binary_close(struct binary *b)
{
	if (!b)
		return;
	dwarf_cfi_end(b->eh_frame);
	dwarf_end(b->dwarf);
	binary_close(b->supplement);
	binary_close(b->debug);
	binary_close(b->mini);
	elf_end(b->elf);
	free(b->image);
	free(b->path);
	array_free(&b->segments);
	array_free(&b->sections);
	free(b);
}

bool binary_address(const struct binary *b, uint64_t offset, uint64_t *address)
{
	const struct address_range *segment = range_list_find(&b->segments, offset);

	*address = segment ? segment->value + (offset - segment->start) : 0;
	return segment != NULL;
}

const uint8_t *binary_code(const struct binary *b, uint64_t address, size_t len)
{
	size_t size = 0;
	const uint8_t *file = (const uint8_t *)elf_rawfile(b->elf, &size);

	array_for_each (segment, &b->segments) {
		uint64_t offset = segment->start + (address - segment->value);
		uint64_t end = MIN(segment->end, size);

		if (offset >= segment->start && offset < end && len <= end - offset)
			return file + offset;
	}
	return NULL;
}

static const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;
	const char *name = gelf_getshdr(section, header) && !elf_getshdrstrndx(elf, &names)
				   ? elf_strptr(elf, names, header->sh_name)
				   : NULL;

	return name ? name : "";
}

Elf_Data *elf_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	GElf_Shdr ignored;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!strcmp(section_name(elf, section, header ? header : &ignored), name)) {
			Elf_Data *data = elf_getdata(section, NULL);

			return data && data->d_buf && data->d_size ? data : NULL;
		}
	}
	return NULL;
}

const char *binary_section_name(const struct binary *b, uint64_t address)
{
	const struct address_range *section = range_list_find(&b->sections, address);
	GElf_Shdr header;

	return section ? section_name(b->elf, (Elf_Scn *)section->value, &header) : "";
}

bool binary_has_dwarf(const struct binary *b)
{
	return elf_section(b->elf, ".debug_info", NULL) ||
	       elf_section(b->elf, ".zdebug_info", NULL);
}

/* libdw looks for .dwo files beside the file, and learns where that is from an open descriptor. */
static Dwarf *begin_dwarf(struct binary *b)
{
	struct stat st;
	int fd = b->path ? open_regular(b->path, &st) : -1;
	bool is_same = fd >= 0 && st.st_ino == b->st.st_ino && st.st_dev == b->st.st_dev;
	Dwarf *dwarf = is_same ? dwarf_begin(fd, DWARF_C_READ)
			       : dwarf_begin_elf(b->elf, DWARF_C_READ, NULL);

	if (dwarf)
		elf_cntl(dwarf_getelf(dwarf), ELF_C_FDREAD);
	if (fd >= 0)
		close(fd);
	return dwarf;
}

/* A debug file may hold nothing but symbols. */
static struct binary *holder_of_dwarf(struct binary *b)
{
	return b->debug && !binary_has_dwarf(b) ? b->debug : b;
}

Dwarf *binary_dwarf(struct binary *b)
{
	if (!b->tried_dwarf)
		b->dwarf = begin_dwarf(holder_of_dwarf(b));
	b->tried_dwarf = true;
	return b->dwarf;
}

bool binary_dwarf_is_unreadable(struct binary *b)
{
	Elf *elf = dwarf_getelf(binary_dwarf(b));
	GElf_Shdr header;

	/* libdw unpacks the sections that it needs in place, and passes over those that it cannot.
	 */
	static const char *const needed[] = { ".debug_info", ".debug_abbrev", ".debug_line",
					      ".debug_str" };

	for (size_t i = 0; i < ARRAY_LEN(needed); i++) {
		if (elf_section(elf, needed[i], &header) && (header.sh_flags & SHF_COMPRESSED))
			return true;
	}
	return !elf && binary_has_dwarf(holder_of_dwarf(b));
}

/* Fedora and RHEL keep the names of local functions there, as an ELF file compressed with xz. */
static struct binary *open_mini(const struct binary *b)
{
	const Elf_Data *packed = elf_section(b->elf, ".gnu_debugdata", NULL);
	lzma_stream xz = LZMA_STREAM_INIT;
	lzma_ret rc = packed ? lzma_stream_decoder(&xz, MAX_MINI_BYTES, 0) : LZMA_DATA_ERROR;
	uint8_t *image = NULL;
	size_t len;

	xz.next_in = packed ? packed->d_buf : NULL;
	xz.avail_in = packed ? packed->d_size : 0;
	while (rc == LZMA_OK && xz.total_out < MAX_MINI_BYTES) {
		xz.avail_out = xz.total_out + 64 * KIB;
		image = xrealloc(image, xz.total_out + xz.avail_out, 1);
		xz.next_out = image + xz.total_out;
		rc = lzma_code(&xz, LZMA_FINISH);
	}
	len = xz.total_out;
	lzma_end(&xz);
	if (rc == LZMA_STREAM_END)
		return binary_in_memory(image, len);
	free(image);
	return NULL;
}

static bool list_table(const struct binary *b, uint32_t type, binary_symbol_fn *take, void *context)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	int count = 0;

	for (Elf_Scn *section = NULL; b && !count && (section = elf_nextscn(b->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		for (Elf_Data *table = elf_getdata(section, NULL);
		     gelf_getsym(table, count, &symbol); count++) {
			const char *name = elf_strptr(b->elf, header.sh_link, symbol.st_name);

			if (symbol.st_shndx != SHN_UNDEF && name && *name)
				take(context, &symbol, name);
		}
	}
	return count;
}

/* strip can leave any part of a table behind, so only a debug file's is sure to be whole. */
bool binary_list_symbols(struct binary *b, binary_symbol_fn *take, void *context)
{
	bool has_table;

	if (list_table(b->debug, SHT_SYMTAB, take, context))
		return true;
	if (!b->tried_mini)
		b->mini = open_mini(b);
	b->tried_mini = true;
	has_table = list_table(b, SHT_SYMTAB, take, context);
	has_table |= list_table(b->mini, SHT_SYMTAB, take, context);
	list_table(b, SHT_DYNSYM, take, context);
	return has_table;
}
