#include "events/filter.h"

#include <ctype.h>
#include <errno.h>
#include <sys/ioctl.h>

#include "base/buffer.h"

int event_list_add_filter(struct event_list *list, size_t first, const char *expression,
			  const char *flag, struct error *err)
{
	if (first == list->len)
		return fail_usage(err,
				  "%s applies to the tracepoints of the -e before it. Put it after "
				  "one, as in: -e sched:sched_switch %s",
				  flag, flag);
	for (struct event *e = list->items + first; e < list->items + list->len; e++) {
		char *earlier = e->filter;

		if (e->attr.type != PERF_TYPE_TRACEPOINT)
			return fail_usage(err,
					  "%s applies to the -e before it, and '%s' is no "
					  "tracepoint. Give tracepoints an -e of their own; choose "
					  "among other samples with the filters of `umrec report`.",
					  flag, e->name);
		e->filter = earlier ? xasprintf("(%s) && (%s)", earlier, expression)
				    : xstrdup(expression);
		free(earlier);
	}
	return 0;
}

int event_set_filter(const struct event *e, int fd)
{
	return e->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, e->filter) ? -errno : 0;
}

/* A field's line is "field:TYPE NAME;" or "field:TYPE NAME[SIZE];", and more after that. */
static void put_field_names(struct buffer *out, const char *format)
{
	for (const char *at = format; at && (at = strstr(at, "\tfield:")); at++) {
		const char *end = at + strcspn(at, ";"), *name;

		while (end[-1] == ']' && memchr(at, '[', end - at))
			end = memrchr(at, '[', end - at);
		for (name = end; isalnum((unsigned char)name[-1]) || name[-1] == '_';)
			name--;
		if (strncmp(name, "common_", strlen("common_")) != 0)
			buffer_printf(out, "%.*s, ", (int)(end - name), name);
	}
}

int event_explain_filter(const struct event *e, struct error *err)
{
	struct buffer fields = { 0 };

	put_field_names(&fields, e->format);
	error_format(err, true,
		     "the kernel cannot use the filter '%s' on %s. Compare its fields with numbers "
		     "or \"text\", and join the tests with && or ||. The fields are %scommon_pid, "
		     "COMM and CPU.",
		     e->filter, e->name, fields.len ? buffer_string(&fields) : "");
	buffer_free(&fields);
	return -1;
}
