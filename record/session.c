#include "record/session.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/units.h"
#include "record/target/snapshot.h"

#define TICK_MS 250
#define TICKS_PER_STATUS 4
#define STATUSES_PER_META 60

/* How long a command gets to act on a signal, and how long before a second one means "give up". */
#define GRACE_NS NS_PER_S

/* Descriptors for files in other namespaces. */
#define MAX_HELD_FILES 1024

static bool stores_symbols(const struct session *s)
{
	return s->options->name_code && !s->options->no_symbols && !s->options->discard;
}

static int take_over_signals(struct session *s, struct error *err)
{
	sigset_t taken;

	sigemptyset(&taken);
	sigaddset(&taken, SIGINT);
	sigaddset(&taken, SIGTERM);
	sigaddset(&taken, SIGCHLD);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* as under nohup */
		sigaddset(&taken, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &taken, NULL);
	s->signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
	/* These two come back as errors from the write. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return s->signal_fd < 0 ? fail(err, "out of file descriptors. Raise `ulimit -n`.") : 0;
}

static bool grace_is_over(const struct session *s, int times)
{
	return s->signal && clock_ns(CLOCK_MONOTONIC) - s->signalled_at >= times * GRACE_NS;
}

/* Returns whether it is a repeated request to stop. */
static bool take_signal(struct session *s, const struct signalfd_siginfo *info)
{
	if (info->ssi_signo == SIGCHLD) {
		child_reap(&s->child, false);
		return false;
	}
	s->signals++;
	/* A terminal sends its signals to the command as well. */
	if (info->ssi_code != SI_KERNEL)
		child_signal(&s->child, info->ssi_signo);
	if (s->signal)
		return grace_is_over(s, 1);
	s->signal = info->ssi_signo;
	s->signalled_at = clock_ns(CLOCK_MONOTONIC);
	return false;
}

static void start_intake(struct session *s)
{
	intake_start(&s->intake, &(struct intake_options){
					 .door = &s->door,
					 .clock = &s->setup.clock,
					 .sink = s->sink,
					 .earliest = s->setup.meta.start.time,
					 .cpus = s->setup.topology.cpus.len,
					 .notes_hits = stores_symbols(s),
					 .stop_fd = s->capture.crew.stop_fd,
					 .notify_fd = s->capture.crew.notify_fd,
				 });
}

/* Sleeps until a signal or a reader has news. Returns whether the user has insisted on stopping. */
static bool wait_for_news(struct session *s, int timeout_ms)
{
	struct pollfd fds[] = { { s->signal_fd, POLLIN, 0 },
				{ s->capture.crew.notify_fd, POLLIN, 0 },
				{ s->door.fds[DOOR_INHERITED], POLLIN, 0 },
				{ s->door.fds[DOOR_NAMED], POLLIN, 0 } };
	bool answers_door = s->capture.started && !s->intake.readers && !s->door_is_shut;
	struct signalfd_siginfo info;
	bool insisted = false;
	eventfd_t count;

	if (poll(fds, answers_door ? ARRAY_LEN(fds) : 2, timeout_ms) <= 0)
		return false;
	if (fds[2].revents || fds[3].revents)
		start_intake(s);
	if (!eventfd_read(fds[1].fd, &count) && stores_symbols(s))
		code_map_hold_files(&s->code);
	while (read(s->signal_fd, &info, sizeof(info)) == sizeof(info))
		insisted |= take_signal(s, &info);
	return insisted;
}

/* Returns false once the user has given up on an output that does not move. */
static bool wait_for_output(struct session *s)
{
	sink_wait(s->journal.sink);
	s->abandoned |= wait_for_news(s, 0);
	return !s->abandoned;
}

static bool add_to_snapshot(void *context, const struct sideband *record)
{
	struct session *s = context;
	uint64_t now = record_clock_now(&s->setup.clock);

	if (stores_symbols(s))
		code_map_note(&s->code, record, now);
	if (!journal_add_snapshot(&s->journal, record, now))
		return true;
	while (journal_flush_snapshot(&s->journal)) {
		if (!wait_for_output(s))
			return false;
	}
	return true;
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

	/* Opening a named pipe waits for its reader, and Ctrl-C must still work then. */
	if (setup_make(setup, o, s->child.pid, err) ||
	    destination_open(&s->destination, o->output, err) || take_over_signals(s, err))
		return -1;
	/* Keeps this thread, and the writing thread, off isolated CPUs. */
	cpumask_set_affinity(&setup->topology.housekeeping);
	sink.output = s->output = output_open(&s->destination);
	sink.plain_writes = setup->plan.plain_writes;
	s->sink = sink;
	journal_open(&s->journal, sink, setup->layouts, setup->meta.events.len);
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
				 .code = stores_symbols(s) ? &s->code : NULL,
				 .delay_ns = o->delay_ns,
				 .discard = o->discard,
			 },
			 err))
		return -1;
	s->code.notify_fd = s->capture.crew.notify_fd;
	plan_announce(&setup->plan, &o->resources);
	return 0;
}

