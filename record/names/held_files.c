#include "record/names/held_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "record/target/thread_ids.h"
#include "symbols/debug_files.h"
#include "symbols/jit.h"

/* Takes over @path. */
static char *keep(struct held_files *held, char *path)
{
	return *array_push(&held->paths) = path;
}

/* Returns a path that leads to the same file for as long as umrec runs, or NULL. */
static char *hold(struct held_files *held, const char *path)
{
	int fd = held->spare_descriptors ? open(path, O_PATH | O_CLOEXEC) : -1;

	held->lacked_descriptors |= !held->spare_descriptors;
	if (fd < 0)
		return NULL;
	held->spare_descriptors--;
	*array_push(&held->fds) = fd;
	return keep(held, xasprintf("/proc/self/fd/%d", fd));
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat x, y;

	return !stat(a, &x) && !stat(b, &y) && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

/* A JIT may write its map much later, so it is the directory that is held. */
static void add_jit(struct held_files *held, uint32_t pid, struct hit_code *code)
{
	char *theirs = xasprintf("/proc/%u/root/tmp", pid);
	uint32_t inner = thread_inner_id(pid);
	bool is_foreign = !access(theirs, F_OK) && (inner != pid || !is_same_file(theirs, "/tmp"));
	const char *directory = is_foreign ? hold(held, theirs) : NULL;

	if (directory)
		code->reachable_path = keep(held, xasprintf("%s/perf-%u.map", directory, inner));
	free(theirs);
}

/* The kernel adds " (deleted)" to a link whose file has gone since it was mapped. */
static bool links_to(const char *link, const char *path)
{
	char target[PATH_MAX] = { 0 };
	size_t len = strlen(path);

	return readlink(link, target, sizeof(target) - 1) > 0 && !strncmp(target, path, len) &&
	       (!target[len] || !strcmp(target + len, " (deleted)")) && !access(link, R_OK);
}

/*
 * Returns a path in /proc to the file that @user has mapped, or NULL. Following map_files takes
 * privileges. Without them, the file can still be the program, or be open, as a memfd often is.
 */
static char *find_in_proc(const struct file_user *user, const char *path)
{
	char *link = xasprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, user->pid, user->start,
			       user->end);
	struct names fds = { 0 };

	if (links_to(link, path))
		return link;
	free(link);
	link = xasprintf("/proc/%u/exe", user->pid);
	if (links_to(link, path))
		return link;
	free(link);
	link = xasprintf("/proc/%u/root%s", user->pid, path);
	if (!access(link, F_OK))
		return link;
	fds = file_list("/proc/%u/fd", user->pid);
	array_for_each (fd, &fds) {
		if (!links_to(link, path)) {
			free(link);
			link = xasprintf("/proc/%u/fd/%s", user->pid, *fd);
		}
	}
	names_free(&fds);
	if (links_to(link, path))
		return link;
	free(link);
	return NULL;
}

static uint64_t mount_of(const char *path)
{
	struct statx st = { 0 };

	statx(AT_FDCWD, path, 0, STATX_MNT_ID, &st);
	return st.stx_mask & STATX_MNT_ID ? st.stx_mnt_id
					  : makedev(st.stx_dev_major, st.stx_dev_minor);
}

/*
 * A program that is built, run and deleted needs holding too. That must not be felt: an open file
 * keeps its file system from being unmounted, and on NFS or FUSE its folder from being removed.
 */
static bool is_worth_holding(const struct held_files *held, const char *path)
{
	uint64_t mount = mount_of(path);
	struct statfs fs;

	return held->fds.len < held->spare_descriptors && strncmp(path, "/usr/", 5) != 0 &&
	       !statfs(path, &fs) && fs.f_type != NFS_SUPER_MAGIC &&
	       fs.f_type != FUSE_SUPER_MAGIC &&
	       (mount == mount_of("/") || mount == mount_of(".") ||
		mount == mount_of(file_temp_dir()));
}

/* The process's own view of the disk is gone when it exits, so its debug file is found now. */
static void add_debug_file(struct held_files *held, const char *root, struct hit_code *code)
{
	struct binary *b = binary_open(code->reachable_path ? code->reachable_path : code->path);

	code->root = keep(held, xstrdup(root));
	if (b)
		debug_find_file(b, &(struct debug_search){ code->path, .roots = { root } });
	if (b && b->debug && !strncmp(b->debug->path, root, strlen(root)) &&
	    !is_same_file(b->debug->path, b->debug->path + strlen(root)))
		code->reachable_debug_path = hold(held, b->debug->path);
	binary_close(b);
}

static void add_file(struct held_files *held, const struct file_user *user, struct hit_code *code)
{
	char *theirs = find_in_proc(user, code->path),
	     *root = xasprintf("/proc/%u/root", user->pid);
	char *mounts = xasprintf("/proc/%u/ns/mnt", user->pid);

	if (theirs && !is_same_file(theirs, code->path))
		code->reachable_path = hold(held, theirs);
	else if (is_worth_holding(held, code->path))
		code->reachable_path = hold(held, code->path);
	/* While the process lives, its own link serves even if an upgrade replaces the file. */
	if (theirs && !code->reachable_path && !jit_is_dump(code->path))
		code->reachable_path = keep(held, xstrdup(theirs));
	if (theirs && !(is_same_file(root, "/") && is_same_file(mounts, "/proc/self/ns/mnt")))
		add_debug_file(held, root, code);
	free(mounts);
	free(root);
	free(theirs);
}

void held_files_add(struct held_files *held, const struct file_user *user, struct hit_code *code)
{
	if (code->is_jit)
		add_jit(held, user->pid, code);
	else if (code->path[0] == '/')
		add_file(held, user, code);
}

void held_files_free(struct held_files *held)
{
	array_for_each (fd, &held->fds)
		close(*fd);
	array_for_each (path, &held->paths)
		free(*path);
	array_free(&held->fds);
	array_free(&held->paths);
}
