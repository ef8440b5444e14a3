/* The rules of findings. docs/causes.md describes each. */
#pragma once

#include "base/buffer.h"
#include "report/findings/evidence.h"

/* What a rule says about one program. The summary continues a sentence that begins with its name.
 */
struct verdict {
	struct cost cost;
	struct buffer summary, remedy;
	bool costs_memory; /* so much that it matters however little time it took */
};

/* A rule has one of the two functions, which leaves the verdict empty if it has nothing to say. */
struct rule {
	const char *id;
	uint64_t least_faults; /* a few faults are slow by chance, as when a thread is preempted */
	void (*of_program)(struct verdict *v, const struct program_evidence *p);
	void (*of_memory)(struct verdict *v, const struct program_evidence *p,
			  const struct memory_evidence *m);
};

/* The last rule has no id. */
extern const struct rule rules[];
