#include "symbols/sections.h"

#include <sys/mman.h>

#include "symbols/binary.h"

struct section {
	uint64_t offset, bytes;
	char *name;
	bool is_loaded, is_in_file;
};

struct section_list {
	struct section *items;
	size_t len, cap;
};

static void list_sections(struct section_list *list, const struct mapped_file *file)
{
	struct binary *b = file->build_id.len ? binary_open(file->path) : NULL;
	GElf_Shdr header;
	size_t names;

	if (!b)
		return;
	if (build_id_equal(&b->build_id, &file->build_id) && !elf_getshdrstrndx(b->elf, &names)) {
		for (Elf_Scn *s = NULL; (s = elf_nextscn(b->elf, s)) && gelf_getshdr(s, &header);) {
			const char *name = elf_strptr(b->elf, names, header.sh_name);
			bool is_in_file = header.sh_type != SHT_NOBITS;

			if (name && (is_in_file || !(header.sh_flags & SHF_TLS)))
				*array_push(list) =
					(struct section){ header.sh_offset, header.sh_size,
							  xstrdup(name),
							  header.sh_flags & SHF_ALLOC, is_in_file };
		}
	}
	binary_close(b);
}

const char *sections_find(struct sections *s, const struct mapping *m, uint64_t offset)
{
	/* In the last page of data, .bss takes the place of whatever follows in the file. */
	bool is_data = m->prot & PROT_WRITE;
	const struct mapped_file *file = m->file;
	struct section_list *list = map_get_ptr(&s->files, (uintptr_t)file);

	if (!list) {
		list = map_find_or_add(&s->files, (uintptr_t)file, sizeof(*list));
		list_sections(list, file);
	}
	array_for_each (section, list) {
		if (offset - section->offset < section->bytes &&
		    (is_data ? section->is_loaded : section->is_in_file))
			return section->name;
	}
	return NULL;
}

static void free_list(void *sections)
{
	struct section_list *list = sections;

	array_for_each (section, list)
		free(section->name);
	array_free(list);
	free(list);
}

void sections_free(struct sections *s)
{
	map_free_with(&s->files, free_list);
}
