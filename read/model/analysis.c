#include "read/model/analysis.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <xxhash.h>

#include "base/file.h"
#include "read/file/pipe.h"
#include "symbols/shared.h"

uint64_t analysis_realtime(const struct analysis *a, uint64_t time, uint64_t otherwise)
{
	uint64_t start = a->r->meta.start.realtime_ns;

	return start ? start + recording_offset(a->r, time) : otherwise;
}

static bool equal(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

/* perf.data has no boot id. The kernel's address is chosen anew at each boot, and it has that. */
static bool perf_saw_this_kernel(const struct analysis *a)
{
	struct kallsyms kallsyms = { 0 };
	uint64_t text = kallsyms_text_start(&kallsyms);
	struct space_cache cache = { 0 };
	struct identity kernel;
	const struct mapping *m;

	kallsyms_free(&kallsyms);
	model_search(a->model, UINT32_MAX, UINT32_MAX, 0, &kernel);
	m = space_find(identity_space(&kernel), text, UINT64_MAX - 1, &cache);
	/* perf gives _text or _stext, which are at most a header apart. */
	return text && m && text - m->offset <= 64 * KIB;
}

static void add_stored(void *symbolizer, const struct symbol_block *block)
{
	symbolizer_add_stored(symbolizer, block);
}

/* With @q, @path is unused. */
static int open_analysis(struct analysis *a, struct file_queue *q, const char *path,
			 struct intern_pool *pool, const char *symfs, struct error *err)
{
	struct symbolizer_options options = { .pool = pool, .symfs = symfs, .may_download = true };
	struct utsname host = { 0 };
	struct stat st;
	char *boot;

	*a = (struct analysis){ 0 };
	if (symfs && (stat(symfs, &st) || !S_ISDIR(st.st_mode)))
		return fail(
			err,
			"--symfs '%s' is not a directory. Name one that has the recorded files.",
			symfs);
	if (q ? recording_open_next(&a->r, q, err) : recording_open_live(&a->r, path, err))
		return -1;
	a->model = model_build(a->r, pool);
	if (a->r->meta.hostname)
		a->host_hash = XXH3_64bits(a->r->meta.hostname, strlen(a->r->meta.hostname));
	uname(&host);
	boot = file_read_text("/proc/sys/kernel/random/boot_id");
	options.same_kernel = equal(a->r->meta.boot_id, boot);
	options.same_host = options.same_kernel || equal(a->r->meta.hostname, host.nodename);
	if (a->r->meta.imported && options.same_host && equal(a->r->meta.kernel, host.release))
		options.same_kernel = perf_saw_this_kernel(a);
	free(boot);
	a->same_kernel = options.same_kernel;
	options.end_realtime_ns =
		a->r->live ? 0 : analysis_realtime(a, a->r->end_time, a->r->modified_realtime_ns);
	if (q && !q->symbols)
		q->symbols = shared_symbols_hold(NULL);
	options.shared = q ? q->symbols : NULL;
	a->symbolizer = symbolizer_new(&options);
	recording_read_symbols(a->r, add_stored, a->symbolizer);
	return 0;
}

int analysis_open_live(struct analysis *a, const char *path, struct intern_pool *pool,
		       const char *symfs, struct error *err)
{
	return open_analysis(a, NULL, path, pool, symfs, err);
}

int analysis_open_next(struct analysis *a, struct file_queue *q, struct intern_pool *pool,
		       const char *symfs, struct error *err)
{
	return open_analysis(a, q, NULL, pool, symfs, err);
}

void analysis_follow(const struct analysis *a)
{
	recording_follow(a->r);
	model_extend(a->model, a->r);
}

void analysis_warn(const struct analysis *a)
{
	symbolizer_warn(a->symbolizer);
	recording_warn(a->r);
}

void analysis_close(struct analysis *a)
{
	if (!a->r)
		return;
	analysis_warn(a);
	symbolizer_free(a->symbolizer);
	model_free(a->model);
	recording_close(a->r);
	a->r = NULL;
}
