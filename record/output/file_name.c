#include "record/output/file_name.h"

#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/buffer.h"

/* @at is at the q of %q{NAME}, and is left at its end. */
static int put_variable(struct buffer *out, const char **at, struct error *err)
{
	const char *end = strchr(*at, '}'), *value;
	char *name;

	if (!end)
		return fail_usage(err, "-o has %%q{ without its }. Write %%q{NAME}.");
	name = xstrndup(*at + 2, end - *at - 2);
	value = getenv(name);
	if (value && *value)
		buffer_printf(out, "%s", value);
	else
		error_format(err, true,
			     "-o names the variable '%s', which is not set. Start umrec under the "
			     "launcher that sets it, as in: mpirun umrec record ...",
			     name);
	free(name);
	*at = end;
	return value && *value ? 0 : -1;
}

char *file_name_expand(const char *pattern, int pid, struct error *err)
{
	struct buffer out = { 0 };
	struct utsname host = { 0 };
	int rc = 0;

	uname(&host);
	for (const char *at = pattern; *at && !rc; at++) {
		bool is_pattern =
			*at == '%' && at[1] && (strchr("hp%", at[1]) || !strncmp(at, "%q{", 3));

		at += is_pattern;
		if (!is_pattern || *at == '%')
			buffer_append(&out, at, 1);
		else if (*at == 'h')
			buffer_printf(&out, "%s", host.nodename);
		else if (*at == 'p')
			buffer_printf(&out, "%d", pid);
		else
			rc = put_variable(&out, &at, err);
	}
	if (rc)
		buffer_free(&out);
	return rc ? NULL : buffer_string(&out);
}
