/*
 * The tree of stacks: a root for each event, then the thread's name, then the frames. When it grows
 * too large its thinnest branches are cut, and their samples stay with the frame that they left.
 */
#pragma once

#include "export/html/page.h"
#include "read/sample/resolver.h"

struct flame;

struct flame *flame_new(size_t events);
void flame_free(struct flame *f);

/* Adds the sample's stack under the root of @event. Call resolver_enter() for the sample first. */
void flame_add(struct flame *f, struct resolver *r, unsigned int event, const struct item *sample,
	       uint64_t weight);

/* Writes the member "flame", cut to fit the page. Nothing may be added afterwards. */
void flame_put(struct flame *f, struct page *p);
