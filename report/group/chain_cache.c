#include "report/group/chain_cache.h"

#include <xxhash.h>

#define SLOTS 16384

struct cached_chain *chain_cache_find(struct chain_cache *c, const struct resolver *r,
				      const struct item *sample, unsigned int purpose)
{
	const struct space *space = identity_space(&r->who);
	const struct sample *s = &sample->sample;
	const uint64_t context[] = { (uintptr_t)space, space ? space->generation : 0, s->ip,
				     sample->record->misc, purpose };
	struct cached_chain *slot;
	uint64_t id;

	if (!s->chain_len || (r->analysis->r->layouts[sample->event].type &
			      (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK)))
		return NULL;
	if (!c->slots)
		c->slots = xcalloc(SLOTS, sizeof(*c->slots));
	id = XXH3_64bits(s->chain, s->chain_len * sizeof(*s->chain)) ^
	     XXH3_64bits(context, sizeof(context));
	slot = &c->slots[id % SLOTS];
	if (slot->id != id || r->time < slot->from || r->time >= slot->until)
		*slot = (struct cached_chain){ id, .until = UINT64_MAX };
	return slot;
}

/* A JIT puts new code at old addresses without a new mapping, so its frames are never kept. */
static void narrow(struct cached_chain *slot, const struct resolver *r, const struct location *l,
		   struct space_cache *found)
{
	const struct mapping *m;

	if (l->kernel)
		return;
	m = space_find(identity_space(&r->who), l->ip - l->is_return, r->time, found);
	slot->from = MAX(slot->from, found->from);
	slot->until = m && mapping_holds_jit(m->file->kind, &m->file->build_id)
			      ? 0
			      : MIN(slot->until, found->until);
}

void chain_cache_keep(struct cached_chain *slot, const struct resolver *r,
		      const struct location *own, uint64_t value)
{
	struct space_cache found = { 0 };

	slot->value = value;
	narrow(slot, r, own, &found);
	array_for_each (l, &r->stack)
		narrow(slot, r, l, &found);
}
