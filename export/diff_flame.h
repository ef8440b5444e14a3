/* Writes the stacks of a diff as a differential flame graph. */
#pragma once

#include "report/diff.h"

/* Appends the whole file to @out. It may reorder the stacks of @d. */
typedef void diff_flame_fn(struct buffer *out, struct diff *d);

/*
 * Draws the graph, with its root at the top. Each stack is as wide as on its larger side, so one
 * that has vanished still shows. A frame is red if it grew, and blue if it shrank.
 */
diff_flame_fn diff_flame_svg;
diff_flame_fn diff_flame_html;

/* Each line reads "root;...;leaf before after", which is what flamegraph.pl takes for a diff. */
diff_flame_fn diff_flame_folded;
