/* A session is one recording, from the fork of the command to the last chunk. */
#pragma once

#include "record/session/summary.h"

struct session;

/* The session borrows @options until it is closed. */
struct session *session_new(const struct record_options *options);

/*
 * Records until the target ends, a limit is reached or a signal asks. It takes over the signals and
 * resource limits of this process. Returns NULL after a failure; otherwise the session's summary.
 */
const struct summary *session_record(struct session *s, struct error *err);

/*
 * Frees the session and returns umrec's exit status, which is @status if that is not 0. After a
 * failure it first waits for a command that still runs, which is never killed for umrec's sake.
 */
int session_close(struct session *s, int status);
