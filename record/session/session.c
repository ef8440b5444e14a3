#include "record/session/session.h"

#include <signal.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/units.h"
#include "record/output/file_name.h"
#include "record/session/main_loop.h"
#include "record/target/snapshot.h"

#define TICKS_PER_STATUS 4

/* Descriptors for files in other namespaces. */
#define MAX_HELD_FILES 1024

static bool add_to_snapshot(void *context, const struct sideband *record)
{
	struct session *s = context;
	uint64_t now = record_clock_now(&s->setup.clock);

	if (session_stores_names(s))
		code_map_note(&s->code, record, now);
	return !meta_writer_add_snapshot(&s->part->meta_writer, record, now) ||
	       part_flush_snapshot(s, s->part);
}

static uint64_t new_recording_id(void)
{
	uint64_t id;

	if (getrandom(&id, sizeof(id), GRND_NONBLOCK) != sizeof(id))
		id = clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;
	return id;
}

static int open_everything(struct session *s, struct error *err)
{
	const struct record_options *o = s->options;
	struct setup *setup = &s->setup;
	struct sink_options sink = { .recording = new_recording_id(), .level = o->zstd_level };

	s->path = file_name_expand(o->output, s->child.pid ? s->child.pid : getpid(), err);
	/* Opening a named pipe waits for its reader, and Ctrl-C must still work then. */
	if (!s->path || setup_make(setup, o, s->child.pid, err) || rotation_open(s, err) ||
	    take_over_signals(s, err))
		return -1;
	/* Keeps this thread, and the writing thread, off isolated CPUs. */
	cpumask_set_affinity(&setup->topology.housekeeping);
	sink.output = s->request.output = s->part->output;
	s->request.enabled = commands_first_events(s);
	sink.plain_writes = setup->plan.plain_writes;
	s->sink = sink;
	s->own_sink = meta_writer_sink_open(sink);
	code_map_init(
		&s->code, clock_ns(CLOCK_REALTIME) - record_clock_now(&setup->clock),
		MIN(setup->machine.descriptor_limit - setup->plan.descriptors, MAX_HELD_FILES));
	if (capture_open(&s->capture,
			 &(struct capture_options){
				 .events = &setup->meta.events,
				 .layouts = setup->layouts,
				 .machine = &setup->machine,
				 .topology = &setup->topology,
				 .clock = &setup->clock,
				 .target = &setup->target,
				 .plan = &setup->plan,
				 .sink = sink,
				 .code = session_stores_names(s) ? &s->code : NULL,
				 .request = &s->request,
				 .discard = o->discard,
			 },
			 err))
		return -1;
	s->code.notify_fd = s->capture.shared.notify_fd;
	plan_announce(&setup->plan, &o->resources);
	return 0;
}

static int begin(struct session *s, struct error *err)
{
	const struct event_list *events = &s->setup.meta.events;

	setup_stamp(&s->setup, s->options, s->child.pid);
	part_begin(s, s->part, rotation_has_parts(&s->options->rotation));
	s->disabled.events = events;
	disabled_note(&s->disabled, &s->request.enabled, s->setup.meta.start.time);
	/* A file that cannot take even this must not displace an earlier recording. */
	if (s->part->destination.seekable)
		part_wait(s, s->part);
	if (part_check(s, s->part, err) || capture_start(&s->capture, err))
		return -1;
	while (!capture_reached(&s->capture, READER_RUNNING))
		main_loop_wait(s, TICK_MS);
	if (!s->setup.target.starts_on_exec)
		snapshot_take(&s->setup.target, events->items[events->len - 1].attr.mmap_data,
			      add_to_snapshot, s);
	part_flush_snapshot(s, s->part);
	clients_begin(s->clients,
		      &(struct client_reader_options){ .clock = &s->setup.clock,
						       .sink = s->sink,
						       .request = &s->request,
						       .earliest = s->setup.meta.start.time,
						       .cpus = s->setup.topology.cpus.len,
						       .notes_hits = session_stores_names(s),
						       .stop_fd = s->capture.shared.stop_fd,
						       .notify_fd = s->capture.shared.notify_fd });
	if (s->child.pid && child_release(&s->child, err)) {
		s->exit_status = s->child.exit_status;
		return -1;
	}
	commands_begin(s);
	return rotation_begin(s, err);
}

