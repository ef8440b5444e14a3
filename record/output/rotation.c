#include "record/output/rotation.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "record/output/carry.h"
#include "record/output/file_name.h"
#include "record/session/main_loop.h"

/* A flight recorder drops one part at a time, so it can be off by this share of what it keeps. */
#define FLIGHT_PARTS 4

static const struct rotation_options *options_of(const struct session *s)
{
	return &s->options->rotation;
}

int rotation_open(struct session *s, struct error *err)
{
	bool is_flight = options_of(s)->is_flight, is_file = false;

	if (is_flight) {
		struct destination trial;

		/* It is opened now only to see that it can be. */
		if (destination_open(&trial, s->path, err))
			return -1;
		is_file = trial.temp_path;
		destination_close(&trial);
	}
	s->part = part_open(is_flight ? NULL : s->path, err);
	if (!s->part)
		return -1;
	if (rotation_has_parts(options_of(s)) && !is_file && !s->part->destination.temp_path)
		return fail_usage(err,
				  "%s writes files, and '%s' is a stream. Name a file with -o.",
				  is_flight ? "--flight-recorder" : "--switch-output", s->path);
	return 0;
}

static struct length part_length(const struct session *s)
{
	const struct rotation_options *o = options_of(s);
	struct length length = o->each;

	if (o->is_flight)
		length = (struct length){ o->kept.ns / FLIGHT_PARTS, o->kept.bytes / FLIGHT_PARTS };
	/* Otherwise a part could be full before it had any record of its own. */
	if (length.bytes)
		length.bytes = MAX(length.bytes, 2 * s->part->carried_bytes);
	return length;
}

static void set_alarm(const struct session *s)
{
	uint64_t most = s->options->max_bytes, part = part_length(s).bytes;
	uint64_t left = most ? most - MIN(most, s->rotation.earlier_bytes) : UINT64_MAX;

	output_set_alarm(s->part->output, part ? MIN(part, left) : left,
			 s->capture.shared.notify_fd);
}

int rotation_begin(struct session *s, struct error *err)
{
	set_alarm(s);
	return destination_publish(&s->part->destination, err);
}

bool rotation_request(struct session *s)
{
	if (!rotation_has_parts(options_of(s)))
		warning("a snapshot or SIGUSR2 needs --switch-output or --flight-recorder, so this "
			"one is ignored.");
	s->rotation.requested = rotation_has_parts(options_of(s));
	return s->rotation.requested;
}

uint64_t rotation_bytes(const struct session *s)
{
	return s->rotation.earlier_bytes + output_bytes(s->part->output);
}

static void note_file(struct session *s, const char *path, uint64_t bytes)
{
	struct names *files = &s->rotation.files;

	s->rotation.written_files++;
	s->rotation.written_bytes += bytes;
	if (!s->stopping)
		notice("wrote %s (%s).", path, format_file_size(bytes).text);
	if (!options_of(s)->max_files || !strcmp(path, s->path))
		return;
	*array_push(files) = xstrdup(path);
	if (files->len <= options_of(s)->max_files)
		return;
	unlink(files->items[0]);
	free(files->items[0]);
	memmove(files->items, files->items + 1, --files->len * sizeof(*files->items));
}

static int store_part(struct session *s, struct part *p, struct error *err)
{
	char *path = file_name_stamped(s->path, &s->rotation.last_stamp);
	int rc = destination_rename(&p->destination, path, err);

	if (!rc)
		note_file(s, path, output_bytes(p->output));
	free(path);
	return rc;
}

/* A kept part may have had later ones appended. */
static uint64_t size_of(const struct part *p)
{
	struct stat st;

	return fstat(p->destination.fd, &st) ? 0 : st.st_size;
}

