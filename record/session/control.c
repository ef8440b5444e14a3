#include "record/session/control.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

/* For reading and writing, so that the open does not wait and the other end may come and go. */
static int open_fifo(const char *path, int *fd, struct error *err)
{
	struct stat st;

	if (stat(path, &st) || !S_ISFIFO(st.st_mode))
		return fail(err, "--control: '%s' is not a named pipe. Make one with mkfifo.",
			    path);
	*fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
	if (*fd < 0 || fstat(*fd, &st) || !S_ISFIFO(st.st_mode))
		return fail(err, "--control cannot open '%s': %s.", path, strerror(errno));
	return 0;
}

/* A copy, because the command may use the inherited one too. */
static int adopt(const char *text, int wrong_mode, int *fd, struct error *err)
{
	uint64_t number;

	if (!parse_u64(text, &number) || number > INT32_MAX)
		return fail_usage(err, "--control: '%s' is not the number of a descriptor.", text);
	*fd = fcntl((int)number, F_DUPFD_CLOEXEC, 3);
	if (*fd < 0 || (fcntl(*fd, F_GETFL) & O_ACCMODE) == wrong_mode)
		return fail(err,
			    "--control: descriptor %s is not open for %s. Open it first, as with "
			    "`exec %s<>FIFO`.",
			    text, wrong_mode == O_WRONLY ? "reading" : "writing", text);
	return 0;
}

int control_open(struct control *c, const char *spec, struct error *err)
{
	bool by_name = spec && !strncmp(spec, "fifo:", 5);
	char *first, *second;
	int rc;

	*c = CONTROL_CLOSED;
	if (!spec)
		return 0;
	if (!by_name && strncmp(spec, "fd:", 3) != 0)
		return fail_usage(err, "bad --control '%s'. Give fifo:CTL[,ACK] or fd:CTL[,ACK].",
				  spec);
	second = first = xstrdup(strchr(spec, ':') + 1);
	strsep(&second, ",");
	rc = by_name ? open_fifo(first, &c->fd, err) : adopt(first, O_WRONLY, &c->fd, err);
	if (!rc && second && *second)
		rc = by_name ? open_fifo(second, &c->ack_fd, err)
			     : adopt(second, O_RDONLY, &c->ack_fd, err);
	free(first);
	return rc;
}

void control_close(struct control *c)
{
	if (c->fd >= 0)
		close(c->fd);
	if (c->ack_fd >= 0)
		close(c->ack_fd);
	*c = CONTROL_CLOSED;
}

int control_poll_fd(const struct control *c)
{
	return c->has_ended || c->len == sizeof(c->unread) - 1 ? -1 : c->fd;
}

void control_read(struct control *c)
{
	ssize_t got = read(c->fd, c->unread + c->len, sizeof(c->unread) - 1 - c->len);

	c->has_ended = !got || (got < 0 && errno != EAGAIN && errno != EINTR);
	c->len += MAX(got, 0);
}

/* As in perf, a command also ends at a NUL, and where its writer has stopped. */
bool control_next(struct control *c, char command[CONTROL_LINE_BYTES])
{
	while (c->len) {
		size_t len;
		char *word;

		c->unread[c->len] = '\0';
		len = strcspn(c->unread, "\r\n");
		if (len == sizeof(c->unread) - 1 || len < c->len || control_poll_fd(c) < 0 ||
		    poll(&(struct pollfd){ c->fd, POLLIN, 0 }, 1, 0) <= 0) {
			c->unread[len] = '\0';
			word = text_trim(c->unread);
			memcpy(command, word, strlen(word) + 1);
			len = MIN(len + 1, c->len);
			memmove(c->unread, c->unread + len, c->len -= len);
			if (*command)
				return true;
		} else {
			control_read(c);
		}
	}
	return false;
}

/* perf sends the NUL too, and programs that are written for it read five bytes. */
void control_acknowledge(const struct control *c)
{
	struct pollfd ack = { c->ack_fd, POLLOUT, 0 };

	if (poll(&ack, 1, 0) > 0 && write(c->ack_fd, "ack\n", sizeof("ack\n")) < 0)
		detail("--control cannot answer: %s", strerror(errno));
}

struct event_set command_all_events(const struct event_list *events)
{
	struct event_set all = { 0 };

	for (size_t i = 0; i + 1 < events->len; i++)
		event_set_put(&all, i, true);
	return all;
}

static bool is_fault_detail(const struct event *e)
{
	return e->role == ROLE_COMPLETION || e->role == ROLE_RESIDENT;
}

/* An event is switched together with its group, and page-faults with its completions. */
static enum command switch_named(const struct event_list *events, const char *name, bool on,
				 struct event_set *enabled)
{
	bool found = !*name;

	if (!*name)
		*enabled = on ? command_all_events(events) : (struct event_set){ 0 };
	array_for_each (named, events) {
		bool is_faults = event_is_software(named, PERF_COUNT_SW_PAGE_FAULTS);

		if (strcasecmp(named->name, name) != 0 || is_fault_detail(named) ||
		    named->role == ROLE_SIDEBAND)
			continue;
		found = true;
		for (size_t i = 0; i < events->len; i++) {
			if (events->items[i].leader == named->leader ||
			    (is_faults && is_fault_detail(&events->items[i])))
				event_set_put(enabled, i, on);
		}
	}
	if (found)
		return on ? COMMAND_ENABLE : COMMAND_DISABLE;
	warning("--control: no event is named '%s'. The command evlist lists them.", name);
	return COMMAND_DONE;
}

enum command command_parse(char *line, const struct event_list *events, struct event_set *enabled)
{
	const char *word = strsep(&line, " \t"), *name = line ? line + strspn(line, " \t") : "";

	if (!strcasecmp(word, "enable") || !strcasecmp(word, "disable"))
		return switch_named(events, name, !strcasecmp(word, "enable"), enabled);
	if (!strcasecmp(word, "snapshot"))
		return COMMAND_SNAPSHOT;
	if (!strcasecmp(word, "stop"))
		return COMMAND_STOP;
	if (!strcasecmp(word, "evlist")) {
		for (size_t i = 0; i + 1 < events->len; i++)
			notice("%s: %s", events->items[i].name,
			       event_set_has(enabled, i) ? "enabled" : "disabled");
	} else if (strcasecmp(word, "ping") != 0) {
		warning("--control: unknown command '%s'. Give enable, disable, snapshot, stop, "
			"ping or evlist.",
			word);
	}
	return COMMAND_DONE;
}
