#include "export/perfetto/tracks.h"

struct thread {
	uint64_t uuid;
	const char *name;
	uint64_t named_at;
};

struct lane {
	uint64_t uuid, end;
};

struct row {
	uint64_t parent;
	const char *name;
	ARRAY(struct lane) lanes; /* a heap: the first is the one that has been free longest */
	ARRAY(uint64_t) numbered;
	uint64_t counter;
};

struct descriptor {
	size_t packet, track;
};

static struct descriptor begin_descriptor(struct trace *t, uint64_t uuid, uint64_t time)
{
	struct descriptor d = { trace_begin_packet(t, DESCRIPTOR_SEQUENCE, time) };

	d.track = proto_begin(&t->out, PACKET_TRACK_DESCRIPTOR);
	proto_number(&t->out, DESCRIPTOR_UUID, uuid);
	return d;
}

static void end_descriptor(struct trace *t, struct descriptor d)
{
	proto_end(&t->out, d.track);
	trace_end_packet(t, d.packet);
}

/* Perfetto keeps a process's first name, and the one that tells most is that of its last exec. */
static const char *process_name(const struct trace *t)
{
	const struct program *p = t->resolver.who.program;
	struct identity next;

	while (p && !t->filter->comms.len && p->until <= t->window.last) {
		model_search(t->resolver.analysis->model, p->pid, p->pid, p->until, &next);
		if (!next.program || next.program->born != p->born || next.program->from <= p->from)
			break;
		p = next.program;
	}
	if (p && p->name && !t->filter->comms.len)
		return p->name;
	model_search(t->resolver.analysis->model, t->resolver.who.pid, t->resolver.who.pid,
		     t->resolver.time, &next);
	return next.comm;
}

/*
 * Perfetto takes a second descriptor of one id for a new owner of that id, from the descriptor's
 * time on. So descriptors are dated at the birth.
 */
uint64_t tracks_process(struct tracks *t)
{
	const struct identity *who = &t->trace->resolver.who;
	uint64_t key = process_birth(who) * 0x9e3779b97f4a7c15ULL + who->pid;
	uint64_t uuid = map_get(&t->processes, key);
	struct buffer *out = &t->trace->out;
	struct descriptor d;
	size_t process;

	if (uuid)
		return uuid;
	uuid = ++t->last_uuid;
	map_put(&t->processes, key, uuid);
	d = begin_descriptor(t->trace, uuid, process_birth(who));
	process = proto_begin(out, DESCRIPTOR_PROCESS);
	proto_number(out, PROCESS_PID, (int32_t)who->pid);
	proto_text(out, PROCESS_NAME, process_name(t->trace));
	proto_end(out, process);
	end_descriptor(t->trace, d);
	return uuid;
}

static void describe_thread(struct trace *t, const struct thread *thread, uint64_t time)
{
	struct descriptor d = begin_descriptor(t, thread->uuid, time);
	size_t fields = proto_begin(&t->out, DESCRIPTOR_THREAD);

	proto_number(&t->out, THREAD_PID, (int32_t)t->resolver.who.pid);
	proto_number(&t->out, THREAD_TID, (int32_t)t->resolver.who.tid);
	proto_text(&t->out, THREAD_NAME, thread->name);
	proto_end(&t->out, fields);
	end_descriptor(t, d);
}

uint64_t tracks_thread(struct tracks *t)
{
	const struct identity *who = &t->trace->resolver.who;
	uint64_t key = tracks_process(t) << 32 | who->tid, time = t->trace->resolver.time;
	uint64_t birth = map_get(&t->births, who->tid);
	struct thread *thread = map_get_ptr(&t->threads, key);

	if (!thread || (birth && birth <= time)) {
		thread = map_find_or_add(&t->threads, key, sizeof(*thread));
		*thread = (struct thread){ ++t->last_uuid, who->comm, time };
		birth = birth <= time ? birth : 0;
		describe_thread(t->trace, thread, MAX(birth, process_birth(who)));
		if (birth)
			map_remove(&t->births, who->tid);
	} else if (thread->name != who->comm && time >= thread->named_at) {
		thread->name = who->comm;
		thread->named_at = time;
		describe_thread(t->trace, thread, time);
	}
	return thread->uuid;
}

