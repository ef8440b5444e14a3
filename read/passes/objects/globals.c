#include "read/passes/objects/globals.h"

#include <sys/mman.h>

/* A library's code can be mapped in several parts, and others may have been there before. */
#define NEIGHBOURS 4

static int compare_starts(const void *a, const void *b)
{
	return COMPARE((*(const struct mapping *const *)a)->start,
		       (*(const struct mapping *const *)b)->start);
}

static void list_images(struct images *images, const struct space *space)
{
	for (; space; space = space->parent) {
		array_for_each (m, &space->mappings) {
			if ((m->prot & PROT_EXEC) && m->file->kind == MAPPING_FILE)
				*array_push(&images->mappings) = m;
		}
	}
	array_sort(&images->mappings, compare_starts);
	images->listed = true;
}

static bool search_image(struct resolver *r, const struct mapping *image, uint64_t address,
			 const struct mapping *data, struct global *found)
{
	uint64_t shift = image->start - image->offset;
	struct global_entry entry;
	struct location l;

	/* Where the dynamic linker has made room for .bss, the file's first mapping may still show.
	 */
	if (data && data->file->kind != MAPPING_ANONYMOUS && data->file->path != image->file->path)
		return false;
	l = resolver_locate(r, image->start);
	if (l.mapping != image || !l.code ||
	    !symbolizer_global(r->analysis->symbolizer, l.code, address - shift, &entry))
		return false;
	*found = (struct global){ entry.name, l.dso, entry.offset + shift, entry.size };
	return true;
}

bool global_find(struct resolver *r, struct images *images, uint64_t address,
		 const struct mapping *data, struct global *found)
{
	size_t low = 0, high;

	if (!images->listed)
		list_images(images, identity_space(&r->who));
	for (high = images->mappings.len; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (images->mappings.items[middle]->start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i && low - i < NEIGHBOURS; i--) {
		if (search_image(r, images->mappings.items[i - 1], address, data, found))
			return true;
	}
	/* Some linkers put constants below the code. */
	return low < images->mappings.len && data && data->file->kind == MAPPING_FILE &&
	       search_image(r, images->mappings.items[low], address, data, found);
}
