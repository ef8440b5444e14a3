/* Where the main thread waits: for signals, readers, clients, commands and the output. */
#pragma once

#include "record/session/session.h"

#define TICK_MS 250

/* Call before any thread starts. */
int take_over_signals(struct session *s, struct error *err);

/* Whether the command has had @times its second to act on a signal. */
bool grace_is_over(const struct session *s, int times);

/* Sleeps until there is news. Returns whether the user has insisted on stopping. */
bool main_loop_wait(struct session *s, int timeout_ms);

/* Sleeps briefly. Returns false once the user has given up on an output that does not move. */
bool wait_for_output(struct session *s);

/* Has every reader act on s->orders, and waits for that, unless the user gives up. */
void send_request(struct session *s);