void tracks_take_sideband(struct tracks *t, const struct sideband *s, uint64_t time)
{
	if (s->type == PERF_RECORD_FORK && s->pid != s->tid && time)
		map_put(&t->births, s->tid, time);
}

struct row *tracks_row(struct tracks *t, uint64_t parent, const char *name)
{
	const char *key;
	struct row *row;

	t->key.len = 0;
	buffer_append(&t->key, &parent, sizeof(parent));
	buffer_append(&t->key, name, strlen(name));
	key = intern(&t->row_keys, t->key.data, t->key.len);
	row = map_find_or_add(&t->rows, (uintptr_t)key, sizeof(*row));
	row->parent = parent;
	row->name = key + sizeof(parent);
	return row;
}

/* Dated last, as a track that is looked at before its parent's birth would get the wrong owner. */
static struct descriptor begin_track(struct tracks *t, const struct row *row)
{
	struct descriptor d = begin_descriptor(t->trace, ++t->last_uuid, t->trace->window.last);

	proto_text(&t->trace->out, DESCRIPTOR_NAME, row->name);
	if (row->parent != NO_PARENT)
		proto_number(&t->trace->out, DESCRIPTOR_PARENT, row->parent);
	return d;
}

static uint64_t add_track(struct tracks *t, const struct row *row)
{
	end_descriptor(t->trace, begin_track(t, row));
	return t->last_uuid;
}

static uint64_t claim_lane(struct tracks *t, struct row *row, uint64_t start, uint64_t end)
{
	struct lane *heap = row->lanes.items, lane = { .end = end };
	size_t at = 0;

	if (row->lanes.len && heap[0].end <= start) {
		lane.uuid = heap[0].uuid;
		for (size_t child; (child = 2 * at + 1) < row->lanes.len; at = child) {
			child +=
				child + 1 < row->lanes.len && heap[child + 1].end < heap[child].end;
			if (heap[child].end >= end)
				break;
			heap[at] = heap[child];
		}
	} else {
		lane.uuid = add_track(t, row);
		at = row->lanes.len;
		*array_push(&row->lanes) = lane;
		for (heap = row->lanes.items; at && heap[(at - 1) / 2].end > end; at = (at - 1) / 2)
			heap[at] = heap[(at - 1) / 2];
	}
	heap[at] = lane;
	return lane.uuid;
}

void tracks_put_slice(struct tracks *t, struct row *row, uint64_t start, uint64_t end)
{
	const struct range *times = &t->trace->filter->times;
	uint64_t track;

	draft_flag(t->draft, "cut", start < times->first || end > times->last);
	start = MAX(start, times->first);
	end = MAX(start, MIN(end, times->last));
	track = claim_lane(t, row, start, end);
	draft_put(t->draft, TRACK_BEGIN, track, start);
	draft_put(t->draft, TRACK_END, track, end);
}

void tracks_put_instant(struct tracks *t, struct row *row, uint64_t time)
{
	draft_put(t->draft, TRACK_INSTANT, claim_lane(t, row, time, time), time);
}

uint64_t tracks_lane(struct tracks *t, struct row *row, uint32_t lane)
{
	while (row->numbered.len <= lane)
		*array_push(&row->numbered) = 0;
	if (!row->numbered.items[lane])
		row->numbered.items[lane] = add_track(t, row);
	return row->numbered.items[lane];
}

uint64_t tracks_counter(struct tracks *t, struct row *row, enum counter_unit unit)
{
	if (!row->counter) {
		struct descriptor d = begin_track(t, row);
		size_t counter = proto_begin(&t->trace->out, DESCRIPTOR_COUNTER);

		if (unit != UNIT_NONE)
			proto_number(&t->trace->out, COUNTER_UNIT, unit);
		proto_end(&t->trace->out, counter);
		end_descriptor(t->trace, d);
		row->counter = t->last_uuid;
	}
	return row->counter;
}

void tracks_free(struct tracks *t)
{
	map_for_each (slot, &t->rows) {
		struct row *row = slot->ptr;

		array_free(&row->lanes);
		array_free(&row->numbered);
	}
	map_free_values(&t->rows);
	map_free_values(&t->threads);
	map_free(&t->processes);
	map_free(&t->births);
	intern_free(&t->row_keys);
	buffer_free(&t->key);
}
