/* The source that drains one ring, which one helper library shares with its forked children. */
#pragma once

#include "record/clients/sockets.h"
#include "record/clients/sources/source.h"

/* Adds a source for the ring that @hello brought. If that fails, an account tells why. */
void ring_source_add(struct sources *sources, struct accounts *accounts,
		     const struct handover_address *recorder, const struct message *hello);
