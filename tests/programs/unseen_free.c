/*
 * unseen_free HOW ALLOCATE RELEASE [LIBRARY]: frees a block from malloc(), and takes its place, by
 * calls that do not go through the usual lookup. The same file is the plug-in for "deep".
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define PAGES 300
#define BYTES (PAGES * 4096L)

typedef void *allocate_fn(size_t size, size_t zero);
typedef void release_fn(void *block, size_t size, size_t zero);

/* The linker binds these if the allocator has them, before any constructor runs. */
extern allocate_fn mallocx __attribute__((weak)), __libc_malloc __attribute__((weak));
extern release_fn sdallocx __attribute__((weak)), __libc_free __attribute__((weak));

static void *volatile kept;

allocate_fn plugin_allocate;
release_fn plugin_release;

void *plugin_allocate(size_t size, size_t zero)
{
	return kept = malloc(size + zero);
}

void plugin_release(void *block, size_t size, size_t zero)
{
	(void)size, (void)zero;
	free(block);
}

static __attribute__((noinline)) void *never_touched(void)
{
	return kept = malloc(BYTES);
}

static __attribute__((noinline)) void *really_used(allocate_fn *allocate)
{
	return kept = allocate(BYTES, 0);
}

int main(int argc, char **argv)
{
	allocate_fn *allocate = mallocx ? mallocx : __libc_malloc;
	release_fn *release = sdallocx ? sdallocx : __libc_free;
	volatile char *block;

	if (argc == 5) {
		void *library =
			dlopen(argv[4], RTLD_NOW | (strcmp(argv[1], "deep") ? 0 : RTLD_DEEPBIND));

		allocate = (allocate_fn *)dlsym(library, argv[2]);
		release = (release_fn *)dlsym(library, argv[3]);
	} else if (!strcmp(argv[1], "alias") && (mallocx || dlsym(RTLD_DEFAULT, "mi_free"))) {
		return 3; /* The hooks must not make another allocator seem present. */
	}
	release(never_touched(), BYTES, 0);
	block = really_used(allocate);
	for (long page = 1; page < PAGES; page++)
		block[page * 4096] = 1;
	return 0;
}
