/*
 * A fault cannot be given out until it has ended, so the records after it wait in a queue. If the
 * queue grows too long, a second cursor runs ahead, holding no records, and finds out how the slow
 * faults end. A live recording has nothing to run ahead in. There a slow fault is given out without
 * its latency, and its completion follows as an item that has it.
 */
#include "read/ordered.h"

#include "read/file/merge.h"
#include "read/passes/causes/work.h"
#include "read/passes/populated.h"
#include "read/sample/pairing.h"

#define MAX_QUEUED_BYTES (64 * MIB)
#define MAX_LIVE_WAIT_NS (2 * NS_PER_S)

struct held {
	struct item item; /* first, because the pairing returns pointers to it */
	struct held *next;
	uint64_t position;
	bool is_open;	/* the pairing has it */
	bool is_queued; /* or is the item that was given out last */
	record_word record[];
};

struct cursor {
	struct merge *merge;
	struct pairing pairing;
	struct populated_pass *populated; /* NULL unless populated bytes were recorded */
	struct work_pass *work;		  /* NULL unless its tracepoints were recorded too */
	uint64_t position;		  /* the memory that all records so far would take */
};

struct ending {
	struct completion completion;
	struct populated populated;
	struct fault_work work;
};

struct ordered {
	const struct analysis *a;
	unsigned int kinds;
	bool gives_sizes;
	struct cursor main, ahead;
	struct map endings; /* of the slow faults that only the second cursor has passed */
	struct held *first, *last, *given;
};

static void cursor_open(struct cursor *c, const struct ordered *o, uint64_t from)
{
	struct recording *r = o->a->r;

	c->pairing.r = r;
	c->populated = r->meta.populated ? populated_new(r, o->a->model) : NULL;
	c->work = work_new(r);
	/* A resident size means something only against the one before it. */
	c->merge = merge_open(r, o->kinds, c->populated ? 0 : from, UINT64_MAX);
}

static void release(struct held *h)
{
	if (h && !h->is_open && !h->is_queued)
		free(h);
}

static void close_fault(struct cursor *c, struct item *fault)
{
	((struct held *)fault)->is_open = false;
	if (c->populated)
		populated_settle(c->populated, fault);
	if (c->work)
		work_settle(c->work, fault);
}

static void give_up_fault(void *cursor, struct item *fault)
{
	close_fault(cursor, fault);
	release((struct held *)fault);
}

static void cursor_close(struct cursor *c)
{
	pairing_finish(&c->pairing, give_up_fault, c);
	populated_free(c->populated);
	work_free(c->work);
	if (c->merge)
		merge_close(c->merge);
}

static struct held *held_new(struct cursor *c, size_t record_bytes)
{
	struct held *h = xrealloc(NULL, 1, sizeof(*h) + record_bytes);

	h->next = NULL;
	h->position = c->position += sizeof(*h) + record_bytes;
	h->is_open = h->is_queued = false;
	return h;
}

static struct held *hold_client(struct cursor *c, const struct model *model,
				const struct client_record *record)
{
	size_t frame_bytes = record->frame_count * sizeof(*record->frames);
	struct held *h = held_new(c, sizeof(*record) + frame_bytes + record->text_bytes);
	struct client_record *copy = memcpy(h->record, record, sizeof(*record));
	uint32_t owner = record->type == CLIENT_MARKER && record->pid == record->tid
				 ? model_process_of(model, record->tid, record->time)
				 : 0;

	if (frame_bytes)
		copy->frames = memcpy(copy + 1, record->frames, frame_bytes);
	copy->text = memcpy((char *)(copy + 1) + frame_bytes, record->text, record->text_bytes);
	/* trace_marker tells only the thread, which may have ended before the recorder asked. */
	copy->pid = owner ? owner : copy->pid;
	h->item = item_of_client(copy);
	return h;
}

/* Returns the next item or NULL, and sets @ended to the fault that it ends or NULL. */
static struct held *cursor_next(struct cursor *c, const struct analysis *a, struct held **ended)
{
	*ended = NULL;
	for (struct merged m; merge_next(c->merge, &m);) {
		struct held *h;

		if (m.client)
			return hold_client(c, a->model, m.client);
		h = held_new(c, m.decoded.record->size);
		m.decoded.record = memcpy(h->record, m.decoded.record, m.decoded.record->size);
		if (!item_init(&h->item, a->r, m.chunk, &m.decoded)) {
			free(h);
			continue;
		}
		h->is_open = h->item.awaits_completion;
		*ended = (struct held *)pairing_take(&c->pairing, &h->item);
		if (*ended)
			close_fault(c, &(*ended)->item);
		if (work_owns(c->work, &h->item))
			work_take(c->work, &h->item, map_get_ptr(&c->pairing.open, h->item.tid));
		else if (c->populated)
			populated_take(c->populated, &h->item);
		return h;
	}
	return NULL;
}

