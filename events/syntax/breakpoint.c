#include "events/syntax/breakpoint.h"

#include <ctype.h>
#include <linux/hw_breakpoint.h>

#include "base/units.h"

size_t breakpoint_span(const char *text)
{
	const char *at = text;

	if (strncasecmp(text, BREAKPOINT_PREFIX, strlen(BREAKPOINT_PREFIX)) != 0)
		return 0;
	at += strlen(BREAKPOINT_PREFIX);
	at += strcspn(at, "/:,} \t\r\n");
	if (*at == '/' && isdigit((unsigned char)at[1]))
		at += 1 + strspn(at + 1, "0123456789");
	if (*at == ':' && strspn(at + 1, "rwx"))
		at += 1 + strspn(at + 1, "rwx");
	return at - text;
}

static uint32_t access_of(const char *letters)
{
	return (strchr(letters, 'r') ? HW_BREAKPOINT_R : 0) |
	       (strchr(letters, 'w') ? HW_BREAKPOINT_W : 0) |
	       (strchr(letters, 'x') ? HW_BREAKPOINT_X : 0);
}

/* nm prints addresses without 0x, and with zeros before them that no decimal number would have. */
static bool parse_address(const char *text, uint64_t *address)
{
	char *hex = xasprintf("0x%s", text);
	bool valid = (*text != '0' && parse_u64(text, address)) || parse_u64(hex, address) ||
		     parse_u64(text, address);

	free(hex);
	return valid;
}

static int parse(char *text, const char *typed, struct perf_event_attr *attr, struct error *err)
{
	char *access = text, *length = strsep(&access, ":");
	const char *start = strsep(&length, "/");
	uint64_t address, bytes;

	if (!parse_address(start, &address))
		return fail_usage(err,
				  "bad address '%s' in '%s'. Write mem:ADDRESS[/LENGTH][:rwx], as "
				  "in mem:0x404028/8:w.",
				  start, typed);
	attr->bp_addr = address;
	attr->bp_type = access_of(access ? access : "rw");
	if ((attr->bp_type & HW_BREAKPOINT_X) && attr->bp_type != HW_BREAKPOINT_X)
		return fail_usage(
			err, "'%s' watches both code and data. Make x a breakpoint of its own.",
			typed);
	bytes = attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
	if (length && (!parse_u64(length, &bytes) || !bytes))
		return fail_usage(err, "bad length '%s' in '%s'. Give 1, 2, 4 or 8.", length,
				  typed);
	attr->bp_len = bytes;
	return 0;
}

int breakpoint_add(struct event_list *list, const char *typed, struct error *err)
{
	char *text = xstrndup(typed, breakpoint_span(typed));
	int rc = parse(text + strlen(BREAKPOINT_PREFIX), typed,
		       &event_list_add(list, typed, PERF_TYPE_BREAKPOINT, 0)->attr, err);

	free(text);
	return rc;
}
