/* A scratch directory for running programs in, which must be removed even after Ctrl-C. */
#pragma once

#include <sys/types.h>

/*
 * Makes the directory @parent/@stem-XXXXXX, and returns its full path, which the caller frees; or
 * NULL, with errno set. From then on, a signal that would end the process is only noted.
 */
char *scratch_make(const char *parent, const char *stem);

/* Returns the signal that has asked the process to end, or 0. */
int scratch_interrupted(void);

/* Opens a new file @dir/@name for writing, in place of any other. Returns -1 with errno set. */
int scratch_create(const char *dir, const char *name, mode_t mode);

/* Returns the end of the file @dir/@name as one line, for a message. The caller frees it. */
char *scratch_last_words(const char *dir, const char *name);

/* Removes a file, or a directory with all that is in it. */
void scratch_remove(const char *path);
