/* Starts a new part with what it needs from the one before. */
#pragma once

#include "record/session/session.h"

/* @old is finished. */
int carry_over(struct session *s, const struct part *old, struct part *next, struct error *err);
