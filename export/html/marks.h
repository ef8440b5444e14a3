/*
 * Markers, GPU work and forks, in tracks. The longest slices and the rarest instants are kept one
 * by one. The others are counted by track and column.
 */
#pragma once

#include "export/html/axis.h"
#include "export/html/page.h"

/* The page shows the scopes in this order. */
enum mark_scope {
	MARKS_RECORDING,
	MARKS_PROCESS,
	MARKS_GPU,
	MARKS_TRACK,
	MARKS_THREAD,
	MARKS_FORKS,
	MARKS_OTHER, /* all the tracks that there is no room for */
};

/* marks_add() copies a mark's strings. */
struct mark {
	enum mark_scope scope;
	uint32_t id; /* tells apart tracks with one scope and title: a pid or a tid */
	const char *title, *name;
	uint64_t start, end;
	bool is_instant, unfinished;
	const struct client_record *record; /* for its category, arguments or size; or NULL */
	const char *details;		    /* in place of those */
};

struct marks;

/* Borrows @axis. */
struct marks *marks_new(const struct axis *axis);
void marks_free(struct marks *m);
void marks_add(struct marks *m, const struct mark *mark);

/* Writes the tracks. Nothing may be added afterwards. */
void marks_put(struct marks *m, struct page *p);
