/* The clients' part of `umrec stats`. */
#include "base/intern.h"
#include "base/table.h"
#include "base/text.h"
#include "base/units.h"
#include "report/views/stats.h"

#define GAPS_SHOWN 5

static void put_client(struct json *j, const struct recording *r, const struct client_account *c,
		       uint64_t offset)
{
	json_begin_object(j, NULL);
	json_string(j, "host", r->meta.hostname);
	json_string(j, "source", client_source_name(c->source));
	json_count(j, "pid", c->pid ? c->pid : UNKNOWN);
	json_count(j, "start", offset + recording_offset(r, c->started));
	json_count(j, "records", c->records);
	json_count(j, "dropped", c->dropped);
	json_count(j, "source_dropped", c->source_dropped);
	json_count(j, "invalid_timestamps", c->bad_times);
	json_count(j, "invalid", c->invalid);
	json_bool(j, "cut_short", c->buffering);
	json_count(j, "version", c->version ? c->version : UNKNOWN);
	json_begin_array(j, "gaps");
	array_for_each (gap, &c->gaps) {
		json_begin_object(j, NULL);
		stats_put_gap(j, r,
			      &(struct gap){ GAP_SAMPLES, 0, gap->start, gap->end, gap->lost },
			      offset);
		json_end_object(j);
	}
	json_end_array(j);
	json_begin_array(j, "problems");
	array_for_each (problem, &c->problems) {
		json_begin_object(j, NULL);
		json_count(j, "code", problem->code ? problem->code : UNKNOWN);
		json_string(j, "text", problem->text);
		json_end_object(j);
	}
	json_end_array(j);
	json_end_object(j);
}

void stats_put_clients(struct json *j, const struct recording *r, uint64_t offset)
{
	array_for_each (client, &r->clients)
		put_client(j, r, client, offset);
}

static void add_details(struct table *t, const struct recording *r, uint32_t source)
{
	struct intern_pool said = { 0 };
	size_t gaps = 0;

	array_for_each (c, &r->clients) {
		if (c->source != source)
			continue;
		array_for_each (gap, &c->gaps) {
			if (gaps++ < GAPS_SHOWN)
				table_line(t, "  pid %u lost %s from %.3f s to %.3f s", c->pid,
					   format_count(gap->lost).text,
					   (double)recording_offset(r, gap->start) / NS_PER_S,
					   (double)recording_offset(r, gap->end) / NS_PER_S);
		}
		array_for_each (problem, &c->problems) {
			size_t known = said.copies.len;

			if (intern_string(&said, problem->text) && said.copies.len > known)
				table_line(t, "  pid %u: %s", c->pid, problem->text);
		}
	}
	if (gaps > GAPS_SHOWN)
		table_line(t, "  %zu more gaps: umrec stats --json", gaps - GAPS_SHOWN);
	intern_free(&said);
}

void stats_print_clients(FILE *out, const struct recording *r)
{
	struct table t = { .align = "lrrl" };

	if (!r->clients.len)
		return;
	table_cells(&t, "client\tstreams\tkept\tlost");
	for (uint32_t source = 1; source < SOURCE_COUNT; source++) {
		struct client_total total = recording_client_total(r, source);
		char *loss = client_total_describe_loss(&total);

		if (total.clients) {
			table_cell(&t, "%s", client_source_name(source));
			table_cell(&t, "%s", format_count(total.clients).text);
			table_cell(&t, "%s", format_count(total.records).text);
			table_cell(&t, "%s", *loss ? loss : "none");
			add_details(&t, r, source);
		}
		free(loss);
	}
	putc('\n', out);
	table_print(&t, out);
}
