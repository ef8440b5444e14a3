#include "report/views/perf_script/trace_text.h"

#include <event-parse.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbols/listing.h"

/* A request is an event's index and a sample's raw data. An answer is a text, with its NUL. */
#define MAX_MESSAGE_BYTES (128 * KIB)

static char *name_function(void *kallsyms, unsigned long long *address, char **module)
{
	const char *name = kallsyms_find(kallsyms, *address);

	*module = NULL;
	if (name)
		*address = ((struct kallsyms *)kallsyms)->start;
	return (char *)name;
}

static struct tep_event *parse_format(const char *format, bool same_kernel)
{
	static struct kallsyms kallsyms;
	struct tep_handle *tep = tep_alloc();
	struct tep_event *event = NULL;

	if (same_kernel)
		tep_set_function_resolver(tep, name_function, &kallsyms);
	tep_set_long_size(tep, sizeof(uint64_t));
	return tep_parse_format(tep, &event, format, strlen(format), "recorded") ? NULL : event;
}

/* The child ends when the parent closes its end, or without an answer if a format is bad. */
static _Noreturn void serve(int fd, const struct trace_text *t)
{
	const struct event_list *events = &t->decoded.r->meta.events;
	static struct tep_event *parsed[MAX_EVENTS];
	static uint32_t request[MAX_MESSAGE_BYTES / sizeof(uint32_t)];
	struct trace_seq text;

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	tep_set_loglevel(TEP_LOG_NONE);
	trace_seq_init(&text);
	for (ssize_t len; (len = recv(fd, request, sizeof(request), 0)) > 0;) {
		struct tep_record record = { .data = request + 1,
					     .size = (int)(len - sizeof(*request)) };
		struct tep_event **event = &parsed[*request];

		if (!*event &&
		    !(*event = parse_format(events->items[*request].format, t->same_kernel)))
			break;
		/* The data begins with the id by which the library finds the format. */
		*(uint16_t *)record.data = (*event)->id;
		trace_seq_reset(&text);
		tep_print_event((*event)->tep, &text, &record, "%s", TEP_PRINT_INFO);
		trace_seq_terminate(&text);
		send(fd, text.buffer, MIN(text.len + 1, MAX_MESSAGE_BYTES), MSG_NOSIGNAL);
	}
	_exit(0);
}

static bool start_child(struct trace_text *t)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return false;
	t->child = fork();
	if (!t->child) {
		close(ends[0]);
		serve(ends[1], t);
	}
	close(ends[1]);
	t->fd = ends[0];
	return t->child > 0;
}

static void stop_child(struct trace_text *t)
{
	if (t->child)
		close(t->fd);
	if (t->child > 0)
		waitpid(t->child, NULL, 0);
	t->child = 0;
}

static bool ask_child(struct trace_text *t, const struct item *sample)
{
	ssize_t len;

	buffer_append(&t->text, &sample->event, sizeof(sample->event));
	buffer_append(&t->text, sample->sample.raw, sample->sample.raw_len);
	if ((!t->child && !start_child(t)) ||
	    send(t->fd, t->text.data, t->text.len, MSG_NOSIGNAL) < 0)
		return false;
	t->text.len = 0;
	len = recv(t->fd, buffer_reserve(&t->text, MAX_MESSAGE_BYTES), MAX_MESSAGE_BYTES, 0);
	t->text.len = MAX(len, 0);
	return len > 0;
}

const char *trace_text_of(struct trace_text *t, const struct item *sample)
{
	const struct event *e = &t->decoded.r->meta.events.items[sample->event];

	t->text.len = 0;
	if (e->format && !event_set_has(&t->failed, sample->event)) {
		if (ask_child(t, sample))
			return buffer_string(&t->text);
		stop_child(t);
		event_set_put(&t->failed, sample->event, true);
		warning("cannot run the print format of %s, so its fields are listed instead.",
			e->name);
		t->text.len = 0;
	}
	tracepoints_decode(&t->decoded, sample);
	array_for_each (f, &t->decoded.fields) {
		buffer_printf(&t->text, "%s%s=", t->text.len ? " " : "", f->name ? f->name : "");
		if (f->type == TRACE_TEXT)
			buffer_printf(&t->text, "%s", f->text);
		else
			buffer_printf(&t->text,
				      f->type == TRACE_SIGNED	 ? "%" PRId64
				      : f->type == TRACE_POINTER ? "0x%" PRIx64
								 : "%" PRIu64,
				      f->number);
	}
	return buffer_string(&t->text);
}

void trace_text_free(struct trace_text *t)
{
	stop_child(t);
	tracepoints_free(&t->decoded);
	buffer_free(&t->text);
}
