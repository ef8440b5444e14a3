#include "record/session/commands.h"

#include <strings.h>

#include "base/units.h"
#include "record/session/main_loop.h"

static struct event_set all_events(const struct session *s)
{
	struct event_set all = { 0 };

	for (size_t i = 0; i + 1 < s->setup.meta.events.len; i++)
		event_set_put(&all, i, true);
	return all;
}

struct event_set commands_first_events(const struct session *s)
{
	return s->options->delay_ns ? (struct event_set){ 0 } : all_events(s);
}

static uint64_t later(uint64_t time, uint64_t ns)
{
	return time + MIN(ns, UINT64_MAX - time);
}

void commands_begin(struct session *s)
{
	const struct record_options *o = s->options;
	uint64_t now = clock_ns(CLOCK_MONOTONIC), first = later(now, o->delay_ns);

	s->commands.enable_at = o->delay_ns ? first : UINT64_MAX;
	s->commands.stop_at = o->duration_ns
				      ? later(first == UINT64_MAX ? now : first, o->duration_ns)
				      : UINT64_MAX;
}

/* A pause is dated so that no sample is within it. */
static void switch_events(struct session *s, const struct event_set *wanted, bool on)
{
	uint64_t before = record_clock_now(&s->setup.clock);

	s->commands.enable_at = UINT64_MAX;
	if (!memcmp(wanted, &s->request.enabled, sizeof(*wanted)))
		return;
	s->request.enabled = *wanted;
	send_request(s);
	disabled_note(&s->disabled, wanted, on ? before : record_clock_now(&s->setup.clock));
}

static bool is_fault_detail(const struct event *e)
{
	return e->role == ROLE_COMPLETION || e->role == ROLE_RESIDENT;
}

/* An event takes its group along, and page-faults takes its completions. */
static void switch_named(struct session *s, const char *name, bool on)
{
	const struct event_list *events = &s->setup.meta.events;
	struct event_set wanted = *name ? s->request.enabled
				  : on	? all_events(s)
					: (struct event_set){ 0 };
	bool found = !*name;

	array_for_each (named, events) {
		bool is_faults = event_is_software(named, PERF_COUNT_SW_PAGE_FAULTS);

		if (strcmp(named->name, name) != 0 || is_fault_detail(named) ||
		    named->role == ROLE_SIDEBAND)
			continue;
		found = true;
		for (size_t i = 0; i < events->len; i++) {
			if (events->items[i].leader == named->leader ||
			    (is_faults && is_fault_detail(&events->items[i])))
				event_set_put(&wanted, i, on);
		}
	}
	if (found)
		switch_events(s, &wanted, on);
	else
		warning("--control: no event is named '%s'. The command evlist lists them.", name);
}

static void list_events(const struct session *s)
{
	for (size_t i = 0; i + 1 < s->setup.meta.events.len; i++)
		notice("%s: %s", s->setup.meta.events.items[i].name,
		       event_set_has(&s->request.enabled, i) ? "enabled" : "disabled");
}

static void stop_at_limit(struct session *s, const char *limit)
{
	s->limit = limit;
	s->stopping = true;
	capture_stop(&s->capture);
}

static void acknowledge(struct session *s, char *command)
{
	char *rest = command + strcspn(command, " \t");

	if (*rest)
		*rest++ = '\0';
	rest += strspn(rest, " \t");
	if (!strcasecmp(command, "enable") || !strcasecmp(command, "disable"))
		switch_named(s, rest, !strcasecmp(command, "enable"));
	else if (!strcasecmp(command, "snapshot"))
		s->commands.owes_answer = rotation_request(s);
	else if (!strcasecmp(command, "stop"))
		stop_at_limit(s, "the command stop");
	else if (!strcasecmp(command, "evlist"))
		list_events(s);
	else if (strcasecmp(command, "ping") != 0)
		warning("--control: unknown command '%s'. Give enable, disable, snapshot, stop, "
			"ping "
			"or evlist.",
			command);
	if (!s->commands.owes_answer)
		control_acknowledge(&s->control);
}

int commands_serve(struct session *s, int most)
{
	struct commands *st = &s->commands;
	char command[CONTROL_LINE_BYTES];
	uint64_t now = clock_ns(CLOCK_MONOTONIC), next;

	if (s->stopping || s->abandoned) {
		/* A program that waits for its answer must be able to end. */
		while (!st->owes_answer && control_next(&s->control, command))
			control_acknowledge(&s->control);
		return most;
	}
	if (now >= st->stop_at)
		stop_at_limit(s, "--duration");
	else if (s->options->max_bytes && rotation_bytes(s) >= s->options->max_bytes)
		stop_at_limit(s, "--max-size");
	else if (now >= st->enable_at)
		switch_named(s, "", true);
	while (!s->stopping && !s->abandoned && !st->owes_answer &&
	       control_next(&s->control, command))
		acknowledge(s, command);
	next = MIN(st->enable_at, st->stop_at);
	return next > now ? (int)MIN((next - now) / NS_PER_MS + 1, (uint64_t)most) : 0;
}
