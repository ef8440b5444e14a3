/*
 * The hooks on the calls that jemalloc, mimalloc and tcmalloc offer beside the standard ones. A
 * program may mix the two, and a block whose release went unseen would take its successor's faults.
 * None is exported, because programs test for these names to learn which allocator they have.
 */
#include <malloc.h>
#include <stdlib.h>

#include "client/alloc/call.h"
#include "client/core/rebind.h"

#define NONE (-1)

/* The numbers tell which arguments are the block to release, and the factors of the new size. */
struct signature {
	enum alloc_call how;
	int old, size, count;
};

static void *forward(const struct caller *from, any_fn *next, struct signature s,
		     const size_t *args)
{
	size_t size = s.size == NONE ? 0 : args[s.size] * (s.count == NONE ? 1 : args[s.count]);
	void *old = s.old == NONE ? NULL : (void *)args[s.old], *block;
	bool releases = old && settings.heap, allocates = s.size != NONE && wants_block(size);
	struct call c = call_enter((releases && wants_release(old)) || allocates);

	if (!c.entry)
		return next(args[0], args[1], args[2], args[3], args[4]);
	block = call_throwing(next, args[0], args[1], args[2], args[3], args[4]);
	call_exit(&c);
	if (releases && (s.size == NONE || block || !size))
		call_record(&c, NULL, s.how, old, 0);
	if (allocates)
		call_record(&c, from, s.how, block, size);
	call_end();
	return block;
}

#define HOOK(symbol, ...)                                                                          \
	static any_fn hook_##symbol;                                                               \
	static struct rebinding symbol##_rebinding = { #symbol, (void *)hook_##symbol };           \
	static struct rebinding *const symbol##_entry                                              \
		__attribute__((section("own_calls"), used)) = &symbol##_rebinding;                 \
	static void *hook_##symbol(size_t a, size_t b, size_t c, size_t d, size_t e)               \
	{                                                                                          \
		return forward(&CALLER(), (any_fn *)symbol##_rebinding.function,                   \
			       (struct signature){ __VA_ARGS__ }, (size_t[]){ a, b, c, d, e });    \
	}

