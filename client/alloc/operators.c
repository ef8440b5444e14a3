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

extern struct hidden __start_hidden_operators[] __attribute__((visibility("hidden"))),
	__stop_hidden_operators[] __attribute__((visibility("hidden")));

/* All forms at once, so that they belong together. Returns whether @library has them. */
static bool take_operators(void *library)
{
	void *plain = dlsym(library, "_Znwm");

	if (!plain || in_one_library((void *)take_operators, plain)) {
		dlerror();
		return false;
	}
	for (struct hidden *h = __start_hidden_operators; h < __stop_hidden_operators; h++) {
		if (!h->function)
			h->function = dlsym(library, h->name);
	}
	dlerror(); /* an older library lacks some forms */
	return true;
}

static __attribute__((constructor(103))) void find_global_operators(void)
{
	bool was_inside = inside_hook;

	inside_hook = true;
	take_operators(RTLD_NEXT);
	inside_hook = was_inside;
}

/*
 * A plug-in can bring the C++ library in without making it global. Its calls still come here, and
 * RTLD_NEXT finds nothing. They then go to that library, as they would in a C++ program: a
 * plug-in's own operators cannot serve the others, and a tail call does not tell whose it is.
 */
static __attribute__((noinline)) void find_local_operators(const struct hidden *h, uintptr_t caller)
{
	static const char *const libraries[] = { "libstdc++.so.6", "libc++.so.1", NULL };
	bool was_inside = inside_hook;
	Dl_info theirs = { 0 };

	find_global_operators();
	inside_hook = true;
	dladdr((void *)caller, &theirs);
	for (size_t i = 0; !h->function && i < sizeof(libraries) / sizeof(*libraries); i++) {
		const char *path = libraries[i] ? libraries[i] : theirs.dli_fname;
		/* Never closed, because the answer is kept. */
		void *library = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;

		if (library)
			take_operators(library);
	}
	inside_hook = was_inside;
}

static inline void *find_operator(const struct hidden *h, uintptr_t caller)
{
	if (!h->function)
		find_local_operators(h, caller);
	return h->function;
}

static inline void *allocate(const struct caller *from, any_fn *next, size_t size, size_t second,
			     size_t third)
{
	struct call c = call_enter(hooks_are_ready() && wants_block(size));

	if (!c.entry)
		return next(size, second, third, 0, 0);
	return call_finish(&c, from, CALL_NEW, call_throwing(next, size, second, third, 0, 0),
			   size);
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
		HIDDEN(hidden_operators, name);                                                    \
		struct caller from = CALLER();                                                     \
                                                                                                   \
		return allocate(&from, find_operator(&hidden, from.pc), size, second, third);      \
	}

#define DELETE_HOOK(name, size)                                                                    \
	delete_fn name;                                                                            \
	EXPORTED void name(void *block, size_t second, size_t third)                               \
	{                                                                                          \
		HIDDEN(hidden_operators, name);                                                    \
                                                                                                   \
		release(find_operator(&hidden, (uintptr_t)__builtin_return_address(0)), block,     \
			second, third, size);                                                      \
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
