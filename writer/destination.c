#include "writer/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static int cannot_write(const char *path, const char *cause, struct error *err)
{
	return fail(err, "cannot write '%s': %s. Choose another file with -o.", path, cause);
}

static int open_standard_output(struct destination *d, struct error *err)
{
	if (isatty(STDOUT_FILENO))
		return fail_usage(err,
				  "-o - writes binary data, and standard output is a terminal. "
				  "Pipe or redirect it.");
	d->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	return d->fd < 0 ? cannot_write("-", strerror(errno), err) : 0;
}

static bool is_trusted(uid_t owner)
{
	const char *caller = getenv("SUDO_UID");

	return !owner || owner == geteuid() ||
	       (!geteuid() && caller && owner == strtoul(caller, NULL, 10));
}

/* In a shared directory, anyone can plant a link to a device, or a pipe that they read. */
static int open_stream(struct destination *d, const char *path, struct error *err)
{
	struct stat planted = { 0 }, opened;
	bool is_link = !lstat(path, &planted) && S_ISLNK(planted.st_mode);

	if (is_link && planted.st_uid && planted.st_uid != geteuid())
		return cannot_write(path, "it is another user's symbolic link", err);
	if (S_ISFIFO(planted.st_mode) && !is_trusted(planted.st_uid))
		return cannot_write(path, "it is another user's pipe", err);
	d->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_APPEND | (is_link ? 0 : O_NOFOLLOW));
	if (d->fd < 0)
		return cannot_write(path, strerror(errno), err);
	if (is_link ||
	    (!fstat(d->fd, &opened) && opened.st_ino == planted.st_ino && !S_ISREG(opened.st_mode)))
		return 0;
	destination_close(d);
	return cannot_write(path, "it is neither a pipe nor a device", err);
}

/* Under sudo the recording belongs to the caller, who will want to read it. */
static void give_to_caller(int fd)
{
	const char *uid = getenv("SUDO_UID"), *gid = getenv("SUDO_GID");

	if (!geteuid() && uid && gid && fchown(fd, strtoul(uid, NULL, 10), strtoul(gid, NULL, 10)))
		detail("the recording stays root's: %s", strerror(errno));
}

/* Found out now, so that a command is not started for a recording that cannot take its name. */
static bool can_replace(const char *path, const char *dir_path)
{
	struct stat file, dir;

	if (lstat(path, &file) || stat(dir_path, &dir))
		return true;
	return !S_ISDIR(file.st_mode) && (!(dir.st_mode & S_ISVTX) || !geteuid() ||
					  file.st_uid == geteuid() || dir.st_uid == geteuid());
}

static int check_earlier_files(const char *path, int dir_len, struct error *err)
{
	char *dir = xasprintf("%.*s.", dir_len, path), *old = xasprintf("%s.old", path);
	int rc = 0;

	if (!can_replace(path, dir))
		rc = cannot_write(path, "it is another user's file", err);
	else if (!access(path, F_OK) && !can_replace(old, dir))
		rc = cannot_write(old, "it is a directory or another user's file", err);
	free(dir);
	free(old);
	return rc;
}

static int reopen(const struct destination *d, int mode)
{
	char *path = xasprintf("/proc/self/fd/%d", d->fd);
	int fd = open(path, mode | O_CLOEXEC);

	free(path);
	return fd;
}

/* For a descriptor that can read, NFS fetches a page from the server before a write to part of it.
 */
static void make_write_only(struct destination *d)
{
	int fd = reopen(d, O_WRONLY);

	if (fd < 0)
		return;
	close(d->fd);
	d->fd = fd;
}

int destination_open_reader(const struct destination *d)
{
	if ((fcntl(d->fd, F_GETFL) & O_ACCMODE) == O_RDWR)
		return fcntl(d->fd, F_DUPFD_CLOEXEC, 0);
	return reopen(d, O_RDONLY);
}

