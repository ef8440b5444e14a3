#include "format/client.h"

size_t client_wire_parse(const uint64_t *words, size_t len, struct client_record *r)
{
	struct client_header h;
	size_t whole;

	if (len < CLIENT_HEADER_WORDS)
		return 0;
	memcpy(&h, words, sizeof(h));
	whole = CLIENT_HEADER_WORDS + h.value_count + h.frame_count + h.text_words;
	if (!h.type || h.type >= CLIENT_TYPES || h.value_count > CLIENT_MAX_VALUES ||
	    h.frame_count > CLIENT_MAX_FRAMES || whole > len)
		return 0;
	r->type = h.type;
	r->value_count = h.value_count;
	r->frame_count = h.frame_count;
	r->tid = h.tid;
	r->time = h.time;
	/* One memset() of this size becomes a string instruction, which is slow to start. */
	memset(r->values, 0, sizeof(r->values) / 2);
	memset(r->values + CLIENT_MAX_VALUES / 2, 0, sizeof(r->values) / 2);
	for (size_t i = 0; i < h.value_count; i++)
		r->values[i] = words[CLIENT_HEADER_WORDS + i];
	r->frames = words + CLIENT_HEADER_WORDS + h.value_count;
	r->text = (const char *)(r->frames + h.frame_count);
	r->text_bytes = h.text_words * 8;
	if (r->text_bytes && r->text[r->text_bytes - 1])
		return 0;
	/* Absent strings read as empty ones, so all but one of the final zeros can go. */
	while (r->text_bytes > 1 && !r->text[r->text_bytes - 2])
		r->text_bytes--;
	return whole;
}

uint64_t client_duration(const struct client_record *r)
{
	switch (r->type) {
	case CLIENT_ALLOC:
	case CLIENT_FREE:
		return r->alloc.duration;
	case CLIENT_MARKER:
		return r->marker.kind == MARKER_SLICE ? r->marker.number : 0;
	case CLIENT_UM:
		return r->um.duration;
	case CLIENT_KERNEL:
	case CLIENT_COPY:
	case CLIENT_MEMSET:
		return r->work.duration;
	case CLIENT_CUDA_CALL:
		return r->call.duration;
	case CLIENT_SYNC:
		return r->sync.duration;
	case CLIENT_ADVICE:
		return r->advice.duration;
	default:
		return 0;
	}
}

size_t marker_args(const struct client_record *marker, struct marker_arg args[MARKER_MAX_ARGS])
{
	size_t count = 0, string = 3;

	for (; count < MARKER_MAX_ARGS; count++) {
		uint64_t type = marker->marker.arg_types >> 4 * count & 15;
		uint64_t bits = marker->marker.args[count];

		if (type < ARG_INT || type > ARG_STRING)
			break;
		args[count] = (struct marker_arg){ client_string(marker, string++), type,
						   (int64_t)bits, double_of_bits(bits) };
		if (type == ARG_STRING)
			args[count].string = client_string(marker, string++);
	}
	return count;
}

const char *alloc_call_name(const struct client_record *r)
{
	static const char *const names[CALL_COUNT][2] = {
		{ "unknown", "unknown" }, { "malloc", "free" },	  { "calloc", "free" },
		{ "realloc", "realloc" }, { "aligned", "free" },  { "new", "delete" },
		{ "mmap", "munmap" },	  { "mremap", "mremap" }, { "brk", "brk" },
		{ "stack", "stack" },	  { "named", "named" },	  { "managed", "managed" },
	};

	return names[r->alloc.call < CALL_COUNT ? r->alloc.call : 0][r->type == CLIENT_FREE];
}

const char *marker_kind_name(uint64_t kind)
{
	static const char *const names[] = { "unknown", "begin",   "end",
					     "instant", "counter", "slice" };

	return names[kind <= MARKER_SLICE ? kind : 0];
}

const char *marker_scope_name(uint64_t scope)
{
	static const char *const names[] = { "thread", "process", "recording", "track" };

	return names[scope < SCOPE_TRACK ? scope : SCOPE_TRACK];
}
