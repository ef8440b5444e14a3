/* The self-test's archive for a bug report: a tar file, compressed as its name asks. */
#pragma once

#include <stddef.h>

#include "writer/destination.h"

struct archive_text {
	const char *name, *text;
};

/* Opens @d, before any check runs. It refuses a name that promises another format. */
int archive_open(struct destination *d, const char *path, struct error *err);

/* Writes @texts and the files of @dir to @d, and publishes it. The caller closes @d. */
int archive_save(struct destination *d, const struct archive_text *texts, size_t count,
		 const char *dir, struct error *err);
