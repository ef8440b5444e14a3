/* Tracepoints, as tracefs lists them. */
#pragma once

#include "base/message.h"
#include "events/event.h"

struct tracefs {
	char *root;
	int mount_fd; /* holds a mount that nobody else sees, or -1 */
};

/* Finds tracefs. Where it is not mounted, root gets a detached mount, which leaves no trace. */
int tracefs_open(struct tracefs *fs, const char *sysfs, struct error *err);
void tracefs_close(struct tracefs *fs);

/* Appends each tracepoint that matches the two shell patterns. No match is an error. */
int tracefs_add_events(const struct tracefs *fs, const char *system, const char *name,
		       struct event_list *list, struct error *err);
