#include "record/output/parts.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "record/output/file_name.h"

#define META_INTERVAL_NS (60 * NS_PER_S)

/* Returns the name of the output, for the caller to free; or NULL. */
static char *output_path(const struct record_options *options, int pid, struct error *err)
{
	char *path = file_name_expand(options->output, pid, err), *stamped = NULL;
	struct stat st;

	/* Rotation puts the time into every name anyway. */
	if (!path || !options->stamps_output || options->rotation.rotates)
		return path;
	if (!strcmp(path, "-") || (!stat(path, &st) && !S_ISREG(st.st_mode)))
		error_format(err, true,
			     "--timestamp-filename names a file, and '%s' is none. Name a file "
			     "with -o.",
			     path);
	else
		stamped = rotation_next_name(&(struct rotation){ path });
	free(path);
	return stamped;
}

int parts_open(struct parts *parts, const struct record_options *options, const struct setup *setup,
	       int command_pid, struct error *err)
{
	const struct rotation_options *o = &options->rotation;
	char *path = output_path(options, command_pid ? command_pid : getpid(), err);
	struct part *first = path ? part_open(path, err) : NULL;

	*parts = (struct parts){ options,
				 setup,
				 path,
				 .current = first,
				 .rotation = { path, o->max_files },
				 .flight = { o->kept } };
	if (!first || (first->destination.temp_path && destination_check_unused(path, err)))
		return -1;
	if (rotation_has_parts(o) && !first->destination.temp_path)
		return fail_usage(err,
				  "%s writes files, and '%s' is a stream. Name a file with -o.",
				  o->is_flight ? "--flight-recorder" : "--switch-output", path);
	/* A flight recorder has opened the file only to see that it can. */
	if (o->is_flight) {
		part_close(first);
		parts->current = part_open(NULL, err);
		if (!parts->current)
			return -1;
	}
	parts->sink_options = (struct sink_options){ .output = parts->current->output,
						     .level = options->zstd_level,
						     .plain_writes = setup->plan.plain_writes };
	if (getentropy(&parts->sink_options.recording, sizeof(uint64_t)))
		parts->sink_options.recording = clock_ns(CLOCK_REALTIME);
	parts->sink = meta_writer_sink_open(parts->sink_options);
	return 0;
}

bool parts_close(struct parts *parts, bool warns)
{
	bool failed;

	if (parts->sink)
		sink_is_idle(parts->sink);
	/* The parts' writing threads end first, because they may hold blocks of the sink. */
	part_close(parts->closing);
	flight_fini(&parts->flight);
	failed = part_close(parts->current);
	if (failed && warns)
		warning("closing '%s' failed, so its end may be missing.", parts->path);
	sink_close(parts->sink);
	names_free(&parts->rotation.files);
	array_free(&parts->disabled);
	free(parts->failure);
	free(parts->path);
	return failed;
}

/* A status that finds the sink full is skipped, since the next one says the same and more. */
static void put_status(const struct parts *parts, uint64_t watermark)
{
	struct part *p = parts->current;

	p->status.now = record_clock_pair(&parts->setup->clock);
	p->status.watermark = MAX(watermark, p->status.watermark);
	/* The metadata goes first, again with the next status, and then once a minute. */
	if (p->status.now.time >= p->meta_due && !meta_writer_put_meta(&p->meta_writer, &p->meta) &&
	    p->meta_writer.sequences[CHUNK_META] > 1)
		p->meta_due = p->status.now.time + META_INTERVAL_NS;
	part_put_status(p);
}

static void begin_part(const struct parts *parts, uint32_t number)
{
	struct part *p = parts->current;

	p->meta = parts->setup->meta;
	p->meta.part = number;
	if (number > 1) {
		p->meta.start = record_clock_pair(&parts->setup->clock);
		p->cpu_from = parts->closing->cpu_until = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	}
	meta_writer_open(&p->meta_writer, parts->sink, p->output, parts->setup->layouts,
			 p->meta.events.len);
	put_status(parts, 0);
}

void parts_note_enabled(struct parts *parts, const struct event_set *enabled, uint64_t time)
{
	const struct event_list *events = &parts->setup->meta.events;
	struct gap pause = { .kind = GAP_DISABLED, .start = parts->enabled_since, .end = time };
	bool has_lasted = pause.start && time > pause.start && !parts->setup->lacks_perf;

	if (has_lasted && event_set_is_empty(&parts->enabled))
		*array_push(&parts->disabled) = pause;
	for (size_t i = 0; has_lasted && !event_set_is_empty(&parts->enabled) && i < events->len;
	     i++) {
		pause.event = i + 1;
		if (events->items[i].role == ROLE_SAMPLES && !event_set_has(&parts->enabled, i))
			*array_push(&parts->disabled) = pause;
	}
	parts->enabled = *enabled;
	parts->enabled_since = MAX(pause.start, time);
}

