/* What `umrec record` says at the end: two lines, or else each problem with its remedy. */
#pragma once

#include "record/session/session.h"

/* Both are for a session whose run succeeded. */
void summary_print(const struct session *s);
bool summary_has_loss(const struct session *s);
