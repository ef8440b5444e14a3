#include "record/target/target.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "record/target/user.h"

int id_list_parse(struct id_list *ids, const char *text, const char *flag, struct error *err)
{
	char *copy = xstrdup(text), *rest = copy;
	size_t before = ids->len;
	bool valid = true;

	for (const char *item; valid && (item = text_next_item(&rest));) {
		uint64_t id;

		valid = parse_u64(item, &id) && id && id <= INT32_MAX;
		if (valid)
			*array_push(ids) = (int)id;
	}
	free(copy);
	if (!valid || ids->len == before)
		return fail_usage(err, "bad list '%s' for %s. Give ids, such as %s 120,121.", text,
				  flag, flag);
	return 0;
}

/* The process that thread @tid belongs to, or -1. */
static int process_of(int tid)
{
	char *status = file_read_text("/proc/%d/status", tid);
	int pid = file_field(status, "Tgid", -1);

	free(status);
	return pid;
}

static void add_task(struct target *t, struct map *seen, struct task task)
{
	if (map_get(seen, task.tid))
		return;
	map_put(seen, task.tid, 1);
	*array_push(&t->tasks) = task;
}

static void add_process(struct target *t, struct map *seen, int id)
{
	struct names threads = file_list("/proc/%d/task", id);
	int pid = process_of(id);

	array_for_each (name, &threads)
		add_task(t, seen,
			 (struct task){ pid, (int)strtol(*name, NULL, 10),
					!t->options->no_inherit });
	names_free(&threads);
}

static void add_users_processes(struct target *t, struct map *seen)
{
	struct names entries = file_list("/proc");

	t->protected_processes = 0;
	array_for_each (name, &entries) {
		int pid = (int)strtol(*name, NULL, 10);
		enum user_process kind = pid > 0 ? user_classify(t->uid, pid) : PROCESS_OF_ANOTHER;

		t->protected_processes += kind == PROCESS_PROTECTED;
		if (kind == PROCESS_OF_USER)
			add_process(t, seen, pid);
	}
	names_free(&entries);
}

size_t target_rescan(struct target *t)
{
	const struct target_options *o = t->options;
	struct map before = { 0 }, seen = { 0 };
	size_t fresh = 0;

	if (!o->pids.len && !o->tids.len && !o->user)
		return 0;
	array_for_each (task, &t->tasks)
		map_put(&before, task->tid, 1);
	t->tasks.len = 0;
	if (o->user)
		add_users_processes(t, &seen);
	array_for_each (id, &o->pids)
		add_process(t, &seen, *id);
	array_for_each (tid, &o->tids)
		add_task(t, &seen, (struct task){ process_of(*tid), *tid, false });
	array_for_each (task, &t->tasks)
		fresh += !map_get(&before, task->tid);
	map_free(&before);
	map_free(&seen);
	return fresh;
}

static int check_ids(const struct id_list *ids, const char *noun, struct error *err)
{
	array_for_each (id, ids) {
		if (process_of(*id) < 0)
			return fail(err, "there is no %s %d. It may have ended; check with ps.",
				    noun, *id);
	}
	return 0;
}

static int choose_cpus(struct target *t, const struct cpumask *online, struct error *err)
{
	const char *list = t->options->cpus;
	struct cpumask missing;
	char *text;

	t->sampled = *online;
	if (!list)
		return 0;
	if (!cpumask_parse(&t->sampled, list) || !cpumask_count(&t->sampled))
		return fail_usage(err, "bad CPU list '%s'. Write it like 0-3,8.", list);
	missing = t->sampled;
	cpumask_subtract(&missing, online);
	if (!cpumask_count(&missing))
		return 0;
	text = cpumask_format(online);
	error_format(err, true, "CPU %d in '%s' is not online. Choose among %s.",
		     cpumask_next(&missing, 0), list, text);
	free(text);
	return -1;
}

/* The perf_event controller is on its own version 1 mount, or else on the unified one. */
static char *cgroup_root(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *root = NULL;

	for (struct mntent *m; mounts && (m = getmntent(mounts));) {
		if ((!strcmp(m->mnt_type, "cgroup") && hasmntopt(m, "perf_event")) ||
		    (!strcmp(m->mnt_type, "cgroup2") && !root)) {
			free(root);
			root = xstrdup(m->mnt_dir);
		}
	}
	if (mounts)
		endmntent(mounts);
	return root;
}