static void drop_old_parts(struct session *s, const struct part *newest)
{
	const struct length *most = &options_of(s)->kept;
	struct rotation *rotation = &s->rotation;
	uint64_t bytes = output_bytes(newest->output);
	size_t first = rotation->kept.len;

	for (; first; first--) {
		const struct part *p = rotation->kept.items[first - 1];

		bytes += size_of(p);
		/* The newest may be only just begun, so the one before it always stays. */
		if (most->ns ? p->status.now.time + most->ns <= newest->status.now.time
			     : bytes > most->bytes && first < rotation->kept.len)
			break;
	}
	if (!first)
		return;
	for (size_t i = 0; i < first; i++)
		part_close(rotation->kept.items[i]);
	rotation->kept.len -= first;
	memmove(rotation->kept.items, rotation->kept.items + first,
		rotation->kept.len * sizeof(struct part *));
}

/* Parts that follow each other in a file are read as one recording. */
static int write_flight(struct session *s, const struct part *newest, const char *path,
			struct error *err)
{
	struct destination d;
	uint64_t bytes = 0;
	int rc = destination_open(&d, path, err), code = 0;

	for (size_t i = 0; !rc && !code && i <= s->rotation.kept.len; i++) {
		const struct part *p =
			i < s->rotation.kept.len ? s->rotation.kept.items[i] : newest;

		code = file_copy(p->destination.fd, d.fd);
		bytes += size_of(p);
	}
	if (code)
		rc = destination_explain(&d, code, err);
	/* Whatever was written is readable, and there may be no other copy. */
	if (d.temp_path && (!code || lseek(d.fd, 0, SEEK_CUR) > 0) &&
	    destination_publish(&d, code ? &(struct error){ 0 } : err))
		rc = -1;
	if (!rc)
		note_file(s, path, bytes);
	destination_close(&d);
	return rc;
}

static void note_failure(struct session *s, const struct error *err)
{
	if (!s->failure)
		s->failure = xmemdup(err, sizeof(*err));
}

/* Snapshots make short parts. They are joined, so that the descriptors stay few. */
static bool join_to_last(struct session *s, const struct part *p)
{
	struct part *last =
		s->rotation.kept.len ? s->rotation.kept.items[s->rotation.kept.len - 1] : NULL;
	const struct length *most = &options_of(s)->kept;
	off_t end = last ? lseek(last->destination.fd, 0, SEEK_END) : -1;

	if (end < 0 ||
	    (most->ns ? p->status.now.time - last->meta.start.time > most->ns / FLIGHT_PARTS
		      : end + size_of(p) > most->bytes / FLIGHT_PARTS))
		return false;
	if (file_copy(p->destination.fd, last->destination.fd))
		return ftruncate(last->destination.fd, end) != 0;
	last->status.now = p->status.now;
	return true;
}

/* What is in memory is still sound after a snapshot has failed, so the recording goes on. */
static void keep_part(struct session *s, struct part *p, bool requested)
{
	char *path = requested ? file_name_stamped(s->path, &s->rotation.last_stamp) : NULL;
	struct error err;

	drop_old_parts(s, p);
	if (path && write_flight(s, p, path, &err)) {
		warning("%s The recording goes on.", err.text);
		note_failure(s, &err);
	}
	if (join_to_last(s, p))
		part_close(p);
	else
		*array_push(&s->rotation.kept) = p;
	free(path);
}

/* The file that is being recorded always has the plain name. */
static int swap_names(struct session *s, struct part *old, struct error *err)
{
	char *aside = xasprintf("%s.closing-%d", s->path, getpid());
	int rc = destination_rename(&old->destination, aside, err);

	free(aside);
	return rc ? rc : destination_publish(&s->part->destination, err);
}

static int retire(struct session *s, struct part *old, bool requested, struct error *err)
{
	int code;

	if (options_of(s)->is_flight) {
		s->rotation.closing = NULL;
		keep_part(s, old, requested);
		return 0;
	}
	if (store_part(s, old, err))
		return -1;
	s->rotation.closing = NULL;
	code = part_close(old);
	return code ? destination_explain(&s->part->destination, code, err) : 0;
}

