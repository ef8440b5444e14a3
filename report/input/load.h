/* The one pass over a file that opens it. */
#pragma once

#include "report/input/recording.h"

/* Fills in @r, which has only its name and descriptor, from the chunks' headers and objects. */
int recording_scan(struct recording *r, struct error *err);