static int open_file(struct destination *d, const char *path, struct error *err)
{
	const char *slash = strrchr(path, '/');
	int dir_len = slash ? (int)(slash + 1 - path) : 0;
	char *temp;

	if (check_earlier_files(path, dir_len, err))
		return -1;
	temp = xasprintf("%.*s.umrec-XXXXXX", dir_len, path);
	d->fd = mkostemp(temp, O_CLOEXEC);
	if (d->fd < 0) {
		cannot_write(path,
			     errno == ENOENT ? "its directory does not exist" : strerror(errno),
			     err);
		free(temp);
		return -1;
	}
	make_write_only(d);
	d->temp_path = temp;
	d->seekable = true;
	give_to_caller(d->fd);
	flock(d->fd, LOCK_EX | LOCK_NB);
	return 0;
}

/* These name a descriptor. Renaming one of them would break the machine, not save a file. */
static bool names_descriptor(const char *path)
{
	return !strncmp(path, "/dev/std", 8) || !strncmp(path, "/dev/fd/", 8) ||
	       !strncmp(path, "/proc/", 6);
}

static int open_path(struct destination *d, const char *path, struct error *err)
{
	struct stat st;

	if (!*path)
		return fail_usage(err, "-o needs a file name.");
	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		return open_standard_output(d, err);
	if (stat(path, &st))
		return errno == ENAMETOOLONG ? cannot_write(path, strerror(errno), err)
					     : open_file(d, path, err);
	if (S_ISDIR(st.st_mode) || S_ISBLK(st.st_mode))
		return cannot_write(
			path, S_ISDIR(st.st_mode) ? "it is a directory" : "it is a disk", err);
	if (!S_ISREG(st.st_mode) || names_descriptor(path))
		return open_stream(d, path, err);
	return open_file(d, path, err);
}

int destination_open(struct destination *d, const char *path, struct error *err)
{
	*d = (struct destination){ .fd = -1 };
	if (open_path(d, path, err))
		return -1;
	d->path = xstrdup(strcmp(path, "/dev/stdout") ? path : "-");
	return 0;
}

int destination_open_memory(struct destination *d, struct error *err)
{
	*d = (struct destination){ .fd = memfd_create("umrec-flight", MFD_CLOEXEC),
				   .seekable = true };
	if (d->fd < 0)
		return fail(err, "cannot keep the recording in memory: %s. Check `ulimit -n`.",
			    strerror(errno));
	d->path = xstrdup("memory");
	return 0;
}

int destination_check_unused(const char *path, struct error *err)
{
	struct stat st;
	int fd = !lstat(path, &st) && S_ISREG(st.st_mode)
			 ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
			 : -1;
	bool is_locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;

	if (fd >= 0)
		close(fd);
	return is_locked ? fail(err,
				"another recorder is writing '%s'. Choose another file with -o; "
				"%%p in its name stands for the pid.",
				path)
			 : 0;
}

static bool is_same_file(const char *path, const struct stat *other)
{
	struct stat st;

	return !lstat(path, &st) && st.st_dev == other->st_dev && st.st_ino == other->st_ino;
}

/* Returns the file's present path, which the caller frees; or NULL if it has been removed. */
static char *find_file(const struct destination *d)
{
	char *link = xasprintf("/proc/self/fd/%d", d->fd), *path = realpath(link, NULL);
	struct stat st;

	free(link);
	/* NFS gives a removed file such a name for as long as it is open. */
	if (path && !fstat(d->fd, &st) && st.st_nlink && strncmp(basename(path), ".nfs", 4) != 0)
		return path;
	free(path);
	return NULL;
}

bool destination_is_in_place(const struct destination *d)
{
	const char *name = d->temp_path ? d->temp_path : d->path;
	struct stat st;
	char *found;
	bool same;

	if (fstat(d->fd, &st) || is_same_file(name, &st))
		return true;
	/* On some file systems an open file and its name give different inode numbers. */
	found = find_file(d);
	same = found && !lstat(found, &st) && is_same_file(name, &st);
	free(found);
	return same;
}

