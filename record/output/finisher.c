#include "record/output/finisher.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/units.h"
#include "record/target/snapshot.h"
#include "symbols/store.h"

#define SLOW_NAMING_NS (2 * NS_PER_S)

static void wait_for_output(struct finisher *f)
{
	f->waits_for_output = true;
	sink_wait(f->parts->sink);
	f->waits_for_output = false;
}

static void flush_snapshot(struct finisher *f)
{
	while (meta_writer_flush_snapshot(&f->parts->current->meta_writer))
		wait_for_output(f);
}

static bool add_to_snapshot(void *finisher, const struct sideband *record)
{
	struct finisher *f = finisher;
	uint64_t now = record_clock_now(&f->parts->setup->clock);

	if (f->code)
		code_map_note(f->code, record, now);
	capture_note_snapshot(f->capture, record, now);
	if (meta_writer_add_snapshot(&f->parts->current->meta_writer, record, now))
		flush_snapshot(f);
	return true;
}

static int begin(struct finisher *f)
{
	const struct setup *setup = f->parts->setup;
	const struct event_list *events = &setup->meta.events;

	/* A file that cannot take even the metadata must not displace an earlier recording. */
	while (f->parts->current->destination.seekable && !sink_is_idle(f->parts->sink))
		wait_for_output(f);
	if (part_check(f->parts->current, &f->error))
		return -1;
	if (!setup->target.starts_on_exec)
		snapshot_take(&setup->target, events->items[events->len - 1].attr.mmap_data,
			      add_to_snapshot, f);
	flush_snapshot(f);
	return 0;
}

static void put_last_status(struct finisher *f, struct part *p)
{
	while (part_put_status(p))
		wait_for_output(f);
	for (unsigned int waits = 1; !output_is_idle(p->output) && !output_error(p->output);
	     waits++) {
		wait_for_output(f);
		/* A reader learns that its writes are done only when it wakes. */
		if (p != f->parts->current && waits % 4 == 0)
			capture_wake(f->capture);
	}
}

/* After this the part is whole, so the recorder can be killed while it stores names. */
static void write_ending(struct finisher *f, struct part *p)
{
	while (meta_writer_put_gaps(&p->meta_writer, &p->disabled, p->status.now.time) ||
	       meta_writer_put_meta(&p->meta_writer, &p->meta))
		wait_for_output(f);
	put_last_status(f, p);
}

/* Names are stored in the part that is closing, if there is one. */
static struct part *named_part(const struct finisher *f)
{
	return f->job == JOB_FINISH_CUT ? f->parts->closing : f->parts->current;
}

static bool wants_names(const struct finisher *f)
{
	return (f->job == JOB_FINISH_CUT || !f->skips_names) &&
	       !output_error(named_part(f)->output);
}

static bool put_symbols(void *finisher, const struct symbol_block *block)
{
	while (meta_writer_put(&named_part(finisher)->meta_writer, CHUNK_SYMBOLS, 0,
			       symbol_block_schema, block))
		wait_for_output(finisher);
	return wants_names(finisher);
}

/* Where the command has used the terminal, no live line may say why umrec is still running. */
static void show_naming(const char *path, uint64_t *notice_at)
{
	if (progress("storing names (Ctrl-C skips this): %s", basename(path)) ||
	    clock_ns(CLOCK_MONOTONIC) < *notice_at || !isatty(STDERR_FILENO))
		return;
	notice("storing names (Ctrl-C skips this).");
	*notice_at = UINT64_MAX;
}

static void store_names(struct finisher *f)
{
	uint64_t notice_at = clock_ns(CLOCK_MONOTONIC) + SLOW_NAMING_NS;
	struct part *p = named_part(f);
	struct hit_code code;

	if (!f->code)
		return;
	f->skips_names = false;
	code_map_resolve(f->code, f->job == JOB_FINISH_CUT ? p->cut_at : UINT64_MAX, p->left_at);
	for (size_t i = 0; wants_names(f) && code_map_take(f->code, i, &code); i++) {
		code.with_globals = p->meta.names_objects;
		if (code.offsets.len && !f->parts->options->no_symbols) {
			if (f->job == JOB_FINISH_LAST)
				show_naming(code.path, &notice_at);
			/* Unpacking the C library's debug package costs more than most recordings.
			 */
			symbols_store(f->symbolizer, &code, DETAIL_OWN_SOURCE, put_symbols, f);
		}
		array_free(&code.offsets);
	}
	if (f->job == JOB_FINISH_LAST)
		progress_clear();
	if (f->job == JOB_FINISH_LAST && f->skips_names)
		notice("stopped storing names. The rest are found for as long as the binaries are "
		       "unchanged.");
	if (!f->parts->options->no_symbols)
		put_last_status(f, p);
}

