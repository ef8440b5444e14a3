#include "export/sqlite/markers.h"

void marker_tables_init(struct marker_tables *t, struct catalog *catalog)
{
	*t = (struct marker_tables){
		.catalog = catalog,
		.marker = database_insert(catalog->db, "markers"),
		.argument = database_insert(catalog->db, "marker_args"),
	};
}

static void add_arguments(struct marker_tables *t, int64_t id, const struct client_record *r)
{
	struct marker_arg args[MARKER_MAX_ARGS];
	size_t count = marker_args(r, args);

	for (const struct marker_arg *arg = args; arg < args + count; arg++) {
		set_count(t->argument, "marker_id", id);
		set_text(t->argument, "name", arg->name);
		if (arg->type == ARG_STRING)
			set_text(t->argument, "value", arg->string);
		else if (arg->type == ARG_DOUBLE)
			set_real(t->argument, "value", arg->real);
		else
			set_bits(t->argument, "value", arg->integer);
		insert_row(t->argument);
	}
}

/* Completes the row. */
static int64_t add_marker(struct marker_tables *t, const struct client_record *r)
{
	struct insert *row = t->marker;
	int64_t id;

	set_count(row, "thread_id", catalog_thread(t->catalog));
	set_text(row, "scope", marker_scope_name(r->marker.scope));
	set_text(row, "name", client_string(r, 0));
	if (*client_string(r, 1))
		set_text(row, "category", client_string(r, 1));
	if (r->marker.scope == SCOPE_TRACK)
		set_text(row, "track", client_string(r, 2));
	if (r->marker.flow) {
		set_bits(row, "flow", r->marker.flow);
		set_count(row, "ends_flow", !!r->marker.ends_flow);
	}
	id = insert_row(row);
	add_arguments(t, id, r);
	return id;
}

void marker_tables_add_slice(void *context, const struct slice *s)
{
	struct marker_tables *t = context;
	struct insert *row = t->marker;

	t->ended = 0;
	if (s->rejected)
		return;
	set_text(row, "kind", s->is_phase ? "phase" : "slice");
	set_time(row, "start", t->catalog, s->start);
	set_time(row, "end", t->catalog, s->end);
	set_count(row, "depth", s->begin->marker.scope == SCOPE_THREAD ? s->lane : UNKNOWN);
	set_count(row, "unfinished", s->unfinished);
	t->ended = add_marker(t, s->begin);
}

static void add_whole(struct marker_tables *t, const struct client_record *r)
{
	struct insert *row = t->marker;

	set_text(row, "kind", marker_kind_name(r->marker.kind));
	set_time(row, "start", t->catalog, r->time);
	if (r->marker.kind == MARKER_SLICE) {
		set_time(row, "end", t->catalog, r->time + r->marker.number);
		set_count(row, "unfinished", false);
	}
	if (r->marker.kind == MARKER_COUNTER)
		set_real(row, "value", double_of_bits(r->marker.number));
	add_marker(t, r);
}

void marker_tables_take(struct marker_tables *t, const struct item *item)
{
	const struct client_record *r = item->client;
	int64_t ended = t->ended;

	t->ended = 0;
	if (!r || r->type != CLIENT_MARKER)
		return;
	if (r->marker.kind == MARKER_END && ended)
		add_arguments(t, ended, r);
	if (r->marker.kind >= MARKER_INSTANT && r->marker.kind <= MARKER_SLICE && !item->rejected)
		add_whole(t, r);
}
