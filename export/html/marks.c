#include "export/html/marks.h"

#include <inttypes.h>

#include "export/html/cells.h"

#define MAX_TRACKS 4096
#define MAX_CELLS 100000
#define SHOWN_TRACKS 40
#define SHOWN_CELL_BYTES 80000

/* For slices, and again for instants. */
#define MAX_KEPT 16384
#define SHOWN_BYTES 200000

/* Instants are counted by a hash of their track and name. A clash only makes one look commoner. */
#define NAME_COUNTERS 4096

#define OTHER_TRACK 0

struct mark_track {
	enum mark_scope scope;
	uint32_t id, number;
	char *title;
	uint64_t count, busy_ns;
};

struct kept {
	uint64_t rank; /* the highest stay */
	uint64_t serial, start, duration;
	uint32_t track;
	bool unfinished;
	char *name, *details; /* the second may be NULL */
};

struct shelf {
	ARRAY(struct kept) kept;
	uint64_t least_rank; /* that is still worth keeping */
};

struct marks {
	const struct axis *axis;
	ARRAY(struct mark_track) tracks;
	struct map index;
	struct shelf slices, instants;
	struct cells merged; /* a row is a track */
	uint64_t count, seen[NAME_COUNTERS];
};

struct marks *marks_new(const struct axis *axis)
{
	struct marks *m = xcalloc(1, sizeof(*m));

	m->axis = axis;
	array_push(&m->tracks)->scope = MARKS_OTHER;
	return m;
}

static void shelf_free(struct shelf *s)
{
	array_for_each (k, &s->kept) {
		free(k->name);
		free(k->details);
	}
	array_free(&s->kept);
}

void marks_free(struct marks *m)
{
	array_for_each (t, &m->tracks)
		free(t->title);
	array_free(&m->tracks);
	map_free(&m->index);
	shelf_free(&m->slices);
	shelf_free(&m->instants);
	cells_free(&m->merged);
	free(m);
}

static uint32_t track_of(struct marks *m, const struct mark *mark)
{
	uint64_t key = page_mix_text(page_mix(mark->scope, (uint64_t)mark->id << 8), mark->title);
	uint64_t known = map_get(&m->index, key);

	if (known || (m->tracks.len >= MAX_TRACKS && mark->scope != MARKS_RECORDING))
		return known;
	map_put(&m->index, key, m->tracks.len);
	*array_push(&m->tracks) = (struct mark_track){ .scope = mark->scope,
						       .id = mark->id,
						       .title = xstrdup(mark->title) };
	return m->tracks.len - 1;
}

static void describe_marker(struct buffer *text, const struct client_record *r)
{
	struct marker_arg args[MARKER_MAX_ARGS];
	size_t count = marker_args(r, args);

	buffer_printf(text, "%s", client_string(r, 1));
	for (const struct marker_arg *arg = args; arg < args + count; arg++) {
		buffer_printf(text, "%s%s=", text->len ? ", " : "", arg->name);
		if (arg->type == ARG_STRING)
			buffer_printf(text, "%s", arg->string);
		else if (arg->type == ARG_DOUBLE)
			buffer_printf(text, "%g", arg->real);
		else
			buffer_printf(text, "%" PRId64, arg->integer);
	}
}

static char *describe(const struct client_record *r)
{
	const uint64_t *grid = r->kernel.grid, *block = r->kernel.block;
	struct buffer text = { 0 };

	if (r->type == CLIENT_MARKER)
		describe_marker(&text, r);
	else if (r->type == CLIENT_COPY)
		buffer_printf(&text, "%s", format_memory(r->copy.bytes).text);
	else if (r->type == CLIENT_MEMSET)
		buffer_printf(&text, "%s", format_memory(r->fill.bytes).text);
	else
		buffer_printf(&text,
			      "grid %" PRIu64 "x%" PRIu64 "x%" PRIu64 ", block %" PRIu64 "x%" PRIu64
			      "x%" PRIu64,
			      grid[0], grid[1], grid[2], block[0], block[1], block[2]);
	if (text.len)
		return buffer_string(&text);
	buffer_free(&text);
	return NULL;
}

static void merge_mark(struct marks *m, uint32_t track, uint64_t start)
{
	cells_add(&m->merged, 0, track, axis_column(m->axis, start), 1);
	cells_limit(&m->merged, MAX_CELLS);
}

static int compare_kept(const void *left, const void *right)
{
	const struct kept *a = left, *b = right;

	return a->rank != b->rank ? COMPARE(b->rank, a->rank) : COMPARE(a->serial, b->serial);
}

