/* The hooks on the calls that map memory. */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/alloc/call.h"

/* An allocator maps memory while it starts up, when looking up a symbol could call back into it. */
static __typeof__(&mmap) next_mmap;
static __typeof__(&munmap) next_munmap;

/* The C library's own allocator bypasses these hooks. A call within it is a signal handler's. */
static bool allocator_bypasses_hooks;

static __attribute__((constructor)) void find_mapping_calls(void)
{
	next_mmap = NEXT(mmap);
	next_munmap = NEXT(munmap);
	allocator_bypasses_hooks = in_one_library((void *)real.malloc, (void *)NEXT(getpagesize));
}

/* These calls make no others that are hooked, so they neither set inside_hook nor end it. */
static struct call enter(void)
{
	bool wanted = atomic_load_explicit(&prepared, memory_order_acquire) &&
		      (!inside_hook || allocator_bypasses_hooks);

	return (struct call){ .entry = wanted && link_is_up() ? link_now() : 0 };
}

/* Even a mapping that is too small to record ends whatever it replaces. */
static void record_mapping(const struct call *c, const struct caller *from, enum alloc_call how,
			   void *address, size_t size)
{
	call_record(c, size >= settings.least ? from : NULL, how, address, size);
}

EXPORTED void *mmap(void *hint, size_t size, int prot, int flags, int fd, off_t offset)
{
	struct call c = enter();
	void *address = next_mmap ? next_mmap(hint, size, prot, flags, fd, offset)
				  : (void *)syscall(SYS_mmap, hint, size, prot, flags, fd, offset);

	if (call_exit(&c) && address != MAP_FAILED)
		record_mapping(&c, &CALLER(), CALL_MMAP, address, size);
	return address;
}

EXPORTED __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

EXPORTED int munmap(void *address, size_t size)
{
	struct call c = enter();
	int rc = next_munmap ? next_munmap(address, size) : (int)syscall(SYS_munmap, address, size);

	if (call_exit(&c) && !rc)
		call_record(&c, NULL, CALL_MMAP, address, size);
	return rc;
}

EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	__typeof__(&mremap) next = NEXT(mremap);
	struct call c = enter();
	void *address;
	va_list rest;

	va_start(rest, flags);
	address = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
	va_end(rest);
	address = next(old, old_size, size, flags, address);
	if (!call_exit(&c))
		return address;
	if (address != MAP_FAILED && old_size && !(flags & MREMAP_DONTUNMAP))
		call_record(&c, NULL, CALL_MREMAP, old, old_size);
	if (address != MAP_FAILED)
		record_mapping(&c, &CALLER(), CALL_MREMAP, address, size);
	return address;
}

/* An allocator may call this before symbols can be looked up. Only glibc has the second name. */
void *__sbrk(intptr_t growth) __attribute__((weak));

static char *next_sbrk(intptr_t growth)
{
	return __sbrk ? __sbrk(growth) : NEXT(sbrk)(growth);
}

static void record_break(struct call *c, const struct caller *from, char *before, intptr_t growth)
{
	if (!call_exit(c))
		return;
	if (growth > 0)
		record_mapping(c, from, CALL_BRK, before, growth);
	else if (growth < 0)
		call_record(c, NULL, CALL_BRK, before + growth, -growth);
}

EXPORTED void *sbrk(intptr_t growth)
{
	struct call c = enter();
	char *before = next_sbrk(growth);

	record_break(&c, &CALLER(), before, before == (char *)-1 ? 0 : growth);
	return before;
}

EXPORTED int brk(void *end)
{
	__typeof__(&brk) next = NEXT(brk);
	char *before = next_sbrk(0);
	struct call c = enter();
	int rc = next(end);

	record_break(&c, &CALLER(), before, rc ? 0 : (char *)end - before);
	return rc;
}

EXPORTED int dlclose(void *library)
{
	int rc = NEXT(dlclose)(library);

	unwind_forget();
	return rc;
}