static uint64_t key_of(const struct item *fault)
{
	return fault->time * 0x9e3779b97f4a7c15ULL + fault->tid;
}

/* Gives @fault the ending that it will have. The second cursor only ever moves forward. */
static void look_ahead(struct ordered *o, struct item *fault)
{
	uint64_t damaged_chunks = o->a->r->damaged_chunks;
	struct ending *e;
	struct held *h, *ended;

	if (!o->ahead.merge)
		cursor_open(&o->ahead, o, fault->time);
	while (!(e = map_remove(&o->endings, key_of(fault))) &&
	       (h = cursor_next(&o->ahead, o->a, &ended))) {
		/* Half, because the two cursors may order records of the same time differently. */
		if (ended && h->position - ended->position >= MAX_QUEUED_BYTES / 2)
			*(struct ending *)map_find_or_add(&o->endings, key_of(&ended->item),
							  sizeof(*e)) =
				(struct ending){ ended->item.completion, ended->item.populated,
						 ended->item.work };
		release(ended);
		release(h);
	}
	if (e) {
		fault->completion = e->completion;
		fault->populated = e->populated;
		fault->work = e->work;
	}
	free(e);
	o->a->r->damaged_chunks = damaged_chunks; /* the main cursor will count them */
}

/* Returns false if no record is left before the horizon. */
static bool read_one(struct ordered *o)
{
	struct held *ended, *h = cursor_next(&o->main, o->a, &ended);
	bool completes = ended && ended->item.completion.known && h->item.type == ITEM_COMPLETION;

	if (!h)
		return false;
	if (completes && !ended->is_queued && !o->ahead.merge)
		h->item.completion = ended->item.completion;
	h->is_queued = h->item.type == ITEM_RESIDENT ? o->gives_sizes && h->item.populated.source
						     : !completes || h->item.completion.known;
	if (h->is_queued) {
		*(o->first ? &o->last->next : &o->first) = h;
		o->last = h;
	}
	release(ended);
	release(h);
	return true;
}

bool ordered_peek(struct ordered *o, uint64_t *time)
{
	const struct recording *r = o->a->r;
	bool has_more = true;

	if (o->given)
		o->given->is_queued = false;
	release(o->given);
	o->given = NULL;
	while (has_more &&
	       (!o->first ||
		(o->first->is_open && o->main.position - o->first->position < MAX_QUEUED_BYTES)))
		has_more = read_one(o);
	if (!has_more && !r->live)
		pairing_finish(&o->main.pairing, give_up_fault, &o->main);
	*time = o->first ? o->first->item.time : r->horizon;
	return o->first &&
	       (!o->first->is_open || has_more || *time + MAX_LIVE_WAIT_NS < r->horizon);
}

struct item *ordered_take(struct ordered *o)
{
	o->given = o->first;
	o->first = o->given->next;
	/* Once a recording has been followed, the start of its file is gone. */
	if (o->given->is_open && !o->a->r->live && !o->a->r->rounds)
		look_ahead(o, &o->given->item);
	return &o->given->item;
}

struct ordered *ordered_open(const struct analysis *a, unsigned int kinds, uint64_t from)
{
	struct ordered *o = xcalloc(1, sizeof(*o));

	*o = (struct ordered){ a, kinds };
	cursor_open(&o->main, o, from);
	return o;
}

void ordered_give_sizes(struct ordered *o)
{
	o->gives_sizes = true;
}

void ordered_end_at(struct ordered *o, uint64_t to, unsigned int kinds)
{
	merge_end_at(o->main.merge, to, kinds);
}

void ordered_forget(struct ordered *o)
{
	if (o->main.populated)
		populated_forget(o->main.populated);
}

void ordered_close(struct ordered *o)
{
	cursor_close(&o->main);
	cursor_close(&o->ahead);
	for (struct held *h = o->first, *next; h; h = next) {
		next = h->next;
		free(h);
	}
	free(o->given);
	map_free_values(&o->endings);
	free(o);
}
