#include "read/file/open.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "read/file/load.h"
#include "read/file/perfdata/import.h"
#include "read/file/pipe.h"

static int open_file(struct recording *r, const char *path, bool may_follow, struct error *err)
{
	bool is_stdin = !strcmp(path, "-");

	r->name = xstrdup(is_stdin ? "standard input" : path);
	r->fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	if (r->fd < 0 && errno == ENOENT)
		return fail(err,
			    "cannot open '%s': no such file. Name a recording, or make one with "
			    "`umrec record`.",
			    path);
	if (r->fd < 0)
		return fail(err, "cannot open '%s': %s.%s", path, strerror(errno),
			    errno == EACCES ? " A recording is readable only by its owner." : "");
	if (isatty(r->fd))
		return fail_usage(err, "'%s' is a terminal. Pipe a recording in, or name a file.",
				  r->name);
	if (lseek(r->fd, 0, SEEK_CUR) < 0)
		return pipe_spool(r, may_follow, err);
	r->is_growing = flock(r->fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
	flock(r->fd, LOCK_UN);
	return 0;
}

static int recording_scan(struct recording *r, struct file_queue *q, struct error *err)
{
	struct loader *l = loader_new(r);
	int rc = loader_finish(l, q, err);

	loader_free(l);
	return rc;
}

static int import_and_load(struct recording *r, struct file_queue *q, struct error *err)
{
	struct import import;
	struct stat st;

	if (!fstat(r->fd, &st))
		r->modified_realtime_ns = st.st_mtim.tv_sec * NS_PER_S + st.st_mtim.tv_nsec;
	if (!perf_data_recognise(r->fd))
		return recording_scan(r, q, err);
	if (perf_data_import(r->fd, r->name, &import, err))
		return -1;
	close(r->fd);
	r->fd = import.fd;
	r->limits.file_bytes = import.read_bytes;
	if (recording_scan(r, NULL, err))
		return -1;
	r->file_bytes = import.file_bytes;
	r->skipped_bytes = import.skipped_bytes;
	r->damaged_chunks += import.damaged_parts;
	return 0;
}

static struct recording *recording_new(void)
{
	struct recording *r = xcalloc(1, sizeof(*r));

	r->horizon = UINT64_MAX;
	limits_init(&r->limits);
	return r;
}

static int hand_over(struct recording **recording, struct recording *r, int rc)
{
	if (rc)
		recording_close(r);
	else
		*recording = r;
	return rc ? -1 : 0;
}

static int open_path(struct recording **recording, const char *path, bool may_follow,
		     struct file_queue *q, struct error *err)
{
	struct recording *r = recording_new();

	return hand_over(recording, r,
			 open_file(r, path, may_follow, err) ||
				 (!r->layouts && import_and_load(r, q, err)));
}

int recording_open(struct recording **recording, const char *path, struct error *err)
{
	return open_path(recording, path, false, NULL, err);
}

int recording_open_live(struct recording **recording, const char *path, struct error *err)
{
	return open_path(recording, path, true, NULL, err);
}

int recording_open_next(struct recording **recording, struct file_queue *q, struct error *err)
{
	return open_path(recording, q->files.items[q->next++].path, false, q, err);
}

int recording_open_fd(struct recording **recording, int fd, const char *name, struct error *err)
{
	struct recording *r = recording_new();

	r->name = xstrdup(name);
	r->limits.lifted = true;
	r->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return hand_over(recording, r,
			 r->fd < 0 ? fail(err, "cannot read '%s': %s.", name, strerror(errno))
				   : import_and_load(r, NULL, err));
}

void recording_close(struct recording *r)
{
	if (!r)
		return;
	if (r->fd >= 0)
		close(r->fd);
	array_for_each (file, &r->later_files)
		close(file->fd);
	array_free(&r->later_files);
	schema_free(meta_schema, &r->meta);
	schema_free(status_schema, &r->status);
	array_free(&r->chunks);
	array_free(&r->accounts);
	array_free(&r->gaps);
	array_free(&r->lossy);
	array_free(&r->disabled);
	array_free(&r->any_disabled);
	pipe_close(r->live);
	free(r->failure);
	array_free(&r->symbol_chunks);
	array_for_each (client, &r->clients)
		schema_free(client_account_schema, client);
	array_free(&r->clients);
	array_free(&r->lossy_clients);
	free(r->layouts);
	free(r->name);
	free(r);
}
