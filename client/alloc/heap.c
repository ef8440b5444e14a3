/* The hooks on the malloc family. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "client/alloc/call.h"

/* Before glibc 2.34, looking up the real malloc() allocates. These blocks are never reused. */
static _Alignas(16) char early_memory[2048];

static void *early_block(size_t size)
{
	static size_t used;
	size_t start = used;

	if (size > sizeof(early_memory) - used)
		return NULL;
	used += (size + 15) & ~(size_t)15;
	return early_memory + start;
}

static bool is_early(const void *block)
{
	return (uintptr_t)block - (uintptr_t)early_memory < sizeof(early_memory);
}

EXPORTED void *malloc(size_t size)
{
	struct call c;

	if (!hooks_are_ready())
		return early_block(size);
	c = call_enter(wants_block(size));
	return call_finish(&c, &CALLER(), CALL_MALLOC, real.malloc(size), size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
	struct call c;

	if (!hooks_are_ready())
		return early_block(count * size);
	c = call_enter(wants_block(count * size));
	return call_finish(&c, &CALLER(), CALL_CALLOC, real.calloc(count, size), count * size);
}

EXPORTED void free(void *block)
{
	struct call c;

	if (!block || is_early(block) || !hooks_are_ready())
		return;
	c = call_enter(wants_release(block));
	real.free(block);
	call_finish(&c, NULL, CALL_MALLOC, block, 0);
}

static void *resize(const struct caller *from, void *old, size_t size)
{
	bool had = wants_release(old);
	struct call c = call_enter(had || wants_block(size));
	void *block = real.realloc(old, size);

	if (!call_exit(&c))
		return block;
	/* A failure leaves the old block as it was; a size of 0 frees it. */
	if (had && (block || !size))
		call_record(&c, NULL, CALL_REALLOC, old, 0);
	if (wants_block(size))
		call_record(&c, from, CALL_REALLOC, block, size);
	call_end();
	return block;
}

EXPORTED void *realloc(void *old, size_t size)
{
	void *block;

	if (!is_early(old) && hooks_are_ready())
		return resize(&CALLER(), old, size);
	block = malloc(size);
	if (block && old) {
		size_t left = early_memory + sizeof(early_memory) - (char *)old;

		memmove(block, old, size < left ? size : left);
	}
	return block;
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
	__typeof__(&posix_memalign) next = NEXT(posix_memalign);
	struct call c = call_enter(hooks_are_ready() && wants_block(size));
	int rc = next(block, alignment, size);

	call_finish(&c, &CALLER(), CALL_ALIGNED, rc ? NULL : *block, size);
	return rc;
}

#define ALIGNED_HOOK(function, parameters, ...)                                                    \
	EXPORTED void *function parameters                                                         \
	{                                                                                          \
		__typeof__(&(function)) next = NEXT(function);                                     \
		struct call c = call_enter(hooks_are_ready() && wants_block(size));                \
                                                                                                   \
		return call_finish(&c, &CALLER(), CALL_ALIGNED, next(__VA_ARGS__), size);          \
	}

ALIGNED_HOOK(aligned_alloc, (size_t alignment, size_t size), alignment, size)
ALIGNED_HOOK(memalign, (size_t alignment, size_t size), alignment, size)
ALIGNED_HOOK(valloc, (size_t size), size)
ALIGNED_HOOK(pvalloc, (size_t size), size)
