#include "read/file/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "read/file/load.h"

struct live {
	int pipe_fd;
	struct loader *loader; /* NULL if there is no need to look at what passes */
	uint64_t opened_at;    /* CLOCK_MONOTONIC_RAW */
};

void pipe_close(struct live *live)
{
	if (!live)
		return;
	close(live->pipe_fd);
	loader_free(live->loader);
	free(live);
}

/* Returns 1, 0 at the end, or -1. */
static int copy_some(struct recording *r, const struct live *live, struct error *err)
{
	uint8_t block[64 * KIB];
	ssize_t got = r->fd < 0 ? 1 : read(live->pipe_fd, block, sizeof(block));
	int rc = MIN(r->fd, 0);

	if (got < 0)
		return fail(err, "cannot read '%s': %s.", r->name, strerror(errno));
	rc = rc ? rc : file_write_all(r->fd, block, got, -1);
	if (!rc && live->loader)
		rc = loader_take_new(live->loader);
	if (rc)
		return fail(
			err,
			"cannot keep a copy of '%s' in %s: %s. Set TMPDIR to a place with room.",
			r->name, file_temp_dir(), strerror(-rc));
	return limits_check(&r->limits, r->name, err) ? -1 : got > 0;
}

/* Names are stored last, so from anywhere else there would be none to give. */
static bool runs_here(const struct recording *r, const struct live *live)
{
	char *boot;
	bool same;

	if (!r->meta.boot_id || r->status.finished || !r->status.watermark ||
	    r->status.now.monotonic_raw_ns < live->opened_at)
		return false;
	boot = file_read_text("/proc/sys/kernel/random/boot_id");
	same = boot && !strcmp(boot, r->meta.boot_id);
	free(boot);
	return same;
}

static void advance_horizon(struct recording *r)
{
	r->horizon = r->status.watermark;
	loader_settle(r->live->loader);
}

int pipe_spool(struct recording *r, bool may_follow, struct error *err)
{
	struct live *live = xcalloc(1, sizeof(*live));
	int rc;

	*live = (struct live){ .pipe_fd = r->fd, .opened_at = clock_ns(CLOCK_MONOTONIC_RAW) };
	r->fd = file_open_temp();
	live->loader = may_follow ? loader_new(r) : NULL;
	while ((rc = copy_some(r, live, err)) > 0) {
		/* A GPU's records come late, and a fault's size depends on later ones. */
		if (live->loader && r->meta.events.len && !r->meta.has_cuda && runs_here(r, live)) {
			r->live = live;
			advance_horizon(r);
			return 0;
		}
	}
	/* A recording's chunks have been taken already. Anything else is still to be looked at. */
	if (!rc && live->loader && r->meta.events.len)
		rc = loader_finish(live->loader, NULL, err);
	pipe_close(live);
	return rc;
}

/* Chunks that begin before the horizon have been loaded, so their room in the file is given up. */
static void drop_read_chunks(struct recording *r)
{
	uint64_t needed_from = loader_offset(r->live->loader);
	size_t kept = 0;

	array_for_each (chunk, &r->chunks) {
		if (chunk->min_time < r->horizon)
			continue;
		needed_from = MIN(needed_from, chunk->offset);
		r->chunks.items[kept++] = *chunk;
	}
	r->chunks.len = kept;
	r->rounds++;
	fallocate(r->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)needed_from);
}

void recording_follow(struct recording *r)
{
	struct error err;
	int rc;

	drop_read_chunks(r);
	r->gaps.len = r->disabled.len = 0;
	loader_forget_clients(r->live->loader);
	while ((rc = copy_some(r, r->live, &err)) > 0) {
		if (!r->status.finished && r->status.watermark > r->horizon) {
			advance_horizon(r);
			return;
		}
	}
	if (rc || loader_finish(r->live->loader, NULL, &err)) {
		r->failure = xmemdup(&err, sizeof(err));
		loader_settle(r->live->loader);
	}
	r->horizon = UINT64_MAX;
	pipe_close(r->live);
	r->live = NULL;
}
