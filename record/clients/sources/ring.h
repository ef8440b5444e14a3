/* The source that drains the ring of one helper library in one process. */
#pragma once

#include "record/clients/sockets.h"
#include "record/clients/sources/source.h"

/* Adds a source for the ring that @hello brought. If that fails, its account tells why. */
void ring_source_add(struct sources *sources, struct accounts *accounts,
		     const struct message *hello);
