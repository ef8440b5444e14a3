/* A destination is the file or stream that a recording goes to. Opening one harms nothing. */
#pragma once

#include "base/message.h"

struct destination {
	int fd;
	bool seekable;
	char *path;
	char *temp_path; /* the file's name until it is published; NULL after, and for streams */
};

/*
 * "-" is standard output. Pipes and devices are written as streams. A file is locked with flock()
 * while it is open, which tells its readers that more is to come.
 */
int destination_open(struct destination *d, const char *path, struct error *err);

/* Opens a file in memory, which has no name. */
int destination_open_memory(struct destination *d, struct error *err);

/* Gives the file its name. An earlier file of that name becomes NAME.old. */
int destination_publish(struct destination *d, struct error *err);

/* Gives the file the name @path instead, whether or not it was published. It stays open. */
int destination_rename(struct destination *d, const char *path, struct error *err);

/* Removes a file that was never published. Returns 0 or the negative errno of close(). */
int destination_close(struct destination *d);

/* Explains a failed write. Always returns -1. */
int destination_explain(const struct destination *d, int code, struct error *err);