void parts_begin(struct parts *parts, const struct event_set *enabled)
{
	begin_part(parts, rotation_has_parts(&parts->options->rotation));
	parts_note_enabled(parts, enabled, parts->setup->meta.start.time);
}

void parts_checkpoint(struct parts *parts, uint64_t watermark, bool is_due)
{
	struct part *p = parts->current;
	uint64_t now = record_clock_now(&parts->setup->clock);

	if (!is_due && (p->destination.seekable || watermark <= p->status.watermark))
		return;
	parts_note_enabled(parts, &parts->enabled, now);
	meta_writer_put_gaps(&p->meta_writer, &parts->disabled, now);
	put_status(parts, watermark);
}

bool parts_request_file(struct parts *parts)
{
	parts->file_is_requested = rotation_has_parts(&parts->options->rotation);
	if (!parts->file_is_requested)
		warning("a snapshot or SIGUSR2 needs --switch-output or --flight-recorder, so this "
			"one is ignored.");
	return parts->file_is_requested;
}

uint64_t parts_time_to_cut(const struct parts *parts)
{
	const struct rotation_options *o = &parts->options->rotation;
	const struct part *p = parts->current;
	uint64_t ns = o->is_flight ? o->kept.ns / FLIGHT_PARTS : o->each.ns;
	uint64_t bytes = o->is_flight ? o->kept.bytes / FLIGHT_PARTS : o->each.bytes;
	uint64_t age = record_clock_now(&parts->setup->clock) - p->meta.start.time;
	uint64_t most = parts->options->max_bytes;
	uint64_t left = most ? most - MIN(most, parts->earlier_bytes) : UINT64_MAX;

	/* A part must not be full before it has any record of its own. */
	bytes = bytes ? MAX(bytes, 2 * p->carried_bytes) : UINT64_MAX;
	output_set_alarm(p->output, MIN(bytes, left), parts->notify_fd);
	if (parts->file_is_requested || output_bytes(p->output) >= bytes)
		return 0;
	return ns ? ns - MIN(ns, age) : UINT64_MAX;
}

bool parts_cut(struct parts *parts)
{
	struct error err;
	struct part *next =
		part_open(parts->options->rotation.is_flight ? NULL : parts->path, &err);

	if (!next) {
		parts_note_failure(parts, &err);
		parts->has_failed = true;
		return false;
	}
	parts->closing = parts->current;
	parts->closing->cut_at = clock_ns(CLOCK_MONOTONIC);
	parts->current = next;
	parts->closing_is_snapshot = parts->file_is_requested;
	parts->file_is_requested = false;
	begin_part(parts, parts->closing->meta.part + 1);
	return true;
}

static void end_status(struct status *status, const struct setup *setup, uint64_t end)
{
	struct cpumask late;

	status->now = record_clock_pair(&setup->clock);
	status->now.monotonic_raw_ns -= status->now.time - end;
	status->now.realtime_ns -= status->now.time - end;
	status->watermark = status->now.time = end;
	status->finished = true;
	status->max_sample_rate = machine_max_sample_rate();
	cpumask_read(&late, "/sys/devices/system/cpu/online");
	cpumask_subtract(&late,
			 setup->has_escaped ? &setup->topology.watched : &setup->topology.online);
	if (cpumask_count(&late))
		status->unwatched_cpus = cpumask_format(&late);
}

void parts_take_reports(struct parts *parts, struct part *p, struct capture *capture)
{
	uint64_t end = 0;

	for (size_t i = 0; i < capture->reader_count; i++) {
		struct reader_report *report = &capture->readers[i].report;

		end = MAX(end, report->ended_at);
		*array_push(&p->status.readers) = report->status;
		report->status.affinity = NULL;
	}
	p->left_at = clock_ns(CLOCK_MONOTONIC);
	p->left_at = clock_ns(CLOCK_MONOTONIC);
	end_status(&p->status, parts->setup, end);
	parts_note_enabled(parts, &parts->enabled, end);
	p->disabled = parts->disabled;
	parts->disabled = (struct gap_list){ 0 };
	if (p != parts->current)
		parts->earlier_bytes += output_bytes(p->output);
}

void parts_note_failure(struct parts *parts, const struct error *err)
{
	if (!parts->failure)
		parts->failure = xmemdup(err, sizeof(*err));
}

uint64_t parts_bytes(const struct parts *parts)
{
	return parts->earlier_bytes + output_bytes(parts->current->output);
}
