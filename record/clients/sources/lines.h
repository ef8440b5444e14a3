/*
 * The source that reads the sockets. It takes lines of text and the records of processes that have
 * no ring, and it adds a source for each ring.
 */
#pragma once

#include "record/clients/sockets.h"
#include "record/clients/sources/source.h"

void lines_source_add(struct sources *sources, struct accounts *accounts, struct sockets *sockets);

/* Passes the marker in @line to the account of @s. @record has its process, thread and time. */
void lines_take(struct source *s, char *line, enum marker_scope scope, struct client_record record);
