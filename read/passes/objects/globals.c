#include "read/passes/objects/globals.h"

#include <sys/mman.h>

/* The kernel reports no unmapping, so libraries that are long gone can lie in between. */
#define NEIGHBOURS 4
#define MAX_CANDIDATES 64

/* The places where one program has had a file's code loaded. */
struct images {
	size_t listed; /* how many of the program's own mappings have been looked at */
	bool has_library;
	uint64_t started;    /* when the dynamic linker had loaded what the program needs */
	const char *program; /* its interned path */
	struct mapping load; /* the first mapping of the file that was loaded last */
	bool load_has_image;
	ARRAY(uint64_t) starts;	  /* of each file's first segment of code, in order */
	struct map first_offsets; /* holds the offset of that segment plus 1, by mapped file */
};

static bool is_code(const struct mapping *m)
{
	return (m->prot & PROT_EXEC) && m->file->kind != MAPPING_SPECIAL &&
	       !mapping_holds_jit(m->file->kind, &m->file->build_id);
}

/* A variable's offset counts from the file's first segment of code, so no other one will do. */
static bool is_image(const struct images *images, const struct mapping *m)
{
	return m && is_code(m) &&
	       m->offset + 1 == map_get(&images->first_offsets, (uintptr_t)m->file);
}

/* Returns how many images start at or below @address. */
static size_t images_up_to(const struct images *images, uint64_t address)
{
	size_t low = 0, high = images->starts.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (images->starts.items[middle] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_image(struct images *images, const struct mapping *m)
{
	size_t at = images_up_to(images, m->start);

	if (m->offset < map_get(&images->first_offsets, (uintptr_t)m->file) - 1)
		map_put(&images->first_offsets, (uintptr_t)m->file, m->offset + 1);
	if (images->load_has_image || !is_image(images, m))
		return;
	images->load_has_image = true;
	if (at && images->starts.items[at - 1] == m->start)
		return;
	array_push(&images->starts);
	memmove(images->starts.items + at + 1, images->starts.items + at,
		(images->starts.len - 1 - at) * sizeof(m->start));
	images->starts.items[at] = m->start;
}

/* The dynamic linker's last act is to protect the program's relocated data. */
static void follow_start(struct images *images, const struct mapping *m)
{
	if (!images->program && is_code(m))
		images->program = m->file->path;
	images->has_library |= is_code(m) && m->file->path != images->program;
	if (images->has_library && m->file->path == images->program && !images->started)
		images->started = m->from;
}

/*
 * Two segments of code can start in one page of a file, and must not be taken for two loads of it.
 * A loader first maps a library's whole span, and then each segment over that. A program has one
 * load, and /proc lists the segments of a load together.
 */
static void follow_load(struct images *images, const struct mapping *m)
{
	const struct mapping *load = &images->load;

	if (m->file->kind == MAPPING_ANONYMOUS ||
	    (load->file && load->file->path == m->file->path &&
	     (!m->from || (m->start > load->start && m->end <= load->end) ||
	      m->file->path == images->program)))
		return;
	images->load = *m;
	images->load_has_image = false;
}

/* A live recording's spaces grow, so each call looks only at what is new. */
static void list_images(struct images *images, const struct space *space)
{
	for (; images->listed < space->mappings.len; images->listed++) {
		const struct mapping *m = &space->mappings.items[images->listed];

		if (!space->parent)
			follow_start(images, m);
		follow_load(images, m);
		if (is_code(m))
			add_image(images, m);
	}
}

static void inherit(struct images *child, const struct images *parent)
{
	*child = (struct images){ .started = parent->started, .program = parent->program };
	array_for_each (start, &parent->starts)
		*array_push(&child->starts) = *start;
	map_for_each (slot, &parent->first_offsets)
		map_put(&child->first_offsets, slot->key, slot->value);
}

/* A child copies its parent's images, so that a server's mappings are not read for each child. */
static const struct images *images_of(struct image_cache *cache, const struct space *space)
{
	ARRAY(const struct space *) missing = { 0 };
	struct images *images = NULL;

	for (; space && !(images = map_get_ptr(&cache->by_space, (uintptr_t)space));
	     space = space->parent)
		*array_push(&missing) = space;
	if (images)
		list_images(images, space);
	while (missing.len) {
		const struct images *parent = images;

		space = missing.items[--missing.len];
		images = map_find_or_add(&cache->by_space, (uintptr_t)space, sizeof(*images));
		if (parent)
			inherit(images, parent);
		list_images(images, space);
	}
	array_free(&missing);
	return images;
}

/*
 * Whether anonymous memory is the .bss of @image, or was mapped after a dlclose() that the kernel
 * did not report. A .bss begins where the file's writable pages end. The kernel reports it again
 * when its protection changes, and when it grows by merging with a new neighbour, but not
 * otherwise.
 */
static bool is_bss(struct resolver *r, const struct images *images, const struct mapping *image,
		   const struct mapping *data, uint64_t address)
{
	const struct space *space = identity_space(&r->who);
	const struct mapping *below, *before;
	struct space_cache cache;

	if (image->file->path == images->program || image->from < images->started)
		return true;
	below = space_search(space, data->start - 1, r->time, &cache);
	before = data->from ? space_search(space, address, data->from - 1, &cache) : NULL;
	if (!below || below->file->path != image->file->path || below->end != data->start ||
	    !(below->prot & PROT_WRITE) || data->from < image->from)
		return false;
	return !before || before == data || before->from < image->from ||
	       before->file->kind != MAPPING_ANONYMOUS || before->prot != data->prot ||
	       before->end < data->end;
}

static bool search_image(struct resolver *r, const struct images *images, const struct location *l,
			 uint64_t address, const struct mapping *data, struct global *found)
{
	const struct mapping *image = l->mapping;
	uint64_t shift = image->start - image->offset;
	bool is_anonymous = data && data->file->kind == MAPPING_ANONYMOUS;
	struct global_entry entry;

	/* Where the dynamic linker has made room for .bss, the file's first mapping still shows. */
	if (data && !is_anonymous && data->file->path != image->file->path)
		return false;
	if (!symbolizer_global(r->analysis->symbolizer, l->code, address - shift, &entry) ||
	    (is_anonymous && !is_bss(r, images, image, data, address)))
		return false;
	*found = (struct global){ entry.name, l->dso, entry.offset + shift, entry.size };
	return true;
}

/* Tries the images that are there now, from position @first on in steps of @step. */
static bool search_from(struct resolver *r, const struct images *images, size_t first, int step,
			uint64_t address, const struct mapping *data, struct global *found)
{
	size_t tried = 0, at = first;

	for (int i = 0; i < MAX_CANDIDATES && at < images->starts.len && tried < NEIGHBOURS;
	     i++, at += step) {
		struct location l = resolver_locate(r, images->starts.items[at]);

		if (!l.code || !is_image(images, l.mapping))
			continue;
		if (search_image(r, images, &l, address, data, found))
			return true;
		tried++;
	}
	return false;
}

bool global_find(struct resolver *r, struct image_cache *cache, uint64_t address,
		 const struct mapping *data, struct global *found)
{
	const struct images *images;
	size_t low;

	if (cache->model_epoch != model_epoch(r->analysis->model))
		image_cache_free(cache);
	cache->model_epoch = model_epoch(r->analysis->model);
	images = images_of(cache, identity_space(&r->who));
	if (!images)
		return false;
	low = images_up_to(images, address);
	/* Some linkers put constants below the code. */
	return search_from(r, images, low - 1, -1, address, data, found) ||
	       (data && data->file->kind != MAPPING_ANONYMOUS &&
		search_from(r, images, low, 1, address, data, found));
}

static void free_images(void *value)
{
	struct images *images = value;

	if (!images)
		return;
	array_free(&images->starts);
	map_free(&images->first_offsets);
	free(images);
}

void image_cache_drop(struct image_cache *cache, const struct space *space)
{
	free_images(map_remove(&cache->by_space, (uintptr_t)space));
}

void image_cache_free(struct image_cache *cache)
{
	map_free_with(&cache->by_space, free_images);
}