static void set_path(struct destination *d, const char *path)
{
	char *copy = xstrdup(path);

	free(d->temp_path);
	free(d->path);
	d->temp_path = NULL;
	d->path = copy;
}

int destination_rename(struct destination *d, const char *path, struct error *err)
{
	if (rename(d->temp_path ? d->temp_path : d->path, path))
		return fail(err, "cannot move '%s' to '%s': %s.", d->path, path, strerror(errno));
	set_path(d, path);
	return 0;
}

/* Copies the file into @fd, a new file named @path, and closes @fd. Returns whether that worked. */
static bool copy_to(const struct destination *d, int fd, const char *path)
{
	int from;
	bool failed;

	if (fd < 0)
		return false;
	give_to_caller(fd);
	from = destination_open_reader(d);
	failed = from < 0 || file_copy(from, fd);
	if (from >= 0)
		close(from);
	if (!close(fd) && !failed)
		return true;
	unlink(path);
	return false;
}

/* The recording is still open, so it can be written again from the descriptor. */
static int restore(struct destination *d, const char *path, struct error *err)
{
	char *spare[] = { xasprintf("%s.saved-XXXXXX", path),
			  xasprintf("%s/umrec.saved-XXXXXX", file_temp_dir()) };
	const char *saved = NULL;
	int rc = 0;

	if (copy_to(d, open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), path)) {
		warning("'%s' was removed during the recording, so umrec has written it again.",
			d->path);
		set_path(d, path);
	} else {
		for (size_t i = 0; i < ARRAY_LEN(spare) && !saved; i++)
			saved = copy_to(d, mkostemp(spare[i], O_CLOEXEC), spare[i]) ? spare[i]
										    : NULL;
		rc = saved ? fail(err,
				  "'%s' was removed during the recording, and cannot be put back. "
				  "The recording is saved as '%s'.",
				  d->path, saved)
			   : fail(err,
				  "'%s' was removed during the recording, and no copy could be "
				  "saved there or in %s. Record to a place that nothing cleans, "
				  "with -o.",
				  d->path, file_temp_dir());
	}
	free(spare[0]);
	free(spare[1]);
	return rc;
}

int destination_settle(struct destination *d, const char *path, struct error *err)
{
	char *found;

	if (destination_is_in_place(d))
		return d->temp_path || strcmp(d->path, path) != 0 ? destination_rename(d, path, err)
								  : 0;
	found = find_file(d);
	if (!found)
		return restore(d, path, err);
	warning("'%s' was moved during the recording, and is now '%s'.", d->path, found);
	set_path(d, found);
	free(found);
	return 0;
}

int destination_publish(struct destination *d, struct error *err)
{
	char *old = xasprintf("%s.old", d->path), *path = xstrdup(d->path);
	int rc = 0;

	if (d->temp_path && rename(path, old) && errno != ENOENT)
		rc = fail(err,
			  "cannot move the earlier '%s' to '%s': %s. Choose another file with -o.",
			  path, old, strerror(errno));
	else if (d->temp_path && destination_rename(d, path, err))
		rc = cannot_write(path, strerror(errno), err);
	free(old);
	free(path);
	return rc;
}

int destination_close(struct destination *d)
{
	int rc = d->fd >= 0 && close(d->fd) ? -errno : 0;

	if (d->temp_path)
		unlink(d->temp_path);
	free(d->temp_path);
	free(d->path);
	*d = (struct destination){ .fd = -1 };
	return rc;
}

int destination_explain(const struct destination *d, int code, struct error *err)
{
	const char *remedy = "Choose another place with -o.";

	if (code == -ENOSPC || code == -EDQUOT)
		remedy = "Free some space, or choose another place with -o.";
	else if (code == -EFBIG)
		remedy = "Raise the file size limit (ulimit -f).";
	else if (code == -EPIPE)
		remedy = "The program that read it has gone.";
	return fail(err, "writing '%s' failed: %s. %s", d->path, strerror(-code), remedy);
}
