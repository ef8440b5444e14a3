#include "record/clients/sources/writers.h"

#include <errno.h>
#include <signal.h>

#include "base/units.h"

/* The pause grows with the number of writers, so that sweeps take under 0.1% of a CPU. */
#define SWEEP_NS (100 * NS_PER_MS)
#define SWEEP_NS_PER_WRITER (NS_PER_MS / 2)

struct writer *writers_get(struct writers *all, uint64_t key, enum client_source source,
			   struct thread_ids ids)
{
	struct writer *w = map_find_or_add(&all->by_key, key, sizeof(*w));

	if (!w->account)
		*w = (struct writer){ key, ids, accounts_add(all->accounts, source, ids.pid) };
	return w;
}

size_t writer_take(struct writers *all, struct writer *w, const uint64_t *words, size_t len)
{
	struct client_record r;
	size_t taken = client_wire_parse(words, len, &r);

	if (!taken) {
		account_note_invalid(w->account);
		return 0;
	}
	r.pid = w->ids.pid;
	r.tid = thread_ids_translate(&w->ids, r.tid);
	r.time += all->accounts->clock->offset;
	accounts_take(all->accounts, w->account, &r);
	return taken;
}

bool writers_sweep(struct writers *all)
{
	bool any = false;

	if (all->accounts->now < all->next_sweep)
		return false;
	all->next_sweep = all->accounts->now + SWEEP_NS + all->by_key.len * SWEEP_NS_PER_WRITER;
	map_for_each (slot, &all->by_key) {
		struct writer *w = slot->ptr;

		w->has_ended = w->ids.pid && kill((int)w->ids.pid, 0) && errno == ESRCH;
		any |= w->has_ended;
	}
	return any;
}

static void close_writer(void *writer)
{
	struct writer *w = writer;

	w->account->closed = true;
	map_free(&w->ids.known);
	free(w);
}

void writers_remove_ended(struct writers *all)
{
	struct map kept = { 0 };

	map_for_each (slot, &all->by_key) {
		if (((struct writer *)slot->ptr)->has_ended)
			close_writer(slot->ptr);
		else
			map_put_ptr(&kept, slot->key, slot->ptr);
	}
	map_free(&all->by_key);
	all->by_key = kept;
}

void writers_free(struct writers *all)
{
	map_free_with(&all->by_key, close_writer);
}