static int open_cgroup(struct target *t, const char *root, const char *name, struct error *err)
{
	char *path =
		strncmp(name, root, strlen(root)) ? xasprintf("%s/%s", root, name) : xstrdup(name);
	int fd = *name ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1, rc = 0;

	if (*name && fd < 0)
		rc = fail(err, "cannot open control group '%s': %s. Name a directory under %s.",
			  name, strerror(errno), root);
	*array_push(&t->cgroup_fds) = fd;
	free(path);
	return rc;
}

static int open_cgroups(struct target *t, const struct event_list *events, struct error *err)
{
	char *root = cgroup_root(), *copy, *rest;
	int rc = 0;

	if (!root)
		return fail(err, "-G needs control groups. Mount them: mount -t cgroup2 none "
				 "/sys/fs/cgroup");
	rest = copy = xstrdup(t->options->cgroups);
	while (rest && !rc)
		rc = open_cgroup(t, root, text_trim(strsep(&rest, ",")), err);
	free(copy);
	free(root);
	if (!rc && t->cgroup_fds.len > 1 &&
	    (t->cgroup_fds.len >= events->len || events->items[1].role == ROLE_COMPLETION))
		return fail_usage(err,
				  "-G names more control groups than -e names events. Give one "
				  "for all events, or one for each.");
	return rc;
}

int target_cgroup_fd(const struct target *t, size_t index)
{
	if (t->cgroup_fds.len == 1)
		index = 0;
	return index < t->cgroup_fds.len ? t->cgroup_fds.items[index] : -1;
}

static int check_user(const struct target *t, struct error *err)
{
	const char *user = t->options->user;
	size_t protected = t->protected_processes;

	if (!t->tasks.len && protected)
		return fail(err, "no permission to record the processes of user %s. Use sudo.",
			    user);
	if (!t->tasks.len)
		return fail(err, "user %s has no process. Start one first, or record with -a.",
			    user);
	if (protected)
		warning("leaving out %zu process%s of user %s, for raised privileges or a ban on "
			"tracing. To record all, use sudo.",
			protected, protected == 1 ? "" : "es", user);
	return 0;
}

int target_open(struct target *t, const struct target_options *options, int command_pid,
		const struct cpumask *online, const struct event_list *events, struct error *err)
{
	bool attaches = options->pids.len || options->tids.len || options->user;

	*t = (struct target){
		.options = options,
		.cpu_wide = target_is_cpu_wide(options),
	};
	if (t->cpu_wide && attaches)
		return fail_usage(err,
				  "-p, -t and -u choose tasks, and -a, -C and -G choose CPUs. Give "
				  "one kind or the other.");
	if (!t->cpu_wide && !attaches && !command_pid)
		return fail_usage(
			err, "no command to record. Give one after --, or use -a, -C, -p or -t.");
	if (choose_cpus(t, online, err) || check_ids(&options->pids, "process", err) ||
	    check_ids(&options->tids, "thread", err))
		return -1;
	if (options->user && user_parse(options->user, &t->uid, err))
		return -1;
	t->starts_on_exec = !t->cpu_wide && !attaches;
	if (t->cpu_wide)
		*array_push(&t->tasks) = (struct task){ -1, -1, false };
	else if (t->starts_on_exec)
		*array_push(&t->tasks) =
			(struct task){ command_pid, command_pid, !options->no_inherit };
	target_rescan(t);
	if (options->user)
		return check_user(t, err);
	return options->cgroups ? open_cgroups(t, events, err) : 0;
}

void target_close(struct target *t)
{
	array_for_each (fd, &t->cgroup_fds) {
		if (*fd >= 0)
			close(*fd);
	}
	array_free(&t->cgroup_fds);
	array_free(&t->tasks);
}

static void describe_ids(struct buffer *text, const char *noun, const struct id_list *ids)
{
	if (ids->len)
		buffer_printf(text, "%s%s ", text->len ? ", " : "", noun);
	array_for_each (id, ids)
		buffer_printf(text, "%s%d", id == ids->items ? "" : ",", *id);
}

char *target_describe(const struct target *t)
{
	const struct target_options *o = t->options;
	char *cpus = o->cpus ? xstrdup(o->cpus) : NULL;
	struct buffer text = { 0 };

	if (t->starts_on_exec)
		buffer_printf(&text, "the command");
	else if (cpus)
		buffer_printf(&text, "CPU %s", text_trim(cpus));
	else if (t->cpu_wide)
		buffer_printf(&text, "all CPUs");
	if (o->cgroups)
		buffer_printf(&text, ", control group %s", o->cgroups);
	if (o->user)
		buffer_printf(&text, "user %s", o->user);
	describe_ids(&text, "process", &o->pids);
	describe_ids(&text, "thread", &o->tids);
	free(cpus);
	return buffer_string(&text);
}
