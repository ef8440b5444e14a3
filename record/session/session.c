/*
 * The main thread blocks in one place, run_until(), which only the steps of a session call. Work
 * that must wait for another thread is begun in one turn of that loop, and completed in a later
 * one.
 */
#include "record/session/session.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/units.h"
#include "record/output/finisher.h"
#include "record/session/control.h"
#include "record/session/signals.h"

#define TICK_MS 250
#define TICKS_PER_STATUS 4
#define TICKS_PER_PRUNE 40

/* The most descriptors that are spent on holding files of other mount namespaces. */
#define MAX_HELD_FILES 1024

enum phase {
	PHASE_STARTING,
	PHASE_RECORDING,
	PHASE_STOPPING, /* the readers have been asked to stop */
	PHASE_STOPPED,
};

struct session {
	const struct record_options *options;
	enum phase phase;
	bool abandoned;	   /* the user gave up on a stuck output, so other threads still run */
	bool terminated;   /* the command has been sent SIGTERM */
	bool is_finishing; /* the finisher has a job, as of this turn of the loop */

	struct setup setup;
	struct child child;
	struct capture capture;
	struct clients *clients;
	struct code_map code;
	struct parts parts;
	struct finisher finisher;

	struct request request;
	bool awaits_ack, request_is_cut, cut_is_prepared, hits_are_due;
	uint64_t enabled_at; /* when a request to enable events was sent; 0 for one to disable */

	struct signals signals;
	struct control control;
	bool owes_answer;
	uint32_t snapshot_part; /* the answer waits until this part is a file; or 0 */

	uint64_t started_at, switch_at, stop_at,
		last_tick; /* CLOCK_MONOTONIC; UINT64_MAX is never */
	size_t switches;   /* of those that -D asks for, counting the first even if it is at once */
	unsigned int ticks;
	struct capture_progress shown;

	int exit_status;
	struct summary summary;
};

static bool target_is_over(const struct session *s)
{
	if (output_error(s->parts.current->output) || s->parts.has_failed)
		return true;
	if (s->child.pid)
		return s->child.ended || signals_grace_is_over(&s->signals, 1);
	return s->signals.first || capture_reached(&s->capture, READER_TARGET_GONE);
}

static void stop_readers(struct session *s, const char *limit)
{
	if (s->phase >= PHASE_STOPPING)
		return;
	s->phase = PHASE_STOPPING;
	s->summary.limit = limit;
	s->last_tick = clock_ns(CLOCK_MONOTONIC);
	clients_stop(s->clients);
	if (s->capture.readers)
		capture_stop(&s->capture);
}

/* After a signal or at a limit, a command that still runs is asked once to terminate. */
static void terminate_command(struct session *s)
{
	if (!s->child.pid || s->child.ended || s->terminated ||
	    !(s->signals.end_command || (s->summary.limit && !s->options->keeps_command)))
		return;
	s->terminated = true;
	if (!s->signals.end_command)
		s->signals.grace_from = clock_ns(CLOCK_MONOTONIC);
	child_signal(&s->child, SIGTERM);
}

static void send_request(struct session *s)
{
	s->request_is_cut = s->request.output != s->parts.current->output;
	s->request.output = s->parts.current->output;
	s->awaits_ack = true;
	capture_send_request(&s->capture);
}

static void switch_events(struct session *s, struct event_set wanted, bool on)
{
	s->switch_at = UINT64_MAX;
	if (!memcmp(&wanted, &s->request.enabled, sizeof(wanted)))
		return;
	s->enabled_at = on ? record_clock_now(&s->setup.clock) : 0;
	s->request.enabled = wanted;
	send_request(s);
}

static uint64_t later(uint64_t time, uint64_t ns)
{
	return time + MIN(ns, UINT64_MAX - time);
}

