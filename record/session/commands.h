/* When sampling is on, and when it ends: -D, --duration, --max-size and the commands of --control.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "events/event.h"

struct session;

/* Times on CLOCK_MONOTONIC; UINT64_MAX for never. */
struct commands {
	uint64_t enable_at, stop_at;
	bool owes_answer; /* to a snapshot; later commands wait for it */
};

/* Every event but the side-band, or none if the start is delayed. */
struct event_set commands_first_events(const struct session *s);

/* Starts the clocks, once the recording runs. */
void commands_begin(struct session *s);

/* Does whatever is due. Returns how many milliseconds it can wait, @most at most. */
int commands_serve(struct session *s, int most);
