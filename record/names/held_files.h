/*
 * Keeps mapped files within reach until their names are stored. A path is not enough: the file may
 * be in another mount namespace, or be deleted, or never have had a path.
 */
#pragma once

#include "format/symbols.h"

/* Set @spare_descriptors and zero the rest. Only one thread may use it. */
struct held_files {
	size_t spare_descriptors;
	bool lacked_descriptors; /* for a file that no path leads to */
	ARRAY(int) fds;
	ARRAY(char *) paths;
};

/* Where one process has a file mapped. */
struct file_user {
	uint32_t pid;
	uint64_t start, end;
};

/* Sets the reachable paths and the root of @code, as far as needed. They belong to @held. */
void held_files_add(struct held_files *held, const struct file_user *user, struct hit_code *code);
void held_files_free(struct held_files *held);