static int check_output(const struct session *s, struct error *err)
{
	if (s->abandoned)
		return fail(err,
			    "gave up waiting for '%s' to take the rest of the recording. What it "
			    "took is readable.",
			    s->destination.path);
	if (output_error(s->output))
		return destination_explain(&s->destination, output_error(s->output), err);
	return 0;
}

/* A full journal skips a status; the next one says the same and more. */
static void put_status(struct session *s, uint64_t watermark)
{
	s->status.now = record_clock_pair(&s->setup.clock);
	s->status.watermark = watermark;
	/* The metadata goes first, again after a second, and then once a minute. */
	if (s->journal.status_sequence < 2 || s->journal.status_sequence % STATUSES_PER_META == 0)
		journal_put_meta(&s->journal, &s->setup.meta);
	journal_put_status(&s->journal, &s->status);
}

static int begin(struct session *s, struct error *err)
{
	const struct event_list *events = &s->setup.meta.events;

	setup_stamp(&s->setup, s->options, s->child.pid);
	put_status(s, 0);
	/* A file that cannot take even this must not displace an earlier recording. */
	while (s->destination.seekable && !sink_is_idle(s->journal.sink) && wait_for_output(s))
		;
	if (check_output(s, err) || capture_start(&s->capture, err))
		return -1;
	while (!capture_reached(&s->capture, READER_RUNNING))
		wait_for_news(s, TICK_MS);
	if (!s->setup.target.starts_on_exec)
		snapshot_take(&s->setup.target, events->items[events->len - 1].attr.mmap_data,
			      add_to_snapshot, s);
	while (journal_flush_snapshot(&s->journal) && wait_for_output(s))
		;
	if (s->door.trace_marker.path)
		start_intake(s);
	if (s->options->clients.gpu_counters)
		gpu_counters_start(&s->gpu_counters, &s->door.address);
	if (s->child.pid && child_release(&s->child, err)) {
		s->exit_status = s->child.exit_status;
		return -1;
	}
	return destination_publish(&s->destination, err);
}

static bool is_over(const struct session *s)
{
	if (output_error(s->output) || s->abandoned)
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
		 format_file_size(output_bytes(s->output)).text, format_count(now->lost).text,
		 format_percent(now->lost, now->samples + now->lost).text);
}

static void record(struct session *s)
{
	uint64_t last_tick = clock_ns(CLOCK_MONOTONIC);
	struct capture_progress before = { 0 };

	for (unsigned int ticks = 0; !is_over(s);) {
		struct capture_progress now;
		uint64_t interval;

		wait_for_news(s, TICK_MS);
		sink_advance(s->journal.sink);
		interval = clock_ns(CLOCK_MONOTONIC) - last_tick;
		if (interval < TICK_MS * NS_PER_MS)
			continue;
		now = capture_progress(&s->capture);
		show_progress(s, &now, &before, interval);
		if (++ticks % TICKS_PER_STATUS == 0)
			put_status(s, now.watermark);
		before = now;
		last_tick += interval;
	}
}

/* A command that sits out the signal is asked to terminate, and after that left alone. */
static void dismiss_command(struct session *s)
{
	if (!s->signal || !s->child.pid || s->child.ended)
		return;
	child_signal(&s->child, SIGTERM);
	while (!s->child.ended && !grace_is_over(s, 2))
		wait_for_news(s, TICK_MS);
	if (!s->child.ended)
		warning("%s (pid %d) ignored the signal and is still running.", s->child.name,
			s->child.pid);
}

static void describe_ending(struct session *s)
{
	struct status *status = &s->status;
	struct cpumask late;

	status->now = record_clock_pair(&s->setup.clock);
	status->now.monotonic_raw_ns -= status->now.time - s->totals.stopped_at;
	status->now.realtime_ns -= status->now.time - s->totals.stopped_at;
	status->watermark = status->now.time = s->totals.stopped_at;
	status->finished = true;
	status->command_ended = s->child.ended;
	status->exit_status = s->child.exit_status;
	status->rusage_minor = s->child.minor_faults;
	status->rusage_major = s->child.major_faults;
	status->max_sample_rate = machine_max_sample_rate();
	cpumask_read(&late, "/sys/devices/system/cpu/online");
	cpumask_subtract(&late, &s->setup.topology.online);
	if (cpumask_count(&late))
		status->unwatched_cpus = cpumask_format(&late);
	for (size_t i = 0; i < s->capture.reader_count; i++) {
		struct reader_status *seen = &s->capture.readers[i].status;

		*array_push(&status->readers) = *seen;
		seen->affinity = NULL;
	}
}