static void survey_mappings(struct finisher *f)
{
	struct pid_list pids = f->code ? code_map_processes(f->code) : (struct pid_list){ 0 };

	array_for_each (pid, &pids)
		carry_survey(f->carry, *pid, record_clock_now(&f->parts->setup->clock));
	array_free(&pids);
}

static void carry_sideband(void *finisher, enum chunk_kind kind, const struct sideband *record,
			   uint64_t time)
{
	struct finisher *f = finisher;
	struct meta_writer *w = &f->parts->current->meta_writer;

	if (w->snapshot_kind != kind)
		flush_snapshot(f);
	w->snapshot_kind = kind;
	if (meta_writer_add_snapshot(w, record, time))
		flush_snapshot(f);
}

static void carry_call(void *finisher, const struct client_record *record)
{
	for (size_t i = 0; i < record->frame_count; i++)
		hit_set_add(&((struct finisher *)finisher)->carried_hits, record->pid,
			    record->frames[i] - 1);
}

static void carry_client(void *finisher, const struct client_record *record)
{
	struct finisher *f = finisher;

	carry_call(f, record);
	if (meta_writer_add_client(&f->parts->current->meta_writer, record))
		flush_snapshot(f);
}

static void carry_chunk(void *finisher, const struct buffer *chunk)
{
	struct finisher *f = finisher;

	sink_redirect(f->parts->sink, f->parts->current->output);
	while (sink_put_packed(f->parts->sink, chunk))
		wait_for_output(f);
}

/* Starts the current part with what it needs from the closing one. */
static int carry_over(struct finisher *f)
{
	struct part *next = f->parts->current;
	uint64_t before = sink_bytes(f->parts->sink);
	int fd = destination_open_reader(&f->parts->closing->destination), rc;

	if (fd < 0)
		return fail(&f->error, "cannot read the last part: %s.", strerror(errno));
	next->meta_writer.snapshot_flags = CHUNK_CARRIED;
	rc = carry_from_part(
		f->carry, fd, next->meta.start.time,
		&(struct carry_taker){ f, carry_sideband, carry_client, carry_chunk, carry_call },
		&f->error);
	close(fd);
	hit_set_end_part(&f->carried_hits);
	flush_snapshot(f);
	next->carried_bytes = sink_bytes(f->parts->sink) - before;
	return rc;
}

static void announce_file(const char *path, uint64_t bytes)
{
	notice("wrote %s (%s).", path, format_file_size(bytes).text);
}

/* What is in memory is still sound after a snapshot has failed, so the recording goes on. */
static void write_snapshot(struct parts *parts)
{
	char *path = rotation_next_name(&parts->rotation);
	struct error err;

	if (flight_write(&parts->flight, parts->closing, path, &err)) {
		warning("%s The recording goes on.", err.text);
		parts_note_failure(parts, &err);
	} else {
		rotation_add(&parts->rotation, path, parts->flight.file_bytes);
		announce_file(path, parts->flight.file_bytes);
	}
	free(path);
}

static int complete_closing_part(struct finisher *f)
{
	struct parts *parts = f->parts;

	write_ending(f, parts->closing);
	if ((parts->options->rotation.rotates &&
	     rotation_swap(&parts->rotation, &parts->closing->destination,
			   &parts->current->destination, &f->error)) ||
	    part_check(parts->closing, &f->error) || carry_over(f))
		return -1;
	store_names(f);
	if (f->code)
		code_map_prune(f->code, parts->closing->cut_at);
	return part_check(parts->closing, &f->error);
}