HOOK(dallocx, CALL_MALLOC, 0, NONE, NONE)
HOOK(sdallocx, CALL_MALLOC, 0, NONE, NONE)
HOOK(free_sized, CALL_MALLOC, 0, NONE, NONE)
HOOK(free_aligned_sized, CALL_MALLOC, 0, NONE, NONE)
HOOK(tc_free, CALL_MALLOC, 0, NONE, NONE)
HOOK(tc_free_sized, CALL_MALLOC, 0, NONE, NONE)
HOOK(mi_free, CALL_MALLOC, 0, NONE, NONE)
HOOK(mi_cfree, CALL_MALLOC, 0, NONE, NONE)
HOOK(mi_free_size, CALL_MALLOC, 0, NONE, NONE)
HOOK(mi_free_aligned, CALL_MALLOC, 0, NONE, NONE)
HOOK(mi_free_size_aligned, CALL_MALLOC, 0, NONE, NONE)
HOOK(tc_delete, CALL_NEW, 0, NONE, NONE)
HOOK(tc_delete_sized, CALL_NEW, 0, NONE, NONE)
HOOK(tc_delete_nothrow, CALL_NEW, 0, NONE, NONE)
HOOK(tc_delete_aligned, CALL_NEW, 0, NONE, NONE)
HOOK(tc_delete_sized_aligned, CALL_NEW, 0, NONE, NONE)
HOOK(tc_delete_aligned_nothrow, CALL_NEW, 0, NONE, NONE)
HOOK(mallocx, CALL_MALLOC, NONE, 0, NONE)
HOOK(tc_malloc, CALL_MALLOC, NONE, 0, NONE)
HOOK(tc_malloc_skip_new_handler, CALL_MALLOC, NONE, 0, NONE)
HOOK(mi_malloc, CALL_MALLOC, NONE, 0, NONE)
HOOK(mi_malloc_small, CALL_MALLOC, NONE, 0, NONE)
HOOK(mi_mallocn, CALL_MALLOC, NONE, 0, 1)
HOOK(mi_heap_malloc, CALL_MALLOC, NONE, 1, NONE)
HOOK(mi_heap_malloc_small, CALL_MALLOC, NONE, 1, NONE)
HOOK(mi_zalloc, CALL_CALLOC, NONE, 0, NONE)
HOOK(mi_zalloc_small, CALL_CALLOC, NONE, 0, NONE)
HOOK(tc_calloc, CALL_CALLOC, NONE, 0, 1)
HOOK(mi_calloc, CALL_CALLOC, NONE, 0, 1)
HOOK(mi_heap_zalloc, CALL_CALLOC, NONE, 1, NONE)
HOOK(mi_heap_calloc, CALL_CALLOC, NONE, 1, 2)
HOOK(mi_malloc_aligned, CALL_ALIGNED, NONE, 0, NONE)
HOOK(mi_malloc_aligned_at, CALL_ALIGNED, NONE, 0, NONE)
HOOK(mi_zalloc_aligned, CALL_ALIGNED, NONE, 0, NONE)
HOOK(mi_calloc_aligned, CALL_ALIGNED, NONE, 0, 1)
HOOK(tc_memalign, CALL_ALIGNED, NONE, 1, NONE)
HOOK(mi_memalign, CALL_ALIGNED, NONE, 1, NONE)
HOOK(mi_aligned_alloc, CALL_ALIGNED, NONE, 1, NONE)
HOOK(mi_heap_malloc_aligned, CALL_ALIGNED, NONE, 1, NONE)
HOOK(tc_new, CALL_NEW, NONE, 0, NONE)
HOOK(tc_new_nothrow, CALL_NEW, NONE, 0, NONE)
HOOK(tc_new_aligned, CALL_NEW, NONE, 0, NONE)
HOOK(mi_new, CALL_NEW, NONE, 0, NONE)
HOOK(mi_new_nothrow, CALL_NEW, NONE, 0, NONE)
HOOK(mi_new_aligned, CALL_NEW, NONE, 0, NONE)
HOOK(mi_new_n, CALL_NEW, NONE, 0, 1)
HOOK(rallocx, CALL_REALLOC, 0, 1, NONE)
HOOK(tc_realloc, CALL_REALLOC, 0, 1, NONE)
HOOK(mi_realloc, CALL_REALLOC, 0, 1, NONE)
HOOK(mi_reallocf, CALL_REALLOC, 0, 1, NONE)
HOOK(mi_rezalloc, CALL_REALLOC, 0, 1, NONE)
HOOK(mi_realloc_aligned, CALL_REALLOC, 0, 1, NONE)
HOOK(mi_realloc_aligned_at, CALL_REALLOC, 0, 1, NONE)
HOOK(mi_rezalloc_aligned, CALL_REALLOC, 0, 1, NONE)
HOOK(mi_new_realloc, CALL_REALLOC, 0, 1, NONE)
HOOK(mi_reallocn, CALL_REALLOC, 0, 1, 2)
HOOK(mi_recalloc, CALL_REALLOC, 0, 1, 2)
HOOK(mi_reallocarray, CALL_REALLOC, 0, 1, 2)
HOOK(mi_recalloc_aligned, CALL_REALLOC, 0, 1, 2)
HOOK(mi_new_reallocn, CALL_REALLOC, 0, 1, 2)
HOOK(mi_heap_realloc, CALL_REALLOC, 1, 2, NONE)
HOOK(mi_heap_rezalloc, CALL_REALLOC, 1, 2, NONE)
HOOK(mi_heap_realloc_aligned, CALL_REALLOC, 1, 2, NONE)
HOOK(mi_heap_reallocn, CALL_REALLOC, 1, 2, 3)
HOOK(mi_heap_recalloc, CALL_REALLOC, 1, 2, 3)

extern struct rebinding *const __start_own_calls[] __attribute__((visibility("hidden"))),
	*const __stop_own_calls[] __attribute__((visibility("hidden")));

/* The library is linked with -Bsymbolic-functions, so these names mean its own hooks. */
#define STANDARD(function, next) (&(struct rebinding){ NULL, (void *)(function), (void *)(next) })

/* This runs after every other hook has looked up the function that it hides. */
static __attribute__((constructor(104))) void catch_direct_calls(void)
{
	struct rebinding *all[MAX_REBINDINGS] = {
		STANDARD(malloc, real.malloc),
		STANDARD(calloc, real.calloc),
		STANDARD(realloc, real.realloc),
		STANDARD(free, real.free),
		STANDARD(posix_memalign, NEXT(posix_memalign)),
		STANDARD(aligned_alloc, NEXT(aligned_alloc)),
		STANDARD(memalign, NEXT(memalign)),
		STANDARD(valloc, NEXT(valloc)),
	};
	size_t count = 0;

	if (!settings.heap || !link_is_up())
		return;
	if (program_defines("malloc"))
		link_note(
			NOTE_PROBLEM, 0,
			"a program has its own malloc(), as with a sanitizer or a static "
			"allocator, "
			"so only its mappings have sites. Link the allocator as a shared library.");
	while (all[count])
		count++;
	for (struct rebinding *const *r = __start_own_calls; r < __stop_own_calls; r++)
		all[count++] = *r;
	if (!rebind((void *)real.free, all, count))
		link_note(
			NOTE_PROBLEM, 0,
			"a process may not change its allocator's symbol table, so the hooks miss "
			"calls that bypass malloc() and free(), and a block that is freed that way "
			"takes its successor's faults.");
}