static void schedule_next_switch(struct session *s)
{
	const struct record_options *o = s->options;

	s->switch_at = s->switches < o->switch_ns.len
			       ? later(s->started_at, o->switch_ns.items[s->switches])
			       : UINT64_MAX;
	s->switches++;
}

static void switch_on_schedule(struct session *s)
{
	bool on = s->switches % 2 == 0;

	switch_events(s, on ? command_all_events(&s->setup.meta.events) : (struct event_set){ 0 },
		      on);
	schedule_next_switch(s);
}

static void start_job(struct session *s, enum finisher_job job)
{
	s->is_finishing = true;
	finisher_start(&s->finisher, job);
}

/* A pause starts after the last reader has acknowledged, and ends before the first is asked. */
static void complete_request(struct session *s)
{
	s->awaits_ack = false;
	if (s->request_is_cut) {
		parts_take_reports(&s->parts, s->parts.closing, &s->capture);
		start_job(s, JOB_FINISH_CUT);
	} else {
		parts_note_enabled(&s->parts, &s->request.enabled,
				   s->enabled_at ? s->enabled_at
						 : record_clock_now(&s->setup.clock));
	}
}

static void run_command(struct session *s, char *line)
{
	struct event_set wanted = s->request.enabled;
	enum command command = command_parse(line, &s->setup.meta.events, &wanted);

	if (command == COMMAND_ENABLE || command == COMMAND_DISABLE)
		switch_events(s, wanted, command == COMMAND_ENABLE);
	else if (command == COMMAND_SNAPSHOT && parts_request_file(&s->parts))
		s->snapshot_part = s->parts.current->meta.part;
	else if (command == COMMAND_STOP)
		stop_readers(s, "the command stop");
}

/* Commands are answered even after the recording, so that a program that waits for one can end. */
static void serve_commands(struct session *s)
{
	char line[CONTROL_LINE_BYTES];

	if (s->snapshot_part && !s->is_finishing && !s->awaits_ack &&
	    (s->phase != PHASE_RECORDING || s->parts.current->meta.part > s->snapshot_part))
		s->snapshot_part = 0;
	while (s->abandoned || (!s->awaits_ack && !s->snapshot_part)) {
		if (s->owes_answer)
			control_acknowledge(&s->control);
		s->owes_answer = control_next(&s->control, line);
		if (!s->owes_answer)
			return;
		if (s->phase == PHASE_RECORDING && !s->abandoned)
			run_command(s, line);
	}
}

/* Starts the stop, switch or cut that is due. Returns in how many nanoseconds the next may be. */
static uint64_t start_due_request(struct session *s)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	uint64_t to_cut = s->is_finishing ? UINT64_MAX : parts_time_to_cut(&s->parts);

	if (now >= s->stop_at) {
		stop_readers(s, "--duration");
	} else if (s->options->max_bytes && parts_bytes(&s->parts) >= s->options->max_bytes) {
		stop_readers(s, "--max-size");
	} else if (target_is_over(s)) {
		stop_readers(s, NULL);
	} else if (now >= s->switch_at) {
		switch_on_schedule(s);
	} else if (to_cut && s->hits_are_due && !s->is_finishing) {
		s->hits_are_due = false;
		start_job(s, JOB_RESOLVE_HITS);
	} else if (to_cut) {
		return MIN(to_cut, MIN(s->switch_at, s->stop_at) - now);
	} else if (!s->cut_is_prepared) {
		s->cut_is_prepared = true;
		start_job(s, JOB_PREPARE_CUT);
	} else if (parts_cut(&s->parts)) {
		s->cut_is_prepared = false;
		send_request(s);
	}
	return 0;
}

static void checkpoint(struct session *s, uint64_t watermark)
{
	uint64_t now = record_clock_now(&s->setup.clock), lag = now - MIN(now, watermark);

	parts_checkpoint(&s->parts, watermark, ++s->ticks % TICKS_PER_STATUS == 0);
	s->finisher.settled_at = s->last_tick - MIN(s->last_tick, lag);
	s->hits_are_due =
		s->finisher.code && (s->code.hits.hits || s->ticks % TICKS_PER_PRUNE == 0);
}

