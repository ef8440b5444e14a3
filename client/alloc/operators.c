/*
 * The hooks on C++'s new and delete. The standard library's own call malloc(), but jemalloc's and
 * tcmalloc's do not. They are written in C, so that a C program does not get libstdc++ with them.
 *
 * Every form takes at most three word-sized arguments, and passing on spare ones does no harm.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "client/alloc/call.h"

typedef void *new_fn(size_t size, size_t second, size_t third);
typedef void delete_fn(void *block, size_t second, size_t third);

/*
 * A plug-in can bring the C++ library in without making it global. Its calls still come here, and
 * RTLD_NEXT finds nothing. Then they go where they would have gone: to its own dependencies.
 */
static void *find_operator(void *_Atomic *slot, const char *name, uintptr_t caller)
{
	static const char *const libraries[] = { NULL, "libstdc++.so.6", "libc++.so.1" };
	void *found = find_next(slot, name);
	bool was_inside = inside_hook;
	Dl_info own, theirs;

	if (found)
		return found;
	inside_hook = true;
	dladdr((void *)find_operator, &own);
	for (size_t i = 0; !found && i < sizeof(libraries) / sizeof(*libraries); i++) {
		const char *path =
			i || !dladdr((void *)caller, &theirs) ? libraries[i] : theirs.dli_fname;
		/* Never closed, because the answer is kept. */
		void *library = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;

		found = library ? dlsym(library, name) : NULL;
		if (found && dladdr(found, &theirs) && theirs.dli_fbase == own.dli_fbase)
			found = NULL;
	}
	inside_hook = was_inside;
	*slot = found;
	return found;
}

/* Also runs when std::bad_alloc passes through. */
static void end_call(const struct call *c)
{
	if (c->entry)
		call_end();
}

static inline void *allocate(const struct caller *from, new_fn *next, size_t size, size_t second,
			     size_t third)
{
	struct call c __attribute__((cleanup(end_call))) =
		call_enter(hooks_are_ready() && wants_block(size));
	void *block = next(size, second, third);

	if (call_exit(&c))
		call_record(&c, from, CALL_NEW, block, size);
	return block;
}

/* A replaced operator new need not use malloc(), so the block's size cannot be asked for. */
static inline void release(delete_fn *next, void *block, size_t second, size_t third, size_t size)
{
	struct call c = call_enter(block && hooks_are_ready() && wants_block(size));

	next(block, second, third);
	call_finish(&c, NULL, CALL_NEW, block, 0);
}

#define NEW_HOOK(name)                                                                             \
	new_fn name;                                                                               \
	EXPORTED void *name(size_t size, size_t second, size_t third)                              \
	{                                                                                          \
		static void *_Atomic slot;                                                         \
		struct caller from = CALLER();                                                     \
                                                                                                   \
		return allocate(&from, find_operator(&slot, #name, from.pc), size, second, third); \
	}

#define DELETE_HOOK(name, size)                                                                    \
	delete_fn name;                                                                            \
	EXPORTED void name(void *block, size_t second, size_t third)                               \
	{                                                                                          \
		static void *_Atomic slot;                                                         \
                                                                                                   \
		release(find_operator(&slot, #name, (uintptr_t)__builtin_return_address(0)),       \
			block, second, third, size);                                               \
	}

#define HOOKS(new_prefix, delete_prefix)                                                           \
	NEW_HOOK(new_prefix##m)                                                                    \
	NEW_HOOK(new_prefix##mRKSt9nothrow_t)                                                      \
	NEW_HOOK(new_prefix##mSt11align_val_t)                                                     \
	NEW_HOOK(new_prefix##mSt11align_val_tRKSt9nothrow_t)                                       \
	DELETE_HOOK(delete_prefix##Pv, SIZE_MAX)                                                   \
	DELETE_HOOK(delete_prefix##PvRKSt9nothrow_t, SIZE_MAX)                                     \
	DELETE_HOOK(delete_prefix##PvSt11align_val_t, SIZE_MAX)                                    \
	DELETE_HOOK(delete_prefix##PvSt11align_val_tRKSt9nothrow_t, SIZE_MAX)                      \
	DELETE_HOOK(delete_prefix##Pvm, second)                                                    \
	DELETE_HOOK(delete_prefix##PvmSt11align_val_t, second)

HOOKS(_Znw, _Zdl)
HOOKS(_Zna, _Zda)
