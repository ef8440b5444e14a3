#include "selftest/check.h"

#include <stdio.h>

#define DECIDE(c, verdict, format)                                                                 \
	do {                                                                                       \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		if ((c)->result == RESULT_OPEN) {                                                  \
			(c)->result = verdict;                                                     \
			vsnprintf((c)->detail, sizeof((c)->detail), format, args);                 \
		}                                                                                  \
		va_end(args);                                                                      \
	} while (0)

void check_pass(struct check *c, const char *format, ...)
{
	DECIDE(c, RESULT_PASS, format);
}

void check_fail(struct check *c, const char *format, ...)
{
	DECIDE(c, RESULT_FAIL, format);
}

void check_skip(struct check *c, const char *format, ...)
{
	DECIDE(c, RESULT_SKIP, format);
}

void check_equal(struct check *c, uint64_t found, uint64_t expected, const char *format, ...)
{
	char figure[256];
	va_list args;

	if (found == expected && found != UNKNOWN)
		return;
	va_start(args, format);
	vsnprintf(figure, sizeof(figure), format, args);
	va_end(args);
	check_fail(c, "%s: expected %s, but umrec gave %s.", figure,
		   expected == UNKNOWN ? "a figure" : format_count(expected).text,
		   found == UNKNOWN ? "none" : format_count(found).text);
}

const struct value *check_run(struct check *c, int status, const char *format, ...)
{
	const struct reply *reply;
	char words[512];
	va_list args;

	if (c->result)
		return NULL;
	va_start(args, format);
	vsnprintf(words, sizeof(words), format, args);
	va_end(args);
	reply = runner_run(c->runner, words, c->deadline);
	if (reply->status < 0)
		check_fail(c,
			   "`umrec %s` had not ended at the time limit of %s. On a slow or busy "
			   "machine, raise --time-limit.",
			   words, format_duration(c->limit_ns).text);
	else if (reply->status != status)
		check_fail(c, "`umrec %s` ended with status %d. %s", words, reply->status,
			   reply->last_words);
	else if (!reply->value)
		check_fail(c, "`umrec %s` printed no valid JSON. %s", words, reply->last_words);
	return c->result ? NULL : reply->value;
}

const struct value *check_record(struct check *c, const char *name, const char *flags,
				 const char *program)
{
	return check_ask(c, "record -o %s.data %s%s-- umrec workload selftest %s", name, flags,
			 *flags ? " " : "", program);
}

const struct value *check_stats(struct check *c, const char *name)
{
	const struct value *stats = check_ask(c, "stats --json %s.data", name);

	if (value_number(stats, "complete") != true)
		check_fail(c, "the recording is unfinished or damaged.");
	if (c->capture && !value_is(stats, "capture", c->capture))
		check_fail(c, "the recording used the capture '%s', and not '%s'.",
			   value_text(stats, "capture"), c->capture);
	return stats;
}

const char *check_refusal(struct check *c, const char *flags)
{
	const char *why = value_text(check_ask(c, "doctor --json%s%s", *flags ? " " : "", flags),
				     "plan_error");

	return *why ? why : NULL;
}

void check_needs_recording(struct check *c, const char *flags)
{
	const char *why = check_refusal(c, flags);

	if (why)
		check_skip(c, "%s", why);
}

const struct value *check_doctor(struct check *c, const char *name)
{
	return value_find(value_get(check_ask(c, "doctor --json"), "checks"), "name", name);
}