static bool is_over(const struct session *s)
{
	if (output_error(s->part->output) || s->abandoned || s->stopping || s->rotation.has_broken)
		return true;
	if (s->child.pid)
		return s->child.ended || grace_is_over(s, 1);
	return s->signal || capture_reached(&s->capture, READER_TARGET_GONE);
}

static void show_progress(const struct session *s, const struct capture_progress *now,
			  const struct capture_progress *before, uint64_t interval_ns)
{
	uint64_t rate = (double)(now->samples - before->samples) * NS_PER_S / (double)interval_ns;

	progress("%s samples/s, %s written, %s lost (%s)", format_count(rate).text,
		 format_file_size(rotation_bytes(s)).text, format_count(now->lost).text,
		 format_percent(now->lost, now->samples + now->lost).text);
}

/* Whoever reads a stream waits for the watermark, so there it goes out as soon as it moves. */
static void checkpoint(struct session *s, uint64_t watermark, bool due)
{
	struct part *p = s->part;
	uint64_t clients = clients_watermark(s->clients);

	watermark = MIN(watermark, clients);
	if (!due && (p->destination.seekable || watermark <= p->status.watermark))
		return;
	disabled_write(&s->disabled, &p->meta_writer, record_clock_now(&s->setup.clock));
	part_put_status(s, p, MAX(watermark, p->status.watermark));
}

static void record(struct session *s)
{
	uint64_t last_tick = clock_ns(CLOCK_MONOTONIC);
	struct capture_progress before = { 0 };

	for (unsigned int ticks = 0;;) {
		int wait_ms = commands_serve(s, TICK_MS);
		struct capture_progress now;
		uint64_t interval;

		if (is_over(s))
			return;
		rotation_advance(s, &wait_ms);
		main_loop_wait(s, wait_ms);
		sink_advance(s->own_sink);
		interval = clock_ns(CLOCK_MONOTONIC) - last_tick;
		if (interval < TICK_MS * NS_PER_MS)
			continue;
		now = capture_progress(&s->capture);
		show_progress(s, &now, &before, interval);
		checkpoint(s, now.watermark, ++ticks % TICKS_PER_STATUS == 0);
		before = now;
		last_tick += interval;
	}
}

static bool outlasts_us(const struct session *s)
{
	return s->child.pid && !s->child.ended;
}

static void wait_for_command(struct session *s, int timeout_ms)
{
	commands_serve(s, 0);
	main_loop_wait(s, timeout_ms);
}

/* After a signal or at a limit, a command is asked to terminate, and after that left alone. */
static void dismiss_command(struct session *s)
{
	if (!outlasts_us(s) || s->dismissed ||
	    !(s->signal || (s->limit && !s->options->keeps_command)))
		return;
	s->dismissed = true;
	if (!s->signal)
		s->signalled_at = clock_ns(CLOCK_MONOTONIC);
	child_signal(&s->child, SIGTERM);
	while (!s->child.ended && !grace_is_over(s, 2))
		wait_for_command(s, TICK_MS);
	if (!s->child.ended)
		warning("%s (pid %d) ignored the signal and is still running.", s->child.name,
			s->child.pid);
}

static void describe_command(const struct session *s, struct status *status)
{
	status->command_ended = s->child.ended;
	status->exit_status = s->child.exit_status;
	status->rusage_minor = s->child.minor_faults;
	status->rusage_major = s->child.major_faults;
	status->ring_faults = s->client_totals.ring_bytes / s->setup.machine.page_bytes;
}

