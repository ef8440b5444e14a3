#include "tests/fuzz/views.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "read/ledger/ledger_set.h"
#include "read/passes/carry.h"
#include "tests/fuzz/fuzz.h"

/* More would only make each run slow. tests/e2e/test_limits.py has the large counts. */
#define MAX_RAW_BYTES (4 * MIB)
#define MAX_ACCOUNTS 4096
#define MAX_WORDS 16

/* The main() of cli/main.c, which fuzz.cmake compiles under this name. */
int umrec_main(int argc, char **argv);

/*
 * IN is the input and OUT a new file. A view that is added to umrec gets a line here.
 * These read headers and ledgers only.
 */
static const char *const cheap_views[] = {
	"stats IN --gaps --cpus",
	"stats IN --json",
	"stats IN IN --gaps --cpus",
	"stats IN IN --json",
};

/* These decode every record. */
static const char *const views[] = {
	"script IN",
	"script IN --json",
	"script IN --header -F -trace,+addr,+data_src,+ins_lat,+brstack,+srcline",
	"report IN -g",
	"report IN -g --json --sort object,site,marker,tid,line,page",
	"report IN --csv --sort comm,cpu,node,dso,mapping,kind,level,tlb,snoop,host",
	"report IN --faults",
	"report IN --off-cpu",
	"report IN --json --sort cause,offset",
	"report IN --children --tree top-down --sort sym,line --header",
	"report IN -g folded --sym touch --json",
	"diff IN IN --sort pid,sym,page",
	"report IN --heap -g",
	"report IN --um",
	"report IN --gpu",
	"report IN --gpu --json",
	"report IN --um --json",
	"export IN -f perfetto -o /dev/null",
	"export IN -f perfetto -o /dev/null --time 0.001,0.02",
	"export IN -f html -o /dev/null",
	"export IN -f folded -o /dev/null",
	"export IN -f sqlite -o OUT",
	"export IN -f perf -o OUT",
	"pack IN -o OUT",
};

static void run_view(const char *view, char *input)
{
	char *words = xstrdup(view), *rest = words;
	char *output = xasprintf("/dev/shm/umrec-fuzz-%d", getpid());
	char *argv[MAX_WORDS] = { "umrec" };
	int argc = 1;

	for (char *word; (word = strsep(&rest, " "));) {
		require(argc < MAX_WORDS - 1);
		argv[argc++] = !strcmp(word, "IN") ? input : !strcmp(word, "OUT") ? output : word;
	}
	/* Status 2 would mean a mistake in the tables above. */
	require(umrec_main(argc, argv) != 2);
	unlink(output);
	free(output);
	free(words);
}

/* These touch every byte that the recorder would. */
static void take_sideband(void *out, enum chunk_kind kind, const struct sideband *record,
			  uint64_t time)
{
	(void)kind;
	(void)time;
	fputs(record->name ? record->name : "", out);
}

static void take_chunk(void *out, const struct buffer *chunk)
{
	fwrite(chunk->data, 1, chunk->len, out);
}

static void take_client(void *out, const struct client_record *record)
{
	uint64_t words[CLIENT_MAX_WORDS];

	client_wire_put(record, words);
	fwrite(words, sizeof(*words), client_wire_words(record), out);
}

/* Reads the file as the recorder does when it has finished a part. */
static void carry(int fd, const struct recording *r)
{
	struct carry_taker taker = { stdout, take_sideband, take_client, take_chunk, take_client };
	struct carry *state = carry_new(r->id, 0);
	uint64_t middle = r->meta.start.time + recording_offset(r, r->end_time) / 2;
	struct error err;

	require(!carry_from_part(state, fd, middle, &taker, &err));
	carry_free(state);
}

static void show(int fd, char *path, const struct recording *r)
{
	if (r->meta.cpus.len * r->meta.events.len > MAX_ACCOUNTS)
		return;
	for (size_t i = 0; i < ARRAY_LEN(cheap_views); i++)
		run_view(cheap_views[i], path);
	if (r->raw_bytes > MAX_RAW_BYTES)
		return;
	for (size_t i = 0; i < ARRAY_LEN(views); i++)
		run_view(views[i], path);
	carry(fd, r);
}

void views_read(const uint8_t *data, size_t len)
{
	const char *saved = getenv("UMREC_FUZZ_SAVE");
	int fd = saved ? open(saved, O_RDWR | O_CREAT | O_TRUNC, 0600) : memfd_create("input", 0);
	char *path = xasprintf("/proc/self/fd/%d", fd);
	struct ledger_set set = { 0 };
	struct error err;

	require(fd >= 0 && !file_write_all(fd, data, len, -1));
	if (!ledger_set_add(&set, path, &err)) {
		show(fd, path, set.files.items[0].r);
		ledger_set_free(&set);
	}
	free(path);
	close(fd);
}
