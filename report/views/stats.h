/* `umrec stats`: can this recording be trusted, and what did it cost? */
#pragma once

#include "base/json.h"
#include "report/balance.h"

struct stats_options {
	bool all_gaps, all_cpus; /* otherwise only the worst few are listed */
};

void stats_print_text(FILE *out, const struct balance *b, const struct stats_options *options);

/* Writes the members of the object; the caller opens and closes it. */
void stats_print_json(struct json *j, const struct balance *b);

void stats_print_clients(FILE *out, const struct recording *r);
void stats_put_clients(struct json *j, const struct recording *r);