static void stop_readers(struct session *s)
{
	clients_stop(s->clients);
	s->stopping = true;
	if (s->capture.readers)
		capture_stop(&s->capture);
	if (s->commands.owes_answer)
		control_acknowledge(&s->control);
	s->commands.owes_answer = false;
}

static int finish(struct session *s, struct error *err)
{
	main_loop_wait(s, 0);
	stop_readers(s);
	while (!(capture_reached(&s->capture, READER_DONE) && clients_are_done(s->clients)) &&
	       !s->abandoned) {
		uint64_t before = clock_ns(CLOCK_MONOTONIC);

		s->abandoned = main_loop_wait(s, TICK_MS);
		if (clock_ns(CLOCK_MONOTONIC) - before < TICK_MS * NS_PER_MS)
			continue;
		progress("waiting for the output to take the rest");
		if (s->limit)
			dismiss_command(s);
	}
	progress_clear();
	if (s->signal || !output_error(s->part->output))
		dismiss_command(s);
	if (part_check(s, s->part, err))
		return rotation_salvage(s);
	s->totals = capture_totals(&s->capture);
	s->client_totals = clients_totals(s->clients);
	/* At a limit, its status and its faults are of more than was recorded. */
	if (!s->limit)
		describe_command(s, &s->part->status);
	part_finish(s, s->part);
	part_store_names(s, s->part);
	if (part_check(s, s->part, err))
		return rotation_salvage(s);
	if (rotation_end(s, err))
		return -1;
	if (s->failure)
		*err = *s->failure;
	return s->failure ? -1 : 0;
}

static bool writes_to_stdout(const struct record_options *o)
{
	return !strcmp(o->output, "-") || !strcmp(o->output, "/dev/stdout");
}

int session_run(struct session *s, const struct record_options *options, struct error *err)
{
	*s = (struct session){ .options = options, .signal_fd = -1, .exit_status = 1 };
	if (control_open(&s->control, options->control, err) ||
	    clients_open(&s->clients, &options->clients, options->target.command,
			 options->sampling.clock, err) ||
	    (options->target.command &&
	     child_fork(&s->child,
			&(struct child_options){ options->target.command, writes_to_stdout(options),
						 clients_prepare_command, s->clients },
			err)))
		return -1;
	clients_forked(s->clients);
	if (open_everything(s, err) || begin(s, err))
		return -1;
	record(s);
	if (finish(s, err))
		return -1;
	if (!s->child.pid || (s->limit && !s->signal))
		s->exit_status = 0;
	else
		s->exit_status = s->child.ended ? s->child.exit_status : 128 + s->signal;
	return 0;
}

void session_close(struct session *s)
{
	bool passes_status = !s->exit_status && s->limit && !s->dismissed;

	child_close(&s->child);
	if (s->abandoned) {
		/* The threads are stuck in the output, so only leaving ends them. */
		_exit(s->exit_status);
	}
	stop_readers(s);
	clients_join(s->clients);
	capture_close(&s->capture);
	if (s->own_sink)
		sink_is_idle(s->own_sink);
	/* The writing threads go first, because they may hold blocks of the sink. */
	rotation_close(&s->rotation);
	if (part_close(s->part) && !s->exit_status) {
		warning("closing '%s' failed, so its end may be missing.", s->path);
		s->exit_status = 1;
	}
	sink_close(s->own_sink);
	while (outlasts_us(s) && !s->signal && !s->dismissed)
		wait_for_command(s, -1);
	if (passes_status && !s->exit_status && s->child.pid)
		s->exit_status = s->child.ended ? s->child.exit_status : 128 + s->signal;
	clients_close(s->clients);
	code_map_fini(&s->code);
	control_close(&s->control);
	if (s->signal_fd >= 0)
		close(s->signal_fd);
	array_free(&s->disabled.unwritten);
	free(s->totals.events);
	free(s->failure);
	free(s->path);
	names_free(&s->client_totals.problems);
	setup_free(&s->setup);
}
