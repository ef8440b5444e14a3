#include "record/output/rotation.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"

char *rotation_next_name(struct rotation *r)
{
	uint64_t now = clock_ns(CLOCK_REALTIME) / (10 * NS_PER_MS);

	for (r->last_stamp = MAX(now, r->last_stamp + 1);; r->last_stamp++) {
		time_t seconds = (time_t)(r->last_stamp / 100);
		char date[32], *name;
		struct stat st;
		struct tm utc;

		strftime(date, sizeof(date), "%Y%m%d%H%M%S", gmtime_r(&seconds, &utc));
		name = xasprintf("%s.%s%02u", r->path, date, (unsigned int)(r->last_stamp % 100));
		if (lstat(name, &st))
			return name;
		free(name);
	}
}

void rotation_add(struct rotation *r, const char *path, uint64_t bytes)
{
	r->written_files++;
	r->written_bytes += bytes;
	if (!r->max_files)
		return;
	*array_push(&r->files) = xstrdup(path);
	if (r->files.len <= r->max_files)
		return;
	unlink(r->files.items[0]);
	free(r->files.items[0]);
	memmove(r->files.items, r->files.items + 1, --r->files.len * sizeof(*r->files.items));
}

int rotation_swap(const struct rotation *r, struct destination *old, struct destination *next,
		  struct error *err)
{
	char *aside = xasprintf("%s.closing-%d", r->path, getpid());
	int rc = destination_is_in_place(old) ? destination_rename(old, aside, err) : 0;

	free(aside);
	return rc ? rc : destination_publish(next, err);
}

int rotation_store(struct rotation *r, struct destination *d, uint64_t bytes, struct error *err)
{
	char *path = rotation_next_name(r);
	int rc = destination_settle(d, path, err);

	if (!rc)
		rotation_add(r, path, bytes);
	free(path);
	return rc;
}
