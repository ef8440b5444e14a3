#include "selftest/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"

static bool ends_with(const char *path, const char *ending)
{
	return strlen(path) >= strlen(ending) &&
	       !strcasecmp(path + strlen(path) - strlen(ending), ending);
}

int archive_open(struct destination *d, const char *path, struct error *err)
{
	static const char *const others[] = { ".zip", ".7z", ".xz", ".txz", ".bz2", ".zst" };

	if (!strcmp(path, "-"))
		return fail_usage(err, "the results go to standard output. Give -o a file's name.");
	for (size_t i = 0; i < ARRAY_LEN(others); i++) {
		if (ends_with(path, others[i]))
			return fail_usage(err,
					  "the archive cannot be a %s file. End its name with "
					  ".tar.gz or .tar.",
					  others[i]);
	}
	/* It comes back as an error from the write. */
	signal(SIGXFSZ, SIG_IGN);
	return destination_open(d, path, err);
}

static int cause_of(struct archive *a)
{
	return archive_errno(a) > 0 ? -archive_errno(a) : -EIO;
}

/* An entry names no owner, because the archive may be published. */
static int add(struct archive *a, const char *name, const void *data, size_t len)
{
	struct archive_entry *entry = archive_entry_new();
	char *path = xasprintf("umrec-selftest/%s", name);
	bool failed;

	if (!entry)
		out_of_memory();
	archive_entry_set_pathname(entry, path);
	archive_entry_set_mode(entry, AE_IFREG | 0644);
	archive_entry_set_size(entry, (la_int64_t)len);
	archive_entry_set_mtime(entry, time(NULL), 0);
	failed = archive_write_header(a, entry) || archive_write_data(a, data, len) != (ssize_t)len;
	archive_entry_free(entry);
	free(path);
	return failed ? cause_of(a) : 0;
}

/* Only the commands' output and the recordings are taken, and not a crash's core dump. */
static int add_file(struct archive *a, const char *dir, const char *name)
{
	char *path = xasprintf("%s/%s", dir, name), *data;
	bool is_wanted = ends_with(name, ".json") || ends_with(name, ".data");
	int fd = is_wanted ? open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1, rc = 0;
	struct stat st;
	ssize_t len;

	free(path);
	if (fd < 0)
		return is_wanted ? -errno : 0;
	if (!fstat(fd, &st)) {
		data = xcalloc(1, st.st_size + 1);
		len = file_read_at(fd, data, st.st_size, 0);
		rc = len < 0 ? (int)len : add(a, name, data, len);
		free(data);
	}
	close(fd);
	return rc;
}

int archive_save(struct destination *d, const struct archive_text *texts, size_t count,
		 const char *dir, struct error *err)
{
	struct archive *a = archive_write_new();
	struct names files = file_list("%s", dir);
	int rc = 0;

	if (!a)
		out_of_memory();
	if (archive_write_set_format_ustar(a) ||
	    (!ends_with(d->path, ".tar") && archive_write_add_filter_gzip(a)) ||
	    archive_write_set_bytes_in_last_block(a, 1) || archive_write_open_fd(a, d->fd))
		rc = cause_of(a);
	for (size_t i = 0; !rc && i < count; i++)
		rc = add(a, texts[i].name, texts[i].text, strlen(texts[i].text));
	for (size_t i = 0; !rc && i < files.len; i++)
		rc = add_file(a, dir, files.items[i]);
	if (!rc && archive_write_close(a))
		rc = cause_of(a);
	archive_write_free(a);
	names_free(&files);
	rc = rc ? destination_explain(d, rc, err) : destination_publish(d, err);
	if (!rc && d->seekable)
		notice("wrote %s (%s). It holds the self-test's own programs and no others, with "
		       "this host's name.",
		       d->path, format_file_size(lseek(d->fd, 0, SEEK_CUR)).text);
	return rc;
}
