#include "events/syntax/tracefs.h"

#include <errno.h>
#include <fnmatch.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

static int mount_detached(void)
{
	int context = syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC), fd = -1;

	if (context < 0)
		return -1;
	if (!syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		fd = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
	close(context);
	return fd;
}

int tracefs_open(struct tracefs *fs, const char *sysfs, struct error *err)
{
	static const char *const places[] = { "kernel/tracing", "kernel/debug/tracing" };

	*fs = (struct tracefs){ .mount_fd = -1 };
	for (size_t i = 0; i < ARRAY_LEN(places) && !fs->root; i++) {
		char *events = xasprintf("%s/%s/events", sysfs, places[i]);

		if (!access(events, R_OK | X_OK))
			fs->root = xasprintf("%s/%s", sysfs, places[i]);
		free(events);
	}
	if (fs->root)
		return 0;
	fs->mount_fd = mount_detached();
	if (fs->mount_fd < 0)
		return fail(err,
			    "tracepoints need permission to read tracefs (/sys/kernel/tracing). "
			    "Run umrec with sudo.");
	fs->root = xasprintf("/proc/self/fd/%d", fs->mount_fd);
	return 0;
}

void tracefs_close(struct tracefs *fs)
{
	if (fs->mount_fd >= 0)
		close(fs->mount_fd);
	free(fs->root);
}

static void add_from_system(const struct tracefs *fs, const char *system, const char *pattern,
			    struct event_list *list)
{
	struct names names = file_list("%s/events/%s", fs->root, system);

	array_for_each (name, &names) {
		int64_t id;
		char *full;

		if (fnmatch(pattern, *name, FNM_CASEFOLD))
			continue;
		id = file_read_number(-1, "%s/events/%s/%s/id", fs->root, system, *name);
		if (id < 0)
			continue;
		full = xasprintf("%s:%s", system, *name);
		event_list_add(list, full, PERF_TYPE_TRACEPOINT, id)->format =
			file_read_text("%s/events/%s/%s/format", fs->root, system, *name);
		free(full);
	}
	names_free(&names);
}

static int no_match(const struct tracefs *fs, const char *system, const char *name,
		    struct error *err)
{
	struct names names = file_list("%s/events/%s", fs->root, system);
	struct suggestion near = { .typed = name };

	array_for_each (candidate, &names)
		suggestion_offer(&near, *candidate);
	if (near.best)
		error_format(err, true, "unknown event '%s:%s'. Did you mean %s:%s?", system, name,
			     system, near.best);
	else
		error_format(err, true,
			     "unknown event '%s:%s'. This kernel's tracepoints are listed in "
			     "/sys/kernel/tracing/available_events.",
			     system, name);
	names_free(&names);
	return -1;
}

int tracefs_add_events(const struct tracefs *fs, const char *system, const char *name,
		       struct event_list *list, struct error *err)
{
	struct names systems = file_list("%s/events", fs->root);
	size_t before = list->len;

	array_for_each (candidate, &systems) {
		if (!fnmatch(system, *candidate, FNM_CASEFOLD))
			add_from_system(fs, *candidate, name, list);
	}
	names_free(&systems);
	return list->len > before ? 0 : no_match(fs, system, name, err);
}
