/* Every hook puts these steps around the real call. */
#pragma once

#include <sys/types.h>

#include "client/core/link.h"
#include "client/core/unwind.h"

/* Deep enough to get out of an unoptimised std::map. */
#define STACK_FRAMES 16

/* The definitions that the hooks hide: the C library's, or another allocator's. */
struct real_functions {
	void *(*malloc)(size_t);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	void (*free)(void *);
	size_t (*usable_size)(void *); /* NULL unless it belongs to the same allocator */
};

struct settings {
	bool heap;    /* false for --alloc=mmap */
	size_t least; /* smaller blocks are left out */
};

extern struct real_functions real;
extern struct settings settings;
extern atomic_bool prepared;

/* Set while a hook runs, so that what the allocator calls in turn is not recorded again. */
extern THREAD_LOCAL bool inside_hook;

/* False only for the calls that preparing makes itself. */
bool prepare_slowly(void);

static inline bool hooks_are_ready(void)
{
	return atomic_load_explicit(&prepared, memory_order_acquire) || prepare_slowly();
}

bool in_one_library(const void *one, const void *other);

/* A definition that a hook hides. All are looked up at the start: dlsym() clears dlerror(). */
struct hidden {
	void *_Atomic function;
	const char *name;
};

#define HIDDEN(group, symbol)                                                                      \
	static struct hidden hidden                                                                \
		__attribute__((section(#group), used, aligned(16))) = { .name = #symbol }

/* NULL if there is none. */
void *find_next(struct hidden *h);

#define NEXT(function)                                                                             \
	({                                                                                         \
		HIDDEN(hidden_calls, function);                                                    \
		(__typeof__(&(function)))find_next(&hidden);                                       \
	})

struct call {
	uint64_t entry, exit; /* an entry of 0 means that the call is not recorded */
};

static inline struct call call_enter(bool wanted)
{
	if (!wanted || inside_hook)
		return (struct call){ 0 };
	inside_hook = true;
	if (link_is_up())
		return (struct call){ .entry = link_now() };
	inside_hook = false;
	return (struct call){ 0 };
}

/* After the real call. Returns whether to record it; if so, call_end() ends a call_enter(). */
static inline bool call_exit(struct call *c)
{
	if (c->entry)
		c->exit = link_now();
	return c->entry;
}

static inline void call_end(void)
{
	inside_hook = false;
}

/* No allocator's function takes more than five words, and passing on spare ones does no harm. */
typedef void *any_fn(size_t a, size_t b, size_t c, size_t d, size_t e);

/* Makes a recorded call that may throw std::bad_alloc, and then calls call_end() itself. */
void *call_throwing(any_fn *next, size_t a, size_t b, size_t c, size_t d, size_t e);

/* @from is NULL for a release, which needs no stack. A NULL @address records nothing. */
void call_record(const struct call *c, const struct caller *from, enum alloc_call how,
		 const void *address, size_t size);

static inline bool wants_block(size_t size)
{
	return settings.heap && size >= settings.least;
}

/* A block is at least as large as was asked for, so a smaller one cannot have been recorded. */
static inline bool wants_release(void *block)
{
	return block && settings.heap &&
	       (!settings.least || !real.usable_size || real.usable_size(block) >= settings.least);
}

/* The rest of a hook that only allocates, or only releases. */
static inline void *call_finish(struct call *c, const struct caller *from, enum alloc_call how,
				void *address, size_t size)
{
	if (call_exit(c)) {
		call_record(c, from, how, address, size);
		call_end();
	}
	return address;
}
