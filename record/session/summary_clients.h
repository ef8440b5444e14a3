/* The closing lines that concern allocations, markers and the GPU. */
#pragma once

#include "record/clients/accounts.h"

void clients_print_summary(const struct client_totals *totals);
bool clients_have_loss(const struct client_totals *totals);
