/* What umrec.h loads under a recording: it turns a marker into a record. */
#include "client/core/link.h"
#include "client/core/unwind.h"
#include "client/include/umrec.h"

#define OBJECT_FRAMES 16

/* One for each string that a marker can have, so that cutting one never shifts the others. */
#define SPARE_TEXT_BYTES (3 + 2 * MARKER_MAX_ARGS)

const enum client_source link_source = SOURCE_MARKERS;

static THREAD_LOCAL uint64_t last_time;

/* The link connects now, because the program may forbid its system calls later. */
static __attribute__((constructor)) void prepare(void)
{
	unwind_prepare();
	link_is_up();
}

struct text {
	char *at;
	size_t room;
};

static inline void put_string(struct text *t, const char *string)
{
	size_t len = string ? strnlen(string, t->room) : 0;

	if (len)
		memcpy(t->at, string, len);
	t->at[len] = '\0';
	t->at += len + 1;
	t->room -= len;
}

static size_t put_args(const struct umrec_marker *m, struct marker_values *v, struct text *t)
{
	size_t count = 0;

	for (size_t i = 0; m->args && i < m->arg_count && count < MARKER_MAX_ARGS; i++) {
		const struct umrec_arg *arg = &m->args[i];

		if (arg->type < UMREC_ARG_INT || arg->type > UMREC_ARG_STRING)
			continue;
		put_string(t, arg->name);
		if (arg->type == UMREC_ARG_STRING)
			put_string(t, arg->string);
		v->arg_types |= (uint64_t)arg->type << 4 * count;
		v->args[count++] = arg->type == UMREC_ARG_DOUBLE ? bits_of_double(arg->real)
								 : (uint64_t)arg->integer;
	}
	return count;
}

/* Records are put in order by their times, so no two of a thread's may be equal. */
static inline uint64_t next_time(void)
{
	uint64_t now = link_now();

	last_time = last_time - now < 1000 ? last_time + 1 : now;
	return last_time;
}

static __attribute__((noinline)) void send_any(const struct umrec_marker *m)
{
	char strings[CLIENT_MAX_TEXT];
	struct text t = { strings, sizeof(strings) - SPARE_TEXT_BYTES };
	struct client_record r = {
		.type = CLIENT_MARKER,
		.tid = link_thread.tid,
		.time = m->time ? m->time + link_offset_from_raw() : next_time(),
		.text = strings,
		.marker = { .kind = m->kind,
			    .scope = m->track ? SCOPE_TRACK : SCOPE_THREAD,
			    .number = m->kind == UMREC_COUNTER ? bits_of_double(m->value)
							       : m->duration,
			    .flow = m->flow,
			    .ends_flow = m->ends_flow != 0 },
	};

	put_string(&t, m->name);
	put_string(&t, m->category);
	put_string(&t, m->track);
	r.value_count = VALUE_COUNT(r.marker) - MARKER_MAX_ARGS + put_args(m, &r.marker, &t);
	r.text_bytes = t.at - strings;
	link_send(&r);
}

/* The common case goes straight into the ring. */
static inline void send_plain(uint32_t kind, const char *name)
{
	size_t len = name ? strnlen(name, CLIENT_MAX_TEXT - 1) : 0;
	struct client_header header = { CLIENT_MARKER,	 1,	     0, len ? len / 8 + 1 : 0,
					link_thread.tid, next_time() };
	size_t words = CLIENT_HEADER_WORDS + 1 + header.text_words;
	uint64_t *room = link_reserve(words, header.time);

	if (!room)
		return;
	room[words - 1] = 0;
	memcpy(room, &header, sizeof(header));
	room[CLIENT_HEADER_WORDS] = kind;
	if (len)
		memcpy(room + CLIENT_HEADER_WORDS + 1, name, len);
	link_commit(words);
}

/* libumrec passes the object's address as the flow, and its size as the duration. */
static __attribute__((noinline)) void send_object(const struct umrec_marker *m)
{
	uint64_t frames[OBJECT_FRAMES];
	struct client_record r = {
		.type = m->kind == UMREC_NAME_ ? CLIENT_ALLOC : CLIENT_FREE,
		.value_count = VALUE_COUNT(struct alloc_values),
		.tid = link_thread.tid,
		.time = next_time(),
		.frames = frames,
		.alloc = { .call = CALL_NAMED, .address = m->flow, .size = m->duration },
	};

	if (r.type == CLIENT_ALLOC)
		r.frame_count = unwind(&CALLER(), frames, OBJECT_FRAMES);
	link_send_text(&r, m->name);
}

umrec_entry_fn_ umrec_marker_entry_1;

EXPORTED uint64_t umrec_marker_entry_1(const struct umrec_marker *m)
{
	if (!link_is_up())
		return 0;
	if (m->kind <= UMREC_INSTANT && !m->category && !m->arg_count && !m->track && !m->time &&
	    !m->flow && link_state.ring.shared)
		send_plain(m->kind, m->name);
	else if (m->kind <= UMREC_SLICE)
		send_any(m);
	else if (m->kind == UMREC_ASK_TIME_)
		return link_now() - link_offset_from_raw();
	else
		send_object(m);
	return 1;
}
