/*
 * The threads that unwind stack dumps while recording. They read files, so they are never
 * real-time. Under BPF capture they also cache the rules that they use for the program.
 */
#pragma once

#include "base/intern.h"
#include "base/message.h"
#include "record/capture/stacks/programs.h"
#include "record/capture/stacks/queue.h"
#include "record/capture/stacks/rule_cache.h"

struct unwinders {
	struct programs programs;

	/* Set these two before unwinders_start(). */
	struct bpf_rule_set *cache; /* NULL without BPF */
	bool is_eager;		    /* take the best priority below real-time that is allowed */

	struct intern_pool pool;
	struct symbolizer *symbolizer;
	struct unwinder *threads; /* NULL if no stacks are unwound */
	size_t count, started, queues;
	atomic_bool stop;
};

void unwinders_init(struct unwinders *u, size_t threads, const struct record_clock *clock,
		    const struct sample_layout *sideband);

/* Sets up @queue with @bytes of room, and gives it to a thread. */
void unwinders_serve(struct unwinders *u, struct stack_queue *queue, size_t bytes);

/* Call it once the mappings of running processes have been noted. Samples wait until then. */
int unwinders_start(struct unwinders *u, struct error *err);

/* Ends the threads. No reader may be running any more. */
void unwinders_stop(struct unwinders *u);
void unwinders_close(struct unwinders *u);
