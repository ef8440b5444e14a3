/* What the summary says of allocations, markers and the GPU. */
#pragma once

#include "record/session/session.h"

void clients_print_summary(const struct session *s);
bool clients_have_loss(const struct client_totals *totals);