static void tick(struct session *s, uint64_t interval_ns)
{
	struct capture_progress now = capture_progress(&s->capture);
	uint64_t rate = (double)(now.samples - s->shown.samples) * NS_PER_S / (double)interval_ns;
	uint64_t clients = clients_watermark(s->clients);

	s->last_tick += interval_ns;
	if (s->phase == PHASE_STOPPING) {
		progress("waiting for the output to take the rest");
		if (s->summary.limit)
			terminate_command(s);
		return;
	}
	progress("%s samples/s, %s written, %s lost (%s)", format_count(rate).text,
		 format_file_size(parts_bytes(&s->parts)).text, format_count(now.lost).text,
		 format_percent(now.lost, now.samples + now.lost).text);
	s->shown = now;
	if (!s->is_finishing && !s->awaits_ack)
		checkpoint(s, MIN(now.watermark, clients));
}

/* Does whatever is due, without blocking. Returns for how many milliseconds the loop may sleep. */
static int advance(struct session *s)
{
	uint64_t since_tick = clock_ns(CLOCK_MONOTONIC) - s->last_tick, sleep_ns;

	s->is_finishing = finisher_is_busy(&s->finisher);
	if (s->awaits_ack && capture_has_acked(&s->capture) && clients_have_acked(s->clients))
		complete_request(s);
	if ((s->phase == PHASE_RECORDING || s->phase == PHASE_STOPPING) &&
	    since_tick >= TICK_MS * NS_PER_MS)
		tick(s, since_tick);
	if (s->phase != PHASE_STARTING)
		serve_commands(s);
	if (s->phase != PHASE_RECORDING || s->awaits_ack)
		return TICK_MS;
	if (!s->is_finishing)
		sink_advance(s->parts.sink);
	sleep_ns = start_due_request(s);
	return (int)MIN(sleep_ns / NS_PER_MS + 1, TICK_MS);
}

static void take_signals(struct session *s)
{
	struct signal_requests asked = signals_read(&s->signals, &s->child);

	if (asked.snapshot)
		parts_request_file(&s->parts);
	if (asked.hurry)
		s->finisher.skips_names = true;
	s->abandoned |= asked.insists && (s->awaits_ack || s->phase == PHASE_STOPPING ||
					  s->finisher.waits_for_output);
}

static void wait_for_events(struct session *s, int timeout_ms)
{
	struct pollfd fds[3 + SOCKET_COUNT] = { { s->signals.fd, POLLIN, 0 },
						{ s->capture.shared.notify_fd, POLLIN, 0 },
						{ control_poll_fd(&s->control), POLLIN, 0 } };
	eventfd_t count;

	clients_poll_fds(s->clients, fds + 3);
	if (poll(fds, ARRAY_LEN(fds), timeout_ms) <= 0)
		return;
	clients_serve(s->clients, fds + 3);
	if (fds[2].revents)
		control_read(&s->control);
	if (!eventfd_read(fds[1].fd, &count) && s->finisher.code)
		code_map_hold_files(&s->code);
	take_signals(s);
}

/* This is the main loop. Nothing that it calls may call it. */
static void run_until(struct session *s, bool (*is_done)(const struct session *))
{
	for (int timeout_ms = advance(s); !is_done(s); timeout_ms = advance(s))
		wait_for_events(s, timeout_ms);
}

static bool readers_are_running(const struct session *s)
{
	return capture_reached(&s->capture, READER_RUNNING);
}

static bool readers_are_done(const struct session *s)
{
	return s->abandoned ||
	       (capture_reached(&s->capture, READER_DONE) && clients_are_done(s->clients));
}

static bool finisher_is_done(const struct session *s)
{
	return s->abandoned || !s->is_finishing;
}

