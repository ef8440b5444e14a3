#include "cli/query_flags.h"

#include <strings.h>

enum {
	BY = FLAG_LONG_ONLY,
	TOP,
	JSON,
	CSV,
};

static int take_ranking(enum ranking *by, const char *value, struct error *err)
{
	static const char *const names[] = {
		[BY_SAMPLES] = "samples", [BY_TIME] = "time", [BY_BYTES] = "bytes"
	};

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (!strcasecmp(value, names[i])) {
			*by = i;
			return 0;
		}
	}
	return fail_usage(err, "bad --by '%s'. Give samples, time or bytes.", value);
}

static int take(void *context, int id, const char *value, struct error *err)
{
	struct query_flags *q = context;

	q->inputs.json |= id == JSON;
	q->csv |= id == CSV;
	if (id == TOP && (!parse_count(value, &q->top) || !q->top))
		return fail_usage(err, "bad --top '%s'. Give a number above 0.", value);
	if (id == BY)
		return take_ranking(&q->request.by, value, err);
	return id == 's' ? key_list_parse(&q->request.keys, value, err) : 0;
}

struct flag_group query_flag_group(struct query_flags *q)
{
	char *keys = key_names();
	const struct flag table[ARRAY_LEN(q->table)] = {
		{ 's', "sort", "KEYS", keys },
		{ BY, "by", "WHAT", "rank by samples (default), time or bytes" },
		{ TOP, "top", "N", "only the first N rows" },
		{ JSON, "json", NULL, "print JSON" },
		{ CSV, "csv", NULL, "print CSV" },
	};

	q->key_help = keys;
	return (struct flag_group){ memcpy(q->table, table, sizeof(table)), take, q };
}

int query_flags_parse(struct query_flags *q, const struct command_line *line, int argc, char **argv,
		      struct error *err)
{
	int rc = inputs_parse(&q->inputs, line, argc, argv, err);

	q->request.paths = q->inputs.paths.items;
	q->request.path_count = q->inputs.paths.len;
	q->request.symfs = q->inputs.symfs;
	q->request.wrappers = &q->inputs.wrappers;
	q->request.filter = &q->filter;
	if (!rc && q->csv && q->inputs.json)
		return fail_usage(err, "--csv does not go with --json. Give one of them.");
	return rc;
}

void query_flags_free(struct query_flags *q)
{
	filter_free(&q->filter);
	inputs_free(&q->inputs);
	free(q->key_help);
}

bool parse_percentage(const char *text, double *value)
{
	char *end;

	*value = strtod(text, &end);
	if (end == text || !isfinite(*value) || *value < 0)
		return false;
	end += strspn(end, " \t\r\n");
	end += *end == '%';
	return !end[strspn(end, " \t\r\n")];
}