/* After a failure the current part can still be finished, and what the closing one has is kept. */
static int finish_cut(struct finisher *f)
{
	struct parts *parts = f->parts;
	struct part *old = parts->closing;
	uint64_t bytes;
	int rc = complete_closing_part(f), code;

	sink_redirect(parts->sink, parts->current->output);
	if (parts->options->rotation.is_flight) {
		flight_trim(&parts->flight, old);
		if (!rc && parts->closing_is_snapshot)
			write_snapshot(parts);
		flight_keep(&parts->flight, old);
		parts->closing = NULL;
		return rc;
	}
	bytes = output_bytes(old->output);
	if (parts->current->destination.temp_path ||
	    rotation_store(&parts->rotation, &old->destination, bytes,
			   rc ? &(struct error){ 0 } : &f->error) ||
	    rc)
		return -1;
	if (!parts->options->rotation.is_quiet)
		announce_file(old->destination.path, bytes);
	parts->closing = NULL;
	code = part_close(old);
	return code ? destination_explain(&parts->current->destination, code, &f->error) : 0;
}

/* There is no other copy, so a flight recording that cannot go to its file goes to $TMPDIR. */
static int write_last_flight(struct parts *parts, struct error *err)
{
	struct error cause;
	char *spare;

	flight_trim(&parts->flight, parts->current);
	if (!flight_write(&parts->flight, parts->current, parts->path, &cause))
		return 0;
	spare = xasprintf("%s/umrec.saved-%" PRIx64, file_temp_dir(),
			  parts->sink_options.recording);
	if (flight_write(&parts->flight, parts->current, spare, err)) {
		unlink(spare);
		*err = cause;
	} else {
		error_format(err, false, "%s The recording is saved as '%s'.", cause.text, spare);
	}
	free(spare);
	return -1;
}

static int finish_last(struct finisher *f)
{
	struct parts *parts = f->parts;
	struct part *p = parts->current;
	int rc;

	write_ending(f, p);
	store_names(f);
	rc = part_check(p, &f->error);
	if (parts->options->rotation.is_flight) {
		/* Even after a failure, whatever is in memory is written. */
		rc |= write_last_flight(parts, rc ? &(struct error){ 0 } : &f->error);
	} else if (!rc && parts->options->rotation.rotates) {
		rc = rotation_store(&parts->rotation, &p->destination, output_bytes(p->output),
				    &f->error);
	} else if (!rc && p->destination.seekable) {
		rc = destination_settle(&p->destination, parts->path, &f->error);
	}
	if (!rc && parts->failure)
		f->error = *parts->failure;
	return rc || parts->failure ? -1 : 0;
}

static void do_job(struct finisher *f)
{
	switch (atomic_load(&f->job)) {
	case JOB_BEGIN:
		f->result = begin(f);
		break;
	case JOB_RESOLVE_HITS:
		code_map_resolve(f->code, f->settled_at, f->settled_at);
		code_map_prune(f->code, f->settled_at);
		break;
	case JOB_PREPARE_CUT:
		survey_mappings(f);
		break;
	case JOB_FINISH_CUT:
		if (!finish_cut(f))
			break;
		parts_note_failure(f->parts, &f->error);
		f->parts->has_failed = true;
		break;
	default:
		f->result = finish_last(f);
	}
}

static void *finisher_main(void *finisher)
{
	struct finisher *f = finisher;

	pthread_setname_np(pthread_self(), "umrec-finish");
	for (;;) {
		if (sem_wait(&f->wake))
			continue;
		if (f->job == JOB_NONE)
			return NULL;
		do_job(f);
		f->job = JOB_NONE;
		eventfd_write(f->parts->notify_fd, 1);
	}
}

int finisher_open(struct finisher *f, struct parts *parts, struct capture *capture,
		  struct code_map *code, struct error *err)
{
	int rc;

	*f = (struct finisher){ parts, capture, code,
				.carried_hits.queue = code ? &code->hits : NULL };
	sem_init(&f->wake, 0, 0);
	rc = pthread_create(&f->thread, NULL, finisher_main, f);
	if (rc)
		return fail(err, "cannot start a thread: %s. Raise `ulimit -u`.", strerror(rc));
	f->carry = carry_new(parts->sink_options.recording, parts->sink_options.level);
	f->symbolizer = symbolizer_new(&(struct symbolizer_options){
		.pool = &f->pool, .same_kernel = true, .same_host = true });
	return 0;
}

void finisher_start(struct finisher *f, enum finisher_job job)
{
	assert(!finisher_is_busy(f));
	f->job = job;
	sem_post(&f->wake);
}

void finisher_close(struct finisher *f)
{
	if (!f->symbolizer)
		return;
	finisher_start(f, JOB_NONE);
	pthread_join(f->thread, NULL);
	carry_free(f->carry);
	symbolizer_free(f->symbolizer);
	intern_free(&f->pool);
}