static bool command_has_terminated(const struct session *s)
{
	return !s->terminated || s->child.ended || signals_grace_is_over(&s->signals, 2);
}

static bool command_needs_no_wait(const struct session *s)
{
	return !s->child.pid || s->child.ended || s->signals.end_recorder || s->terminated;
}

static int run_job(struct session *s, enum finisher_job job, struct error *err)
{
	if (!s->abandoned)
		start_job(s, job);
	run_until(s, finisher_is_done);
	if (!s->abandoned) {
		*err = s->finisher.error;
		return s->finisher.result;
	}
	return fail(err,
		    "gave up waiting for '%s' to take the rest of the recording. What it took is "
		    "readable.",
		    s->parts.path);
}

static int fork_command(struct session *s, struct error *err)
{
	const struct record_options *o = s->options;
	struct child_options child = {
		.argv = o->target.command,
		.quiet_stdout = !strcmp(o->output, "-") || !strcmp(o->output, "/dev/stdout"),
		.prepare = clients_prepare_command,
	};

	if (clients_open(&s->clients, &o->clients, child.argv, o->sampling.clock, err))
		return -1;
	child.context = s->clients;
	if (child.argv && child_fork(&s->child, &child, err))
		return -1;
	clients_forked(s->clients);
	return 0;
}

static int open_capture(struct session *s, struct error *err)
{
	const struct record_options *o = s->options;
	struct setup *setup = &s->setup;
	/* A cut asks the code map for the processes, so parts need it even without names. */
	bool needs_code = !o->no_symbols || rotation_has_parts(&o->rotation);
	struct code_map *code = needs_code && !o->discard ? &s->code : NULL;

	/* This keeps the main thread, and the threads that it starts, off isolated CPUs. */
	cpumask_set_affinity(&setup->topology.housekeeping);
	s->request.output = s->parts.current->output;
	if (!o->delay_ns)
		s->request.enabled = command_all_events(&setup->meta.events);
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
				 .sink = s->parts.sink_options,
				 .code = code,
				 .request = &s->request,
				 .discard = o->discard,
			 },
			 err))
		return -1;
	s->code.notify_fd = s->parts.notify_fd = s->capture.shared.notify_fd;
	plan_announce(&setup->plan, &o->resources);
	return finisher_open(&s->finisher, &s->parts, &s->capture, code, err);
}

static void start_timers(struct session *s)
{
	const struct record_options *o = s->options;
	uint64_t now = clock_ns(CLOCK_MONOTONIC), first = later(now, o->delay_ns);

	s->started_at = s->last_tick = now;
	s->switch_at = first;
	if (!o->delay_ns)
		schedule_next_switch(s);
	s->stop_at = o->duration_ns ? later(first == UINT64_MAX ? now : first, o->duration_ns)
				    : UINT64_MAX;
}

static int begin(struct session *s, struct error *err)
{
	setup_stamp(&s->setup, s->options, s->child.pid);
	parts_begin(&s->parts, &s->request.enabled);
	if (capture_start(&s->capture, err))
		return -1;
	run_until(s, readers_are_running);
	capture_enable(&s->capture);
	if (run_job(s, JOB_BEGIN, err) || capture_start_unwinding(&s->capture, err))
		return -1;
	clients_begin(s->clients, &(struct client_reader_options){
					  .clock = &s->setup.clock,
					  .sink = s->parts.sink_options,
					  .request = &s->request,
					  .earliest = s->setup.meta.start.time,
					  .cpus = s->setup.topology.cpus.len,
					  .hits = s->finisher.carried_hits.queue,
					  .stop_fd = s->capture.shared.stop_fd,
					  .notify_fd = s->capture.shared.notify_fd,
				  });
	progress_share_terminal();
	if (s->child.pid && child_release(&s->child, err)) {
		s->exit_status = s->child.exit_status;
		return -1;
	}
	start_timers(s);
	s->phase = PHASE_RECORDING;
	return destination_publish(&s->parts.current->destination, err);
}

