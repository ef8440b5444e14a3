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

/* Returns a new descriptor through which the file can be read; or -1, with errno set. */
int destination_open_reader(const struct destination *d);

/* Fails if another recorder has the file @path open. */
int destination_check_unused(const char *path, struct error *err);

/* Returns whether the file still has its name, which another program may have taken from it. */
bool destination_is_in_place(const struct destination *d);

/*
 * Gives the finished file its final name, @path. A file that another program has moved stays where
 * it was put, and one that was removed is written again. Both are said in a warning.
 */
int destination_settle(struct destination *d, const char *path, struct error *err);

/* Removes a file that was never published. Returns 0 or the negative errno of close(). */
int destination_close(struct destination *d);

/* Explains a failed write. Always returns -1. */
int destination_explain(const struct destination *d, int code, struct error *err);
