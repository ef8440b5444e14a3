/* Markers as lines of text, from the descriptor, umrec mark and trace_marker. */
#include "record/clients/sources/line_parser.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	char *all = xstrndup(len ? (const char *)data : "", len), *rest = all;
	struct round_trip trip = { 0 };

	while (rest) {
		char *line = xstrdup(strsep(&rest, "\n"));
		struct client_record r = { .pid = 1, .tid = 1 };

		if (line_parse(line, SCOPE_PROCESS, &r) == LINE_MARKER) {
			require(r.marker.kind >= MARKER_BEGIN && r.marker.kind <= MARKER_COUNTER);
			round_trip_add(&trip, &r);
		}
		free(line);
	}
	round_trip_finish(&trip);
	free(all);
	return 0;
}