static void take_totals(struct session *s)
{
	struct status *status = &s->parts.current->status;

	s->summary.totals = capture_totals(&s->capture);
	s->summary.clients = clients_totals(s->clients);
	setup_note_escape(&s->setup, &s->summary.totals.events[s->setup.meta.events.len - 1]);
	parts_take_reports(&s->parts, s->parts.current, &s->capture);
	/* At a limit, the command's status and faults cover more than was recorded. */
	if (s->summary.limit)
		return;
	status->command_ended = s->child.ended;
	status->exit_status = s->child.exit_status;
	status->rusage_minor = s->child.minor_faults;
	status->rusage_major = s->child.major_faults;
	status->ring_faults = s->summary.clients.ring_bytes / s->setup.machine.page_bytes;
}

static int finish(struct session *s, struct error *err)
{
	stop_readers(s, NULL);
	s->phase = PHASE_STOPPED;
	progress_clear();
	if (s->signals.first || !output_error(s->parts.current->output))
		terminate_command(s);
	run_until(s, command_has_terminated);
	if (s->terminated && !s->child.ended)
		warning("%s (pid %d) ignored the signal and is still running.", s->child.name,
			s->child.pid);
	run_until(s, finisher_is_done);
	if (!s->abandoned)
		take_totals(s);
	return run_job(s, JOB_FINISH_LAST, err);
}

static int command_status(const struct session *s)
{
	if (!s->child.pid)
		return 0;
	return s->child.ended ? s->child.exit_status : 128 + s->signals.first;
}

struct session *session_new(const struct record_options *options)
{
	struct session *s = xcalloc(1, sizeof(*s));

	*s = (struct session){ .options = options, .signals.fd = -1, .exit_status = 1 };
	s->summary = (struct summary){ options, &s->setup, &s->child, &s->parts };
	return s;
}

const struct summary *session_record(struct session *s, struct error *err)
{
	/* Signals come after the output, so that Ctrl-C works while a named pipe has no reader. */
	if (control_open(&s->control, s->options->control, err) || fork_command(s, err) ||
	    setup_make(&s->setup, s->options, s->child.pid, err) ||
	    parts_open(&s->parts, s->options, &s->setup, s->child.pid, err) ||
	    signals_open(&s->signals, err) || open_capture(s, err) || begin(s, err))
		return NULL;
	run_until(s, readers_are_done);
	if (finish(s, err))
		return NULL;
	s->summary.ended_early = s->summary.limit || s->signals.first;
	s->summary.signal = s->signals.end_command ? 0 : s->signals.first;
	s->summary.code = s->options->no_symbols ? NULL : s->finisher.code;
	/* At a limit the status is 0, unless session_close() waits for the command's own. */
	s->exit_status = s->terminated && s->signals.first ? command_status(s) : 0;
	return &s->summary;
}

int session_close(struct session *s, int status)
{
	status = status ? status : s->exit_status;
	child_close(&s->child);
	/* Threads that are stuck in a write end only with the process. */
	if (s->abandoned)
		_exit(status);
	stop_readers(s, NULL);
	s->phase = PHASE_STOPPED;
	finisher_close(&s->finisher);
	clients_join(s->clients);
	capture_close(&s->capture);
	if (parts_close(&s->parts, !status) && !status)
		status = 1;
	if (s->capture.started)
		run_until(s, command_needs_no_wait);
	if (!status && !s->terminated)
		status = command_status(s);
	clients_close(s->clients);
	code_map_fini(&s->code);
	control_close(&s->control);
	if (s->signals.fd >= 0)
		close(s->signals.fd);
	free(s->summary.totals.events);
	names_free(&s->summary.clients.problems);
	setup_free(&s->setup);
	free(s);
	return status;
}