static int cut(struct session *s, struct error *err)
{
	bool is_flight = options_of(s)->is_flight, requested = s->rotation.requested;
	struct part *old = s->part, *next = part_open(is_flight ? NULL : s->path, err);

	if (!next)
		return -1;
	s->rotation.requested = false;
	s->rotation.closing = old;
	s->part = next;
	part_begin(s, next, old->meta.part + 1);
	old->cpu_until = next->cpu_from;
	s->request.output = next->output;
	send_request(s);
	if (s->abandoned)
		return part_check(s, old, err);
	part_finish(s, old);
	if ((!is_flight && swap_names(s, old, err)) || part_check(s, old, err) ||
	    carry_over(s, old, next, err))
		return -1;
	s->rotation.earlier_bytes += output_bytes(old->output);
	set_alarm(s);
	part_store_names(s, old);
	sink_redirect(s->own_sink, next->output);
	if (session_stores_names(s))
		code_map_prune(&s->code);
	if (part_check(s, old, err) || retire(s, old, requested, err))
		return -1;
	if (requested && s->commands.owes_answer) {
		control_acknowledge(&s->control);
		s->commands.owes_answer = false;
	}
	return 0;
}

/* The present part can still be finished, and what the last one has is kept. */
static void give_up_cutting(struct session *s, const struct error *err)
{
	struct part *old = s->rotation.closing;

	note_failure(s, err);
	s->rotation.has_broken = true;
	if (old && options_of(s)->is_flight) {
		*array_push(&s->rotation.kept) = old;
		s->rotation.closing = NULL;
	} else if (old && !s->part->destination.temp_path) {
		store_part(s, old, &(struct error){ 0 });
	}
}

void rotation_advance(struct session *s, int *wait_ms)
{
	struct error err;
	struct length length = part_length(s);
	uint64_t age = record_clock_now(&s->setup.clock) - s->part->meta.start.time;

	if (s->rotation.requested || (length.ns && age >= length.ns) ||
	    (length.bytes && output_bytes(s->part->output) >= length.bytes)) {
		*wait_ms = 0;
		if (cut(s, &err))
			give_up_cutting(s, &err);
	} else if (length.ns) {
		*wait_ms = (int)MIN((length.ns - age) / NS_PER_MS + 1, (uint64_t)*wait_ms);
	}
}

int rotation_end(struct session *s, struct error *err)
{
	if (options_of(s)->rotates && s->part->destination.temp_path) {
		/* The cut could not give it the plain name. */
		free(s->part->destination.path);
		s->part->destination.path = s->part->destination.temp_path;
		s->part->destination.temp_path = NULL;
	}
	if (options_of(s)->rotates)
		return store_part(s, s->part, err);
	if (!options_of(s)->is_flight)
		return 0;
	drop_old_parts(s, s->part);
	s->rotation.written_bytes = 0;
	return write_flight(s, s->part, s->path, err);
}

int rotation_salvage(struct session *s)
{
	if (options_of(s)->is_flight && !s->abandoned)
		write_flight(s, s->part, s->path, &(struct error){ 0 });
	return -1;
}

void rotation_close(struct rotation *rotation)
{
	part_close(rotation->closing);
	array_for_each (p, &rotation->kept)
		part_close(*p);
	array_free(&rotation->kept);
	names_free(&rotation->files);
}

char *rotation_describe(const struct session *s)
{
	const struct rotation *rotation = &s->rotation;
	const struct part *first = rotation->kept.len ? rotation->kept.items[0] : s->part;
	const char *path = s->part->destination.path;

	if (options_of(s)->is_flight)
		return xasprintf(
			"the last %s to %s (%s)",
			format_duration(s->part->status.now.time - first->meta.start.time).text,
			s->path, format_file_size(rotation->written_bytes).text);
	if (rotation->written_files > 1)
		return xasprintf("%s files, %s.* (%s)", format_count(rotation->written_files).text,
				 s->path, format_file_size(rotation->written_bytes).text);
	return xasprintf("%s (%s)", strcmp(path, "-") ? path : "standard output",
			 format_file_size(output_bytes(s->part->output)).text);
}
