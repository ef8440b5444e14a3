#include "client/alloc/call.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <unwind.h>

const enum client_source link_source = SOURCE_ALLOC;

struct real_functions real;
struct settings settings;
atomic_bool prepared;
THREAD_LOCAL bool inside_hook;

extern struct hidden __start_hidden_calls[] __attribute__((visibility("hidden"))),
	__stop_hidden_calls[] __attribute__((visibility("hidden")));

void *find_next(struct hidden *h)
{
	void *found = atomic_load_explicit(&h->function, memory_order_relaxed);
	bool was_inside = inside_hook;

	if (found)
		return found;
	inside_hook = true;
	found = dlsym(RTLD_NEXT, h->name);
	inside_hook = was_inside;
	atomic_store_explicit(&h->function, found, memory_order_relaxed);
	return found;
}

bool in_one_library(const void *one, const void *other)
{
	Dl_info first, second;

	return dladdr(one, &first) && dladdr(other, &second) && first.dli_fbase == second.dli_fbase;
}

static void find_usable_size(void)
{
	void *found = dlsym(RTLD_NEXT, "malloc_usable_size");

	if (found && in_one_library(found, (void *)real.free))
		real.usable_size = (__typeof__(real.usable_size))found;
}

/* UMREC_ALLOC is "1,LEAST" for the heap and mappings, or "0,LEAST" for mappings alone. */
static void read_settings(void)
{
	char *text = secure_getenv("UMREC_ALLOC");

	if (!text)
		return;
	settings = (struct settings){ .heap = *text == '1' };
	for (text += strspn(text, "01"), text += *text == ','; *text >= '0' && *text <= '9'; text++)
		settings.least = settings.least * 10 + (*text - '0');
}

/* The first call comes before the program can have a second thread: pthread_create() is hooked. */
bool prepare_slowly(void)
{
	static bool started;
	int saved = errno;

	if (started)
		return real.malloc != NULL;
	started = true;
	real.free = (__typeof__(real.free))dlsym(RTLD_NEXT, "free");
	real.calloc = (__typeof__(real.calloc))dlsym(RTLD_NEXT, "calloc");
	real.realloc = (__typeof__(real.realloc))dlsym(RTLD_NEXT, "realloc");
	real.malloc = (__typeof__(real.malloc))dlsym(RTLD_NEXT, "malloc");
	unwind_prepare();
	read_settings();
	atomic_store_explicit(&prepared, true, memory_order_release);
	errno = saved;
	return true;
}

/* Tells the recorder that the hooks have loaded, even in a program that never allocates. */
static __attribute__((constructor(102))) void announce(void)
{
	hooks_are_ready();
	read_settings();
	if (settings.least)
		find_usable_size();
	for (struct hidden *h = __start_hidden_calls; h < __stop_hidden_calls; h++)
		find_next(h);
	if (call_enter(true).entry)
		call_end();
}

/* The unwinder of C++ exceptions calls this as it passes call_throwing(). It needs no libgcc. */
static __attribute__((used)) _Unwind_Reason_Code end_thrown_call(int version,
								 _Unwind_Action actions)
{
	(void)version;
	if (actions & _UA_CLEANUP_PHASE)
		call_end();
	return _URC_CONTINUE_UNWIND;
}

__attribute__((noinline)) void *call_throwing(any_fn *next, size_t a, size_t b, size_t c, size_t d,
					      size_t e)
{
	void *result = next(a, b, c, d, e);

	__asm__ volatile(".cfi_personality 0x1b, end_thrown_call" : : : "memory");
	return result;
}

static __attribute__((noinline)) void record_without_ring(const struct caller *from, uint64_t time,
							  const struct alloc_values *values)
{
	uint64_t frames[STACK_FRAMES];

	link_send(&(struct client_record){ .type = from ? CLIENT_ALLOC : CLIENT_FREE,
					   .value_count = VALUE_COUNT(*values),
					   .frame_count =
						   from ? unwind(from, frames, STACK_FRAMES) : 0,
					   .tid = link_thread.tid,
					   .time = time,
					   .frames = frames,
					   .alloc = *values });
}

void call_record(const struct call *c, const struct caller *from, enum alloc_call how,
		 const void *address, size_t size)
{
	const size_t fixed = CLIENT_HEADER_WORDS + VALUE_COUNT(struct alloc_values);
	struct client_header header = { .type = from ? CLIENT_ALLOC : CLIENT_FREE,
					.value_count = VALUE_COUNT(struct alloc_values),
					.time = c->entry };
	struct alloc_values values = { how, c->exit - c->entry, (uintptr_t)address, size };
	uint64_t *room;

	/* The real call may have forked, in a new-handler or a signal handler. */
	if (!address || !link_is_up())
		return;
	if (!link_state.ring.shared) {
		record_without_ring(from, c->entry, &values);
		return;
	}
	room = link_reserve(fixed + STACK_FRAMES, c->exit);
	if (!room)
		return;
	header.tid = link_thread.tid;
	header.frame_count = from ? unwind(from, room + fixed, STACK_FRAMES) : 0;
	memcpy(room, &header, sizeof(header));
	memcpy(room + CLIENT_HEADER_WORDS, &values, sizeof(values));
	link_commit(fixed + header.frame_count);
}