static void put_last_status(struct session *s)
{
	while (journal_put_status(&s->journal, &s->status) && wait_for_output(s))
		;
	while (!sink_is_idle(s->journal.sink) && wait_for_output(s))
		;
}

/* Returns false once a signal has come since the naming began. */
static bool keep_naming(struct session *s)
{
	wait_for_news(s, 0);
	return !s->signals && !s->abandoned && !output_error(s->output);
}

static bool put_symbols(void *context, const struct symbol_block *block)
{
	struct session *s = context;

	while (journal_put_symbols(&s->journal, block) && wait_for_output(s))
		;
	return keep_naming(s);
}

/* The recording is whole before this starts, so it can be stopped or killed without harm. */
static void store_symbols(struct session *s)
{
	size_t done = 0, count = s->code.files.len;

	s->signals = 0;
	for (size_t i = 0; i < s->capture.reader_count; i++)
		code_map_charge(&s->code, &s->capture.readers[i].drain.hits);
	for (size_t i = 0; i < s->intake.count; i++)
		code_map_charge(&s->code, &s->intake.readers[i].desk.hits);
	for (; done < count && keep_naming(s); done++) {
		struct hit_code *code = &s->code.files.items[done]->code;

		code->with_globals = s->setup.meta.names_objects;
		if (!code->offsets.len)
			continue;
		progress("storing names, %zu of %zu (Ctrl-C skips this): %s", done + 1, count,
			 basename(code->path));
		if (!s->options->name_code(s->options->namer, code, put_symbols, s))
			break;
	}
	progress_clear();
	if (done < count && s->signals)
		notice("stopped storing names. The rest are found for as long as the binaries are "
		       "unchanged.");
	put_last_status(s);
}

static int finish(struct session *s, struct error *err)
{
	gpu_counters_stop(&s->gpu_counters);
	wait_for_news(s, 0);
	s->door_is_shut = true;
	capture_stop(&s->capture);
	while (!(capture_reached(&s->capture, READER_DONE) && intake_is_done(&s->intake)) &&
	       !s->abandoned) {
		uint64_t before = clock_ns(CLOCK_MONOTONIC);

		s->abandoned = wait_for_news(s, TICK_MS);
		if (clock_ns(CLOCK_MONOTONIC) - before >= TICK_MS * NS_PER_MS)
			progress("waiting for the output to take the rest");
	}
	progress_clear();
	dismiss_command(s);
	if (check_output(s, err))
		return -1;
	s->totals = capture_totals(&s->capture);
	s->client_totals = intake_totals(&s->intake);
	describe_ending(s);
	while (journal_put_meta(&s->journal, &s->setup.meta) && wait_for_output(s))
		;
	put_last_status(s);
	if (stores_symbols(s))
		store_symbols(s);
	return check_output(s, err);
}

static bool writes_to_stdout(const struct record_options *o)
{
	return !strcmp(o->output, "-") || !strcmp(o->output, "/dev/stdout");
}

int session_run(struct session *s, const struct record_options *options, struct error *err)
{
	*s = (struct session){
		.options = options, .destination.fd = -1, .signal_fd = -1, .exit_status = 1
	};
	if (door_open(&s->door, &options->clients, options->target.command, options->sampling.clock,
		      err) ||
	    (options->target.command &&
	     child_fork(&s->child,
			&(struct child_options){ options->target.command, writes_to_stdout(options),
						 door_prepare_command, &s->door },
			err)))
		return -1;
	door_forked(&s->door);
	if (open_everything(s, err) || begin(s, err))
		return -1;
	record(s);
	if (finish(s, err))
		return -1;
	s->exit_status = s->child.ended ? s->child.exit_status : s->child.pid ? 128 + s->signal : 0;
	return 0;
}

void session_close(struct session *s)
{
	child_close(&s->child);
	if (s->abandoned) {
		/* The threads are stuck in the output, so only leaving ends them. */
		_exit(s->exit_status);
	}
	gpu_counters_stop(&s->gpu_counters);
	s->door_is_shut = true;
	if (s->capture.readers)
		capture_stop(&s->capture);
	intake_close(&s->intake);
	door_close(&s->door);
	while (s->child.pid && !s->child.ended && !s->signal)
		wait_for_news(s, -1);
	capture_close(&s->capture);
	code_map_fini(&s->code);
	journal_close(&s->journal);
	output_close(s->output);
	if (destination_close(&s->destination) && !s->exit_status) {
		warning("closing '%s' failed, so its end may be missing.", s->options->output);
		s->exit_status = 1;
	}
	if (s->signal_fd >= 0)
		close(s->signal_fd);
	schema_free(status_schema, &s->status);
	free(s->totals.events);
	names_free(&s->client_totals.problems);
	setup_free(&s->setup);
}
