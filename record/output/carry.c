#include "record/output/carry.h"

#define MAX_HITS 200000

struct carrier {
	struct session *s;
	struct part *next;
};

static void add(const struct carrier *c, enum chunk_kind kind, const struct sideband *record,
		uint64_t time)
{
	struct meta_writer *j = &c->next->meta_writer;

	if (j->snapshot_kind != kind && part_flush_snapshot(c->s, c->next))
		j->snapshot_kind = kind;
	if (!c->s->abandoned && meta_writer_add_snapshot(j, record, time))
		part_flush_snapshot(c->s, c->next);
}

static void take_state(void *carrier, const struct sideband *record)
{
	const struct carrier *c = carrier;

	add(c, CHUNK_SNAPSHOT, record, c->next->meta.start.time);
}

static void take_change(void *carrier, const struct sideband *record, uint64_t time)
{
	add(carrier, CHUNK_SIDEBAND, record, time);
}

static void take_client(void *carrier, const struct client_record *record)
{
	const struct carrier *c = carrier;

	for (size_t i = 0; i < record->frame_count; i++)
		hit_set_add(&c->next->carried_hits, record->pid, record->frames[i] - 1);
	if (!c->s->abandoned && meta_writer_add_client(&c->next->meta_writer, record))
		part_flush_snapshot(c->s, c->next);
}

int carry_over(struct session *s, const struct part *old, struct part *next, struct error *err)
{
	struct carrier c = { s, next };
	uint64_t before = sink_bytes(s->own_sink);
	int rc;

	next->meta_writer.snapshot_flags = CHUNK_CARRIED;
	next->carried_hits.limit = session_stores_names(s) ? MAX_HITS : 0;
	rc = s->options->rotation.carry(
		old->destination.fd, next->meta.start.time,
		&(struct carry_taker){ &c, take_state, take_change, take_client }, err);
	part_flush_snapshot(s, next);
	next->carried_bytes = sink_bytes(s->own_sink) - before;
	return rc;
}
