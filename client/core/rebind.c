#include "client/core/rebind.h"

#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct job {
	uintptr_t address;
	struct rebinding *const *all;
	size_t count;
	uintptr_t functions[MAX_REBINDINGS], lowest, highest; /* These are of the first @found. */
	void *hooks[MAX_REBINDINGS];
	size_t found;
	bool has_failed;
};

/* An object is one loaded file. */
struct object {
	const struct dl_phdr_info *info;
	uintptr_t tags[DT_NUM], gnu_hash, relative_count;
};

static const ElfW(Phdr) *
	segment_at(const struct dl_phdr_info *info, uint32_t type, uintptr_t address)
{
	for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++) {
		if (p->p_type == type &&
		    (!address || address - info->dlpi_addr - p->p_vaddr < p->p_memsz))
			return p;
	}
	return NULL;
}

static void read_object(struct object *o, const struct dl_phdr_info *info)
{
	const ElfW(Phdr) *dynamic = segment_at(info, PT_DYNAMIC, 0);

	*o = (struct object){ info };
	if (!dynamic)
		return;
	for (const ElfW(Dyn) *d = (const ElfW(Dyn) *)(info->dlpi_addr + dynamic->p_vaddr); d->d_tag;
	     d++) {
		if (d->d_tag > 0 && d->d_tag < DT_NUM)
			o->tags[d->d_tag] = d->d_un.d_val;
		else if (d->d_tag == DT_GNU_HASH)
			o->gnu_hash = d->d_un.d_val;
		else if (d->d_tag == DT_RELACOUNT)
			o->relative_count = d->d_un.d_val;
	}
}

/* glibc adds the load address to the tags that are addresses, and musl does not. */
static void *table_at(const struct object *o, uintptr_t tag)
{
	return (void *)(tag < o->info->dlpi_addr ? o->info->dlpi_addr + tag : tag);
}

/* GNU's hash table starts with the number of buckets, the first symbol and its filter's size. */
static const uint32_t *buckets_of(const uint32_t *table)
{
	return table + 4 + table[2] * (sizeof(uintptr_t) / sizeof(*table));
}

static bool ends_chain(const uint32_t *table, uint32_t symbol)
{
	return buckets_of(table)[table[0] + symbol - table[1]] & 1;
}

/* Only the hash table tells. In GNU's, the last symbol ends the chain of the last used bucket. */
static size_t symbol_count(const struct object *o)
{
	const uint32_t *table, *buckets;
	uint32_t last = 0;

	if (!o->gnu_hash)
		return o->tags[DT_HASH] ? ((const uint32_t *)table_at(o, o->tags[DT_HASH]))[1] : 0;
	table = table_at(o, o->gnu_hash);
	buckets = buckets_of(table);
	for (uint32_t i = table[0]; i && !last;)
		last = buckets[--i];
	while (last && !ends_chain(table, last))
		last++;
	return last + 1;
}

/*
 * Adds @more to the access that the loader gave the memory from @start to @end. The loader protects
 * the pages that RELRO covers to their end.
 */
static bool set_access(const struct object *o, const void *start, const void *end, int more)
{
	uintptr_t size = getpagesize(), page = (uintptr_t)start & -size;
	const ElfW(Phdr) *load = segment_at(o->info, PT_LOAD, (uintptr_t)start);

	if ((load->p_flags & PF_W) && !segment_at(o->info, PT_GNU_RELRO, page + size - 1))
		return true;
	return !mprotect((void *)page, (uintptr_t)end - page,
			 PROT_READ | (load->p_flags & PF_X ? PROT_EXEC : 0) | more);
}

static uintptr_t hook_for(const struct job *job, uintptr_t function)
{
	for (size_t i = 0; function >= job->lowest && function <= job->highest && i < job->found;
	     i++) {
		if (job->functions[i] == function)
			return (uintptr_t)job->hooks[i];
	}
	return 0;
}

static bool is_function(const ElfW(Sym) * s)
{
	return s->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(s->st_info) == STT_FUNC;
}

