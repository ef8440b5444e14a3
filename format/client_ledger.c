#include "format/client_ledger.h"

#include "base/units.h"

static const struct field problem_schema[] = {
	FIELD(1, NUMBER, struct client_problem, code),
	FIELD(2, STRING, struct client_problem, text),
	{ 0 },
};

const struct field client_account_schema[] = {
	FIELD(1, NUMBER, struct client_account, id),
	FIELD(2, NUMBER, struct client_account, source),
	FIELD(3, NUMBER, struct client_account, pid),
	FIELD(4, NUMBER, struct client_account, started),
	FIELD(5, NUMBER, struct client_account, records),
	FIELD(6, NUMBER, struct client_account, dropped),
	FIELD(7, NUMBER, struct client_account, source_dropped),
	FIELD(8, NUMBER, struct client_account, bad_times),
	FIELD(9, NUMBER, struct client_account, invalid),
	FIELD(10, NUMBER, struct client_account, version),
	FIELD(11, NUMBER, struct client_account, buffering),
	FIELD_ITEMS(12, struct client_account, gaps, gap_schema, MAX_CLIENT_GAPS),
	FIELD_ITEMS(13, struct client_account, problems, problem_schema, MAX_CLIENT_PROBLEMS),
	FIELD(14, NUMBER, struct client_account, types),
	{ 0 },
};

const struct field client_ledger_schema[] = {
	FIELD_ITEMS(1, struct client_ledger, accounts, client_account_schema,
		    MAX_CLIENTS_PER_CHUNK),
	{ 0 },
};

const char *client_source_name(uint32_t source)
{
	static const char *const names[SOURCE_COUNT] = {
		[SOURCE_ALLOC] = "alloc",
		[SOURCE_MARKERS] = "markers",
		[SOURCE_CUDA] = "cuda",
		[SOURCE_LINES] = "lines",
		[SOURCE_TRACE_MARKER] = "trace_marker",
		[SOURCE_GPU_COUNTERS] = "gpu-counters",
	};

	return source && source < SOURCE_COUNT ? names[source] : "unknown";
}

void client_total_merge(struct client_total *total, const struct client_total *part)
{
	total->clients += part->clients;
	total->cut_short += part->cut_short;
	add_capped(&total->records, part->records);
	add_capped(&total->dropped, part->dropped);
	add_capped(&total->source_dropped, part->source_dropped);
	add_capped(&total->bad_times, part->bad_times);
	add_capped(&total->invalid, part->invalid);
}

void client_total_add(struct client_total *total, const struct client_account *a)
{
	client_total_merge(total,
			   &(struct client_total){ 1, a->records, a->dropped, a->source_dropped,
						   a->bad_times, a->invalid, a->buffering });
}

char *client_total_describe_loss(const struct client_total *total)
{
	const struct {
		uint64_t count;
		const char *what;
	} parts[] = {
		{ total->dropped, "dropped by a full ring" },
		{ total->source_dropped, "dropped at the source" },
		{ total->bad_times, "with invalid timestamps" },
		{ total->invalid, "unreadable" },
		{ total->cut_short,
		  total->cut_short == 1 ? "stream cut short" : "streams cut short" },
	};
	struct buffer text = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		if (parts[i].count)
			buffer_printf(&text, "%s%s %s", text.len ? ", " : "",
				      format_count(parts[i].count).text, parts[i].what);
	}
	return buffer_string(&text);
}
