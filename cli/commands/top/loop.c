#include "cli/commands/top/loop.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/commands/top/recorder.h"
#include "record/session/signals.h"
#include "report/top/screen.h"

#define LOOK_FOR_PARTS_MS 50
#define PLAIN_ROWS 20

struct top {
	struct top_options options; /* keys change the view and the order */
	struct top_recorder recorder;
	struct signals signals;
	struct screen *screen; /* NULL for plain refreshes */

	int part_fd; /* the part that is shown, kept for a change of view; or -1 */
	struct interval interval;
	uint64_t refreshes;
	bool is_quitting;

	char *unwritten; /* a plain refresh that standard output has not taken whole; or NULL */
	size_t written;
};

/* Returns the table as text, which the caller frees. */
static char *format_table(struct top *t, size_t max_rows, size_t columns)
{
	char *text;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	if (!out)
		out_of_memory();
	if (!t->screen && t->refreshes > 1)
		fputc('\n', out);
	if (t->part_fd < 0)
		fputs("umrec top: waiting for the first interval\n", out);
	else
		interval_print(out, &t->interval, t->options.order, max_rows, columns);
	if (fclose(out))
		out_of_memory();
	return text;
}

static size_t plain_rows(const struct top *t)
{
	return t->options.max_rows ? t->options.max_rows : PLAIN_ROWS;
}

static void draw(struct top *t)
{
	struct screen_size size = screen_size();
	size_t rows = size.rows - MIN(size.rows, interval_other_lines(&t->interval));
	char *body = format_table(t, t->options.max_rows ? MIN(rows, t->options.max_rows) : rows,
				  size.columns);
	char *status = top_recorder_last_line(&t->recorder);

	screen_show(body, status,
		    t->is_quitting
			    ? "waiting for the recorder to end"
			    : "q quit | 1 processes 2 programs 3 code 4 causes | by: f faults t "
			      "time m major");
	free(status);
	free(body);
}

static void quit(struct top *t)
{
	t->is_quitting = true;
	top_recorder_stop(&t->recorder);
}

/* Returns whether there was any key. */
static bool take_keys(struct top *t)
{
	bool any = false;

	for (int key; (key = screen_key()) >= 0; any = true) {
		if (key == 'q' || key == 'Q')
			quit(t);
		else if (key == '\t')
			t->options.view = (t->options.view + 1) % TOP_VIEWS;
		else if (key >= '1' && key < '1' + TOP_VIEWS)
			t->options.view = key - '1';
		for (int order = 0; order < TOP_ORDERS; order++) {
			if (key == top_order_names[order][0])
				t->options.order = order;
		}
	}
	return any;
}

/* This writes no more than a pipe with room takes at once, so that signals are never kept waiting.
 */
static int write_some(struct top *t, struct error *err)
{
	const char *rest = t->unwritten + t->written;
	ssize_t len = write(STDOUT_FILENO, rest, strnlen(rest, PIPE_BUF));

	if (len < 0 && errno == EPIPE)
		quit(t);
	else if (len < 0 && errno != EAGAIN && errno != EINTR)
		return fail(err, "cannot write to standard output: %s.", strerror(errno));
	t->written += MAX(len, 0);
	if (!t->unwritten[t->written]) {
		free(t->unwritten);
		t->unwritten = NULL;
		t->written = 0;
	}
	return 0;
}

static int wait_for_events(struct top *t, struct error *err)
{
	bool listens = t->screen && !t->is_quitting;
	struct pollfd fds[] = { { listens ? STDIN_FILENO : -1, POLLIN, 0 },
				{ t->unwritten && !t->is_quitting ? STDOUT_FILENO : -1, POLLOUT,
				  0 },
				{ t->recorder.output_fd, POLLIN, 0 },
				{ t->signals.fd, POLLIN, 0 } };
	struct signal_requests asked;

	poll(fds, ARRAY_LEN(fds), LOOK_FOR_PARTS_MS);
	asked = signals_read(&t->signals, &(struct child){ 0 });
	if (asked.hurry || (t->signals.first && !t->is_quitting) ||
	    (fds[0].revents & (POLLHUP | POLLERR)))
		quit(t);
	top_recorder_read_output(&t->recorder);
	return fds[1].revents ? write_some(t, err) : 0;
}

/* A screen goes on to the newest part. A log gets each one, for as long as it keeps up. */
static bool take_part(struct top *t)
{
	int fd = top_recorder_take_part(&t->recorder, t->screen);

	if (fd < 0)
		return false;
	if (t->part_fd >= 0)
		close(t->part_fd);
	t->part_fd = fd;
	t->refreshes++;
	return true;
}

static int run(struct top *t, struct error *err)
{
	for (bool is_first = true;; is_first = false) {
		/* The recorder's last part is there before it ends, so look in this order. */
		bool has_ended = child_reap(&t->recorder.child, false), is_new, is_stale;

		if (t->refreshes && t->refreshes == t->options.max_refreshes && !t->unwritten &&
		    !t->is_quitting)
			quit(t);
		is_stale = t->screen && (take_keys(t) || is_first);
		is_new = !t->is_quitting && !t->unwritten && take_part(t);
		if ((is_new || (t->part_fd >= 0 && t->interval.view != t->options.view)) &&
		    interval_read(&t->interval, t->part_fd, t->options.view, err))
			return -1;
		if (t->screen && (is_new || is_stale))
			draw(t);
		else if (is_new)
			t->unwritten = format_table(t, plain_rows(t), 0);
		if (has_ended && (t->is_quitting || !t->unwritten))
			return 0;
		if (wait_for_events(t, err))
			return -1;
	}
}

int top_run(const struct top_options *options)
{
	struct top t = { .options = *options, .signals.fd = -1, .part_fd = -1 };
	bool has_screen = screen_is_possible();
	struct error err;
	int rc = top_recorder_start(&t.recorder, &options->record, options->interval_ns, has_screen,
				    &err);

	/* The reader's warnings would come again with each part. The table has notes instead. */
	message_set_verbosity(VERBOSITY_QUIET);
	rc = rc ? rc : signals_open(&t.signals, &err);
	if (!rc && has_screen) {
		t.screen = screen_open(&err);
		rc = t.screen ? 0 : -1;
	}
	rc = rc ? rc : run(&t, &err);
	screen_close(t.screen);
	top_recorder_close(&t.recorder);
	/* Unless the user asked for the end, the last table would vanish unread. */
	if (!rc && has_screen && t.part_fd >= 0 &&
	    (!t.is_quitting || t.refreshes == options->max_refreshes))
		interval_print(stdout, &t.interval, t.options.order, plain_rows(&t), 0);
	interval_free(&t.interval);
	free(t.unwritten);
	if (t.part_fd >= 0)
		close(t.part_fd);
	if (t.signals.fd >= 0)
		close(t.signals.fd);
	return rc || t.is_quitting ? command_status(rc, &err) : t.recorder.child.exit_status;
}