/* The C library has thousands of names, so two letters rule most of them out first. */
static void find_by_name(struct job *job, const struct object *o, const ElfW(Sym) * symbols,
			 size_t count)
{
	const char *names = table_at(o, o->tags[DT_STRTAB]);
	uint32_t second_letters[32] = { 0 };

	for (size_t i = 0; i < job->count; i++) {
		const char *name = job->all[i]->name;

		if (name)
			second_letters[name[0] & 31] |= 1U << (name[1] & 31);
	}
	for (const ElfW(Sym) *s = symbols; s < symbols + count; s++) {
		const char *name = names + s->st_name;

		if (!is_function(s) || !(second_letters[name[0] & 31] >> (name[1] & 31) & 1))
			continue;
		for (struct rebinding *const *r = job->all; r < job->all + job->count; r++) {
			if ((*r)->name && *(*r)->name == *name && !strcmp((*r)->name, name))
				(*r)->function = (void *)(o->info->dlpi_addr + s->st_value);
		}
	}
}

static void list_functions(struct job *job, const struct object *o)
{
	for (size_t i = 0; i < job->count; i++) {
		uintptr_t function = (uintptr_t)job->all[i]->function;

		if (!function || !segment_at(o->info, PT_LOAD, function))
			continue;
		job->lowest = function < job->lowest ? function : job->lowest;
		job->highest = function > job->highest ? function : job->highest;
		job->functions[job->found] = function;
		job->hooks[job->found++] = job->all[i]->hook;
	}
}

static int edit_symbols(struct dl_phdr_info *info, size_t size, void *context)
{
	struct job *job = context;
	ElfW(Sym) * symbols;
	struct object o;
	size_t count;

	(void)size;
	if (!segment_at(info, PT_LOAD, job->address))
		return 0;
	read_object(&o, info);
	symbols = table_at(&o, o.tags[DT_SYMTAB]);
	count = symbol_count(&o);
	find_by_name(job, &o, symbols, count);
	list_functions(job, &o);
	job->has_failed = !set_access(&o, symbols, symbols + count, PROT_WRITE);
	for (ElfW(Sym) *s = symbols; !job->has_failed && s < symbols + count; s++) {
		uintptr_t hook = is_function(s) ? hook_for(job, info->dlpi_addr + s->st_value) : 0;

		if (hook)
			s->st_value = hook - info->dlpi_addr;
	}
	set_access(&o, symbols, symbols + count, 0);
	return 1;
}

/* Only a relocation that stores a symbol's plain address can have made a word equal to it. */
static void edit_relocations(struct job *job, const struct object *o, int table, int bytes,
			     size_t skipped)
{
	const ElfW(Rela) *all = table_at(o, o->tags[table]);

	for (size_t i = skipped; i < o->tags[bytes] / sizeof(*all); i++) {
		uintptr_t *place = (uintptr_t *)(o->info->dlpi_addr + all[i].r_offset), hook;

		if (!ELF64_R_SYM(all[i].r_info) || (uintptr_t)place % sizeof(*place) ||
		    !(hook = hook_for(job, *place)))
			continue;
		if (set_access(o, place, place + 1, PROT_WRITE))
			*place = hook;
		else
			job->has_failed = true;
		set_access(o, place, place + 1, 0);
	}
}

static int edit_references(struct dl_phdr_info *info, size_t size, void *job)
{
	struct object o;

	(void)size;
	read_object(&o, info);
	edit_relocations(job, &o, DT_RELA, DT_RELASZ, o.relative_count);
	edit_relocations(job, &o, DT_JMPREL, DT_PLTRELSZ, 0);
	return 0;
}

bool rebind(const void *address, struct rebinding *const *all, size_t count)
{
	struct job job = { (uintptr_t)address, all, count, .lowest = UINTPTR_MAX };

	dl_iterate_phdr(edit_symbols, &job);
	dl_iterate_phdr(edit_references, &job);
	return !job.has_failed;
}

/* The executable comes first. Its table may be large, so the search uses the hash. */
static int search_program(struct dl_phdr_info *info, size_t size, void *name)
{
	const uint32_t *table, *buckets;
	uint32_t hash = 5381;
	struct object o;

	(void)size;
	read_object(&o, info);
	if (!o.gnu_hash)
		return -1;
	table = table_at(&o, o.gnu_hash);
	buckets = buckets_of(table);
	for (const unsigned char *c = name; *c; c++)
		hash = hash * 33 + *c;
	for (uint32_t i = buckets[hash % table[0]]; i; i = ends_chain(table, i) ? 0 : i + 1) {
		const ElfW(Sym) *s = (const ElfW(Sym) *)table_at(&o, o.tags[DT_SYMTAB]) + i;

		if (is_function(s) &&
		    !strcmp((char *)table_at(&o, o.tags[DT_STRTAB]) + s->st_name, name))
			return 1;
	}
	return -1;
}

bool program_defines(const char *name)
{
	return dl_iterate_phdr(search_program, (void *)name) > 0;
}
