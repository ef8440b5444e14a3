/* Tracepoints, as tracefs lists them. */
#pragma once

#include "base/message.h"
#include "events/event.h"

struct tracefs {
	char *root;
	int mount_fd; /* keeps umrec's private mount alive; -1 if there is none */
};

/* Finds tracefs. If it is not mounted, root gets a private mount that no other process sees. */
int tracefs_open(struct tracefs *fs, const char *sysfs, struct error *err);
void tracefs_close(struct tracefs *fs);

/* Appends each tracepoint that matches the two shell patterns. No match is an error. */
int tracefs_add_events(const struct tracefs *fs, const char *system, const char *name,
		       struct event_list *list, struct error *err);
