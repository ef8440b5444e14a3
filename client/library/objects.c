/* Nothing here calls malloc(), so that an allocator can name its blocks from inside one. */
#include "client/library/objects.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/units.h"
#include "client/library/history.h"

#define NAME_BUCKETS 4096
#define MAX_NAME_BYTES 2000
#define SLAB_BYTES (64 * KIB)

/* Bounds the memory of a program that never polls. Older samples then get no object. */
#define MAX_ENDED 262144

#define NOW (STILL_LIVE - 1)

struct name {
	struct name *next_in_bucket, *next;
	struct umrec_count count;
	char text[];
};

struct object {
	struct lifetime lifetime; /* first, so that one is the other */
	struct name *name;
	struct object *next; /* among the ended, or the spare */
	uint64_t samples, weight;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct lifetime *history;
static struct name *buckets[NAME_BUCKETS], *names;
static struct object *spare, *oldest_ended, *newest_ended;
static size_t ended_count;
static struct watcher *watchers;
static uint64_t last_change;

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
	pthread_mutex_unlock(&lock);
}

static void start_child(void)
{
	watchers = NULL;
	drop_lock();
}

static __attribute__((constructor)) void prepare(void)
{
	pthread_atfork(take_lock, drop_lock, start_child);
}

/* Populated, so that the library's own memory adds no samples. It is never given back. */
static void *take_memory(size_t bytes)
{
	static char *next;
	static size_t left;

	bytes = (bytes + 7) & ~(size_t)7;
	if (bytes > left) {
		long slab =
			umrec_syscall_(SYS_mmap, 0L, SLAB_BYTES, (long)(PROT_READ | PROT_WRITE),
				       (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE), -1L, 0L);

		if (slab == -1)
			return NULL;
		next = (char *)slab;
		left = SLAB_BYTES;
	}
	next += bytes;
	left -= bytes;
	return next - bytes;
}

static struct name *find_name(const char *text)
{
	size_t len = strnlen(text, MAX_NAME_BYTES), hash = 0;
	struct name **bucket, *name;

	for (size_t i = 0; i < len; i++)
		hash = hash * 131 + (unsigned char)text[i];
	bucket = &buckets[hash % NAME_BUCKETS];
	for (name = *bucket; name; name = name->next_in_bucket) {
		if (!strncmp(name->text, text, MAX_NAME_BYTES))
			return name;
	}
	name = take_memory(sizeof(*name) + len + 1);
	if (!name)
		return NULL;
	name->next_in_bucket = *bucket;
	name->next = names;
	name->count.name = memcpy(name->text, text, len);
	return *bucket = names = name;
}

static void forget_ended(void)
{
	uint64_t needed_from = STILL_LIVE;

	for (const struct watcher *w = watchers; w; w = w->next)
		needed_from = MIN(needed_from, w->read_until);
	while (ended_count > MAX_ENDED ||
	       (ended_count && oldest_ended->lifetime.died <= needed_from)) {
		struct object *o = oldest_ended;

		history_remove(&history, &o->lifetime);
		oldest_ended = o->next;
		ended_count--;
		o->next = spare;
		spare = o;
	}
}

static void end_object(struct object *o, uint64_t time)
{
	history_end(history, &o->lifetime, time);
	o->next = NULL;
	*(ended_count++ ? &newest_ended->next : &oldest_ended) = o;
	newest_ended = o;
	forget_ended();
}

/* No two are equal. Without a watcher there are no samples, and only their order matters. */
static uint64_t time_of_change(void)
{
	uint64_t now = watchers ? clock_ns(CLOCK_MONOTONIC_RAW) : 0;

	last_change = MAX(now, last_change + 1);
	return last_change;
}

static struct object *find(uint64_t first, uint64_t last, uint64_t time)
{
	return (struct object *)history_find(history, first, last, time);
}

static int add_object(uint64_t start, uint64_t size, const char *text)
{
	struct name *name = find_name(text);
	struct object *o = spare ? spare : take_memory(sizeof(*o)), *old;
	uint64_t time = time_of_change();

	if (!o)
		return -ENOMEM;
	spare = name ? o->next : o;
	if (!name)
		return -ENOMEM;
	while ((old = find(start, start + size - 1, NOW)))
		end_object(old, time);
	*o = (struct object){ { start, start + size, time, STILL_LIVE }, name };
	history_add(&history, &o->lifetime);
	name->count.objects++;
	name->count.bytes += size;
	return 0;
}

int umrec_alloc(const void *address, size_t size, const char *name)
{
	int rc;

	if (!address || !size || !name || !*name || size > UINTPTR_MAX - (uintptr_t)address)
		return -EINVAL;
	take_lock();
	rc = add_object((uintptr_t)address, size, name);
	drop_lock();
	if (!rc)
		umrec_call_(&(struct umrec_marker){ UMREC_NAME_, .name = name,
						    .flow = (uintptr_t)address, .duration = size });
	return rc;
}

int umrec_free(const void *address)
{
	struct object *o;
	bool found;

	take_lock();
	o = find((uintptr_t)address, (uintptr_t)address, NOW);
	found = o && o->lifetime.start == (uintptr_t)address;
	if (found)
		end_object(o, time_of_change());
	drop_lock();
	if (found)
		umrec_call_(&(struct umrec_marker){ UMREC_UNNAME_, .flow = (uintptr_t)address });
	return found ? 0 : -ENOENT;
}

int umrec_lookup(const void *address, struct umrec_object *object)
{
	const struct object *o;

	if (!object)
		return -EINVAL;
	take_lock();
	o = find((uintptr_t)address, (uintptr_t)address, NOW);
	if (o)
		*object = (struct umrec_object){ (void *)o->lifetime.start,
						 o->lifetime.end - o->lifetime.start, o->name->text,
						 o->samples, o->weight };
	drop_lock();
	return o ? 0 : -ENOENT;
}

static bool ranks_above(const struct umrec_count *a, const struct umrec_count *b)
{
	return a->samples != b->samples ? a->samples > b->samples : strcmp(a->name, b->name) < 0;
}

size_t umrec_counts(struct umrec_count *counts, size_t most)
{
	size_t total = 0;

	take_lock();
	for (const struct name *name = names; name; name = name->next, total++) {
		size_t at = MIN(total, most);

		for (; at && ranks_above(&name->count, &counts[at - 1]); at--) {
			if (at < most)
				counts[at] = counts[at - 1];
		}
		if (at < most)
			counts[at] = name->count;
	}
	drop_lock();
	return total;
}

void objects_watch(struct watcher *w)
{
	take_lock();
	*w = (struct watcher){ watchers, last_change };
	watchers = w;
	drop_lock();
}

void objects_unwatch(struct watcher *w)
{
	struct watcher **link = &watchers;

	take_lock();
	while (*link && *link != w)
		link = &(*link)->next;
	if (*link)
		*link = w->next;
	forget_ended();
	drop_lock();
}

void objects_advance(struct watcher *w, uint64_t time)
{
	take_lock();
	w->read_until = time;
	forget_ended();
	drop_lock();
}

void objects_charge(struct umrec_sample *sample)
{
	struct object *o;

	take_lock();
	o = find(sample->address, sample->address, sample->time);
	if (o) {
		o->samples++;
		o->weight += sample->weight;
		o->name->count.samples++;
		o->name->count.weight += sample->weight;
		sample->object = o->name->text;
		sample->object_address = o->lifetime.start;
		sample->object_size = o->lifetime.end - o->lifetime.start;
	}
	drop_lock();
}
