#include "tests/fuzz/views.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "read/passes/carry.h"
#include "report/views/report.h"
#include "report/views/script.h"
#include "report/views/stats.h"
#include "report/views/um/print.h"
#include "tests/fuzz/fuzz.h"

/* More would only make each run slow. tests/e2e/test_limits.py has the large counts. */
#define MAX_RAW_BYTES (4 * MIB)
#define MAX_ACCOUNTS_SHOWN 4096

/* Returns whether the file is worth decoding. Two copies of it make a set. */
static bool show_stats(FILE *out, const char *path, uint64_t *middle)
{
	struct stats_options options = { true, true, true };
	struct ledger_set set = { 0 };
	struct json json = { .out = out };
	const struct recording *r;
	struct error err;
	bool small;

	if (ledger_set_add(&set, path, &err))
		return false;
	r = set.files.items[0].r;
	*middle = r->meta.start.time + recording_offset(r, r->end_time) / 2;
	small = r->meta.cpus.len * r->meta.events.len <= MAX_ACCOUNTS_SHOWN;
	if (small) {
		stats_print_text(out, set.files.items, &options);
		json_begin_object(&json, NULL);
		stats_print_json(&json, set.files.items);
		json_end_object(&json);
		require(!ledger_set_add(&set, path, &err));
		ledger_set_sum(&set);
		stats_set_print_text(out, &set, &options);
		json_begin_object(&json, NULL);
		stats_set_print_json(&json, &set);
		json_end_object(&json);
	}
	small &= r->raw_bytes <= MAX_RAW_BYTES;
	ledger_set_free(&set);
	return small;
}

static void show_script(FILE *out, const char *path, bool as_json)
{
	struct intern_pool pool = { 0 };
	struct names wrappers = { 0 };
	struct filter filter = { 0 };
	struct analysis a;
	struct error err;

	require(!analysis_open(&a, path, &pool, NULL, &err));
	a.wrappers = &wrappers;
	require(!filter_bind(&filter, a.r, &err));
	script_print(out, &a, &filter, as_json);
	analysis_close(&a);
	intern_free(&pool);
}

static void show_report(FILE *out, const char *path, const char *keys, bool with_um)
{
	struct names wrappers = { 0 };
	struct filter filter = { 0 };
	struct query_request request = { .paths = &path,
					 .path_count = 1,
					 .wrappers = &wrappers,
					 .filter = &filter,
					 .callers = true };
	struct query query;
	struct um_usage usage;
	struct error err;

	require(!keys || !key_list_parse(&request.keys, keys, &err));
	if (!query_make(&query, &request, &err)) {
		report_print_text(out, &query, 20);
		report_print_json(out, &query, 20);
		report_print_csv(out, &query, 20);
	}
	query_free(&query);
	if (!with_um)
		return;
	if (!um_usage_make(&usage, &request, &err)) {
		um_print_text(out, &usage, 20);
		um_print_json(out, &usage, 20);
	}
	um_usage_free(&usage);
}

/* These touch every byte that the recorder would. */
static void take_state(void *out, const struct sideband *record)
{
	fputs(record->name ? record->name : "", out);
}

static void take_change(void *out, const struct sideband *record, uint64_t time)
{
	(void)time;
	take_state(out, record);
}

static void take_client(void *out, const struct client_record *record)
{
	uint64_t words[CLIENT_MAX_WORDS];

	client_wire_put(record, words);
	fwrite(words, sizeof(*words), client_wire_words(record), out);
}

static void show_one(FILE *out, int fd, const char *path, uint64_t middle, unsigned int view)
{
	struct carry_taker taker = { out, take_state, take_change, take_client };
	struct error err;

	if (view == 0)
		show_script(out, path, false);
	else if (view == 1)
		show_script(out, path, true);
	else if (view == 2)
		show_report(out, path, NULL, true);
	else if (view == 3)
		show_report(out, path, "object,site,marker,tid,line,page", false);
	else if (view == 4)
		show_report(out, path, "comm,cpu,node,dso,mapping,kind,level,tlb,snoop,host",
			    false);
	else
		require(!carry_from_part(fd, middle, &taker, &err));
}

#define VIEWS 6

void views_read(const uint8_t *data, size_t len)
{
	const char *saved = getenv("UMREC_FUZZ_SAVE");
	int fd = saved ? open(saved, O_RDWR | O_CREAT | O_TRUNC, 0600) : memfd_create("input", 0);
	char *path = xasprintf("/proc/self/fd/%d", fd);
	FILE *out = fopen("/dev/null", "w");
	uint64_t middle = 0;

	require(fd >= 0 && out && !file_write_all(fd, data, len, -1));
	message_set_verbosity(VERBOSITY_QUIET);
	if (show_stats(out, path, &middle)) {
		for (unsigned int view = 0; view < VIEWS; view++)
			show_one(out, fd, path, middle, view);
	}
	fclose(out);
	free(path);
	close(fd);
}
