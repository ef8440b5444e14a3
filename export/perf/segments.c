#include "export/perf/segments.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

#define MAX_SEGMENTS 16

/* The smallest page of any machine. A larger one only adds padding around the segment. */
#define PAGE_MASK 4095ULL

struct file {
	GElf_Phdr loads[MAX_SEGMENTS];
	size_t count;
};

/* Returns false if the file cannot be opened. One that is not ELF has no segments. */
static bool read_file(struct file *f, const char *path)
{
	struct stat st;
	int fd = !stat(path, &st) && S_ISREG(st.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	Elf *elf;

	if (fd < 0)
		return false;
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	for (int i = 0; elf && f->count < MAX_SEGMENTS && gelf_getphdr(elf, i, &f->loads[f->count]);
	     i++)
		f->count += f->loads[f->count].p_type == PT_LOAD;
	elf_end(elf);
	close(fd);
	return true;
}

static const struct file *file_of(struct segments *s, const char *name)
{
	const char *path = intern_string(&s->paths, name);
	struct file *f = map_get_ptr(&s->files, (uintptr_t)path);

	if (f)
		return f;
	f = map_find_or_add(&s->files, (uintptr_t)path, sizeof(*f));
	if (!read_file(f, path) && !s->unreadable++)
		s->first_unreadable = path;
	return f;
}

/* Returns the segment of code that @m maps, or NULL. */
static const GElf_Phdr *segment_of(const struct file *f, const struct sideband *m)
{
	for (const GElf_Phdr *p = f->loads; p < f->loads + f->count; p++) {
		if ((p->p_flags & PF_X) && m->offset <= p->p_offset &&
		    p->p_offset - m->offset < m->len)
			return p;
	}
	return NULL;
}

void segments_derive(struct segments *s, const struct sideband *code,
		     void (*take)(void *context, const struct sideband *data), void *context)
{
	const struct file *f;
	const GElf_Phdr *text;

	if (code->kernel || !(code->prot & PROT_EXEC) ||
	    mapping_kind_of(code->name) != MAPPING_FILE)
		return;
	f = file_of(s, code->name);
	text = segment_of(f, code);
	for (const GElf_Phdr *p = f->loads; text && p < f->loads + f->count; p++) {
		uint64_t at = code->start + (text->p_offset - code->offset) +
			      (p->p_vaddr - text->p_vaddr);
		struct sideband data = *code;

		if (p->p_flags & (PF_X | PF_W))
			continue;
		data.start = at & ~PAGE_MASK;
		data.len = ((at & PAGE_MASK) + p->p_filesz + PAGE_MASK) & ~PAGE_MASK;
		data.offset = p->p_offset & ~PAGE_MASK;
		data.prot = PROT_READ;
		take(context, &data);
	}
}

void segments_free(struct segments *s)
{
	map_free_values(&s->files);
	intern_free(&s->paths);
}