static void make_room(struct marks *m, struct shelf *s)
{
	array_sort(&s->kept, compare_kept);
	s->least_rank = s->kept.items[MAX_KEPT / 2].rank + 1;
	while (s->kept.len > MAX_KEPT / 2) {
		struct kept *k = &s->kept.items[--s->kept.len];

		merge_mark(m, k->track, k->start);
		free(k->name);
		free(k->details);
	}
}

void marks_add(struct marks *m, const struct mark *mark)
{
	struct shelf *s = mark->is_instant ? &m->instants : &m->slices;
	uint32_t track = track_of(m, mark);
	uint64_t rank = axis_offset(m->axis, mark->end) - axis_offset(m->axis, mark->start);

	m->count++;
	m->tracks.items[track].count++;
	m->tracks.items[track].busy_ns += rank;
	if (mark->is_instant)
		rank = INT64_MAX - m->seen[page_mix_text(track, mark->name) % NAME_COUNTERS]++;
	if (rank < s->least_rank || track == OTHER_TRACK) {
		merge_mark(m, track, mark->start);
		return;
	}
	*array_push(&s->kept) = (struct kept){ .rank = rank,
					       .serial = m->count,
					       .start = mark->start,
					       .duration = mark->end - mark->start,
					       .track = track,
					       .unfinished = mark->unfinished,
					       .name = xstrdup(mark->name),
					       .details = mark->record ? describe(mark->record)
								       : xstrdup(mark->details) };
	if (s->kept.len >= MAX_KEPT)
		make_room(m, s);
}

static bool is_unique(const struct mark_track *t)
{
	return t->scope == MARKS_RECORDING || t->scope == MARKS_FORKS;
}

/* The tracks that there is only one of come first, and then the busiest. */
static int compare_tracks(const void *left, const void *right)
{
	const struct mark_track *a = *(struct mark_track *const *)left,
				*b = *(struct mark_track *const *)right;

	if (is_unique(a) != is_unique(b))
		return COMPARE(is_unique(b), is_unique(a));
	if (a->busy_ns != b->busy_ns)
		return COMPARE(b->busy_ns, a->busy_ns);
	return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a, b);
}

/* Numbers the tracks that are shown from 1, and leaves the others as OTHER_TRACK. */
static void put_tracks(struct marks *m, struct page *p)
{
	ARRAY(struct mark_track *) ranked = { 0 };

	for (size_t i = 1; i < m->tracks.len; i++)
		*array_push(&ranked) = &m->tracks.items[i];
	array_sort(&ranked, compare_tracks);
	json_begin_array(&p->json, "tracks");
	for (size_t i = 0; i < MIN(ranked.len, SHOWN_TRACKS); i++) {
		struct mark_track *t = ranked.items[i];

		t->number = i + 1;
		json_begin_object(&p->json, NULL);
		json_count(&p->json, "scope", t->scope);
		json_count(&p->json, "id", t->id);
		page_put_name(p, "title", t->title);
		json_end_object(&p->json);
	}
	json_end_array(&p->json);
	array_free(&ranked);
}

static void put_shelf(struct marks *m, struct page *p, const char *key, struct shelf *s)
{
	size_t names_before = p->name_bytes;
	struct buffer packed = { 0 };

	array_sort(&s->kept, compare_kept);
	array_for_each (k, &s->kept) {
		uint32_t number = m->tracks.items[k->track].number;

		if (number == OTHER_TRACK ||
		    packed.len / 3 * 4 + p->name_bytes - names_before >= SHOWN_BYTES) {
			merge_mark(m, k->track, k->start);
			continue;
		}
		page_pack(&packed, number * 2 + k->unfinished);
		page_pack(&packed, axis_offset(m->axis, k->start));
		page_pack(&packed, m->axis->start - MIN(k->start, m->axis->start));
		page_pack(&packed, k->duration);
		page_pack(&packed, page_name(p, k->name));
		page_pack(&packed, page_name(p, k->details));
	}
	page_put_bytes(p, key, &packed);
	buffer_free(&packed);
}

void marks_put(struct marks *m, struct page *p)
{
	uint32_t *numbers = xcalloc(m->tracks.len, sizeof(*numbers));

	json_begin_object(&p->json, "marks");
	json_count(&p->json, "count", m->count);
	put_tracks(m, p);
	put_shelf(m, p, "slices", &m->slices);
	put_shelf(m, p, "instants", &m->instants);
	for (size_t i = 0; i < m->tracks.len; i++)
		numbers[i] = m->tracks.items[i].number;
	cells_renumber(&m->merged, numbers);
	cells_put(&m->merged, p, "merged", SHOWN_CELL_BYTES);
	json_end_object(&p->json);
	free(numbers);
}
