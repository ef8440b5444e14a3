#include "cli/run_flags.h"

#include <strings.h>

#include "base/units.h"

/* Below these, the recorder would do little but cut. */
#define LEAST_PART_NS (100 * NS_PER_MS)
#define LEAST_PART_BYTES (16 * KIB)

enum {
	DURATION = FLAG_LONG_ONLY,
	MAX_SIZE,
	KEEP_RUNNING,
	SWITCH_OUTPUT,
	SWITCH_MAX_FILES,
	FLIGHT,
	CONTROL,
};

static const struct flag flags[] = {
	{ DURATION, "duration", "TIME", "stop after this long, such as 30 (seconds) or 2h" },
	{ MAX_SIZE, "max-size", "SIZE", "stop once this much is written, such as 10G" },
	{ KEEP_RUNNING, "keep-running", NULL,
	  "at such a limit, let the command finish: no SIGTERM" },
	{ SWITCH_OUTPUT, "switch-output", "[=EACH]",
	  "start a new file on SIGUSR2, and at this size or time: 1G, 10m" },
	{ SWITCH_MAX_FILES, "switch-max-files", "N", "keep only the latest N of those files" },
	{ FLIGHT, "flight-recorder", "LAST",
	  "keep the last 30s, or 64M, in memory; write on SIGUSR2 and at exit" },
	{ CONTROL, "control", "CHANNEL", "take perf's commands on fifo:CTL[,ACK] or fd:CTL[,ACK]" },
	{ 0 },
};

/* As in perf, m is minutes and M is megabytes. A bare number could be either. */
static int take_length(struct length *length, const char *flag, const char *value,
		       struct error *err)
{
	const char *unit = value + strspn(value, "0123456789. \t\r\n");
	uint64_t bytes = 0, ns = 0;
	bool is_size = parse_size(value, &bytes);
	bool is_time = parse_duration(value, NS_PER_S, &ns) && (!is_size || *unit == 'm');

	*length = (struct length){ is_time ? ns : 0, is_time ? 0 : bytes };
	if (!*unit || !(is_time || is_size))
		return fail_usage(
			err,
			"bad %s '%s'. Give a time, such as 30s, 10m or 1h, or a size, such as "
			"64M or 1G.",
			flag, value);
	if (is_time ? length->ns < LEAST_PART_NS : length->bytes < LEAST_PART_BYTES)
		return fail_usage(err, "%s '%s' is too little. Give at least %s.", flag, value,
				  is_time ? format_duration(LEAST_PART_NS).text
					  : format_memory(LEAST_PART_BYTES).text);
	return 0;
}

static int take(void *context, int id, const char *value, struct error *err)
{
	struct record_options *o = context;
	struct rotation_options *rotation = &o->rotation;

	if (id == DURATION &&
	    (!parse_duration(value, NS_PER_S, &o->duration_ns) || !o->duration_ns))
		return fail_usage(err, "bad --duration '%s'. Give a time, such as 30, 1.5s or 2h.",
				  value);
	if (id == MAX_SIZE && (!parse_size(value, &o->max_bytes) || !o->max_bytes))
		return fail_usage(err, "bad --max-size '%s'. Give a size, such as 500M.", value);
	if (id == SWITCH_MAX_FILES &&
	    (!parse_u64(value, &rotation->max_files) || !rotation->max_files))
		return fail_usage(err, "bad --switch-max-files '%s'. Give a number above 0.",
				  value);
	o->keeps_command |= id == KEEP_RUNNING;
	o->control = id == CONTROL ? value : o->control;
	rotation->rotates |= id == SWITCH_OUTPUT;
	rotation->is_flight |= id == FLIGHT;
	if (id == SWITCH_OUTPUT && value && strcasecmp(value, "signal") != 0)
		return take_length(&rotation->each, "--switch-output", value, err);
	return id == FLIGHT ? take_length(&rotation->kept, "--flight-recorder", value, err) : 0;
}

struct flag_group run_flag_group(struct record_options *options)
{
	return (struct flag_group){ flags, take, options };
}

int run_flags_check(const struct record_options *o, struct error *err)
{
	const struct rotation_options *rotation = &o->rotation;

	if (rotation->is_flight && (rotation->rotates || o->max_bytes))
		return fail_usage(err, "--flight-recorder writes only when asked, so leave out %s.",
				  rotation->rotates ? "--switch-output" : "--max-size");
	if (rotation->max_files && !rotation->rotates && !rotation->is_flight)
		return fail_usage(
			err, "--switch-max-files is a setting of --switch-output. Give that too.");
	if (o->delay_ns == UINT64_MAX && !o->control)
		return fail_usage(
			err, "with -D -1 nothing would enable the events. Give --control too.");
	if (o->keeps_command && !o->duration_ns && !o->max_bytes && !o->control)
		return fail_usage(
			err,
			"--keep-running is for --duration, --max-size or --control. Give one.");
	return 0;
}
