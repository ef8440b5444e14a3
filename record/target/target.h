/* What is recorded: whole CPUs, control groups, a user, processes, threads or a command. */
#pragma once

#include <sys/types.h>

#include "base/message.h"
#include "events/event.h"

struct id_list {
	int *items;
	size_t len, cap;
};

/* Adds the ids of a list such as "12, 34". @flag is for the error message. */
int id_list_parse(struct id_list *ids, const char *text, const char *flag, struct error *err);

/* The target as the command line gave it. */
struct target_options {
	bool all_cpus;
	const char *cpus;
	const char *cgroups; /* one for all events, or a list with one for each */
	struct id_list pids, tids;
	const char *user; /* or NULL */
	bool no_inherit;
	char *const *command; /* or NULL */
};

static inline bool target_is_cpu_wide(const struct target_options *o)
{
	return o->all_cpus || o->cpus || o->cgroups;
}

/* One task that events are opened on; tid -1 stands for the whole CPU. */
struct task {
	int pid, tid;
	bool inherit;
};

struct target {
	const struct target_options *options;
	bool cpu_wide;
	bool starts_on_exec;	    /* the target is the held command */
	uid_t uid;		    /* of -u */
	size_t protected_processes; /* of that user, which may not be recorded */
	struct cpumask sampled;
	ARRAY(struct task) tasks;
	ARRAY(int) cgroup_fds; /* -1 for an event without one */
};

/* @command_pid is the held command's, or 0. @events gives the number of cgroups allowed. */
int target_open(struct target *t, const struct target_options *options, int command_pid,
		const struct cpumask *online, const struct event_list *events, struct error *err);
void target_close(struct target *t);

/* Lists the threads of -p or -u again. Returns how many were not listed before. */
size_t target_rescan(struct target *t);

/* Returns the control group that event @index is confined to, or -1. */
int target_cgroup_fd(const struct target *t, size_t index);

/* Describes the target in words, for the recording's metadata. The caller frees the text. */
char *target_describe(const struct target *t);
