/* The syntax of -e, --call-graph and --user-regs, on the made-up machines of fuzz.cmake. */
#include "events/configure.h"
#include "events/regs.h"
#include "events/syntax/parse.h"
#include "events/syntax/terms.h"
#include "tests/fuzz/fuzz.h"

static void parse_events(const char *text, const char *sysfs)
{
	struct sampling sampling = { .clock = CLOCK_MONOTONIC_RAW };
	struct event_list list = { 0 };
	struct error err = { 0 };

	if (event_list_parse(&list, text, sysfs, &err) ||
	    event_list_configure(&list, &sampling, 100000, &err)) {
		require(*err.text);
	} else {
		require(list.len && list.len <= MAX_EVENTS);
		array_for_each (e, &list)
			require(e->name && e->leader <= (size_t)(e - list.items));
	}
	event_list_free(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	char *text = xstrndup(len ? (const char *)data : "", len);
	struct call_graph call_graph = { 0 };
	struct error err;
	uint64_t regs = 0;

	parse_events(text, FUZZ_MACHINES "/plain");
	parse_events(text, FUZZ_MACHINES "/hybrid");
	if (!call_graph_parse(&call_graph, text, &err))
		require(call_graph.stack_bytes <= UINT16_MAX && call_graph.stack_bytes % 8 == 0);
	regs_parse(text, &regs, &err);
	free(text);
	return 0;
}
