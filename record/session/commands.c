#include "record/session/commands.h"

#include <strings.h>

#include "base/message.h"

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

		if (strcmp(named->name, name) != 0 || is_fault_detail(named) ||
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
