#include "symbols/code.h"

#include <fcntl.h>

#include "base/units.h"
#include "symbols/debug_files.h"

/* File times come from a coarse clock, so they lag ours by up to a tick. */
#define FILE_TIME_SLACK_NS (20 * NS_PER_MS)

void code_free(struct code *code)
{
	map_free_values(&code->rules);
	map_free(&code->stored);
	array_free(&code->variables);
	array_free(&code->segments);
	source_index_free(&code->source);
	function_index_free(&code->functions);
	jit_free(&code->jit);
	binary_close(code->binary);
	free(code);
}

/* Without a build id, only the same inode, untouched since, is proof. Deleting changes ctime. */
static bool is_untouched(const struct hit_code *id, const struct symbolizer_options *o,
			 const struct stat *st)
{
	struct timespec changed = st->st_nlink ? st->st_ctim : st->st_mtim;

	return o->same_host && st->st_ino == id->inode &&
	       changed.tv_sec * NS_PER_S + changed.tv_nsec <= id->seen_realtime_ns;
}

bool code_is_in(const struct code *code, const struct symbolizer_options *o, const struct binary *b)
{
	const struct hit_code *id = &code->id;

	return id->build_id.len ? build_id_equal(&b->build_id, &id->build_id)
				: is_untouched(id, o, &b->st);
}

/* Frees @path. */
static void try_binary(struct code *code, const struct symbolizer_options *o, char *path,
		       bool trusted)
{
	const struct hit_code *id = &code->id;
	struct binary *b = code->binary ? NULL : binary_open(path);

	free(path);
	if (b && ((trusted && !id->build_id.len) || code_is_in(code, o, b)))
		code->binary = b;
	else
		binary_close(b);
}

static struct debug_search search_for(const struct code *code, const struct symbolizer_options *o)
{
	return (struct debug_search){ code->id.path,
				      code->id.reachable_debug_path,
				      { o->symfs, code->id.root },
				      o->may_download };
}

static void open_file(struct code *code, const struct symbolizer_options *o)
{
	const struct hit_code *id = &code->id;
	struct debug_search search = search_for(code, o);
	struct stat st;

	if (id->reachable_path)
		try_binary(code, o, xstrdup(id->reachable_path), false);
	/* Whoever names a root vouches for those of its files that nothing can check. */
	if (o->symfs) {
		try_binary(code, o, xasprintf("%s%s", o->symfs, id->path), !code->stored.len);
		try_binary(code, o, xasprintf("%s/%s", o->symfs, basename(id->path)), false);
	}
	try_binary(code, o, xstrdup(id->path), false);
	if (!code->binary)
		code->binary = debug_find_copy(&id->build_id, o->may_download);
	if (code->binary)
		debug_find_file(code->binary, &search);
	else
		code->is_not_elf =
			!id->build_id.len && !stat(id->path, &st) && is_untouched(id, o, &st);
}

struct binary *code_binary(struct code *code, const struct symbolizer_options *options)
{
	if (code->tried)
		return code->binary;
	code->tried = true;
	if (!strcmp(code->id.path, "[vdso]") && options->same_kernel)
		code->binary = binary_open_vdso();
	else if (!code->id.is_jit && code->id.path[0] == '/')
		open_file(code, options);
	code->functions.binary = code->source.binary = code->binary;
	return code->binary;
}

void code_find_source(struct code *code, const struct symbolizer_options *options, uint64_t address,
		      struct source_frames *frames)
{
	struct debug_search search = search_for(code, options);

	if (!code->tried_dwarf) {
		code->tried_dwarf = true;
		code->source.lacks_supplement = !debug_find_supplement(code->binary, &search);
		code->problems |= code->source.lacks_supplement << PROBLEM_NO_SUPPLEMENT;
		code->problems |= binary_dwarf_is_unreadable(code->binary)
				  << PROBLEM_UNREADABLE_DWARF;
	}
	source_lookup(&code->source, address, frames);
	code->problems |= frames->lacks_dwo << PROBLEM_NO_DWO;
}

static uint64_t nanoseconds(struct statx_timestamp time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* Another process with the same id may have left a file before, or written one since. */
static bool was_written_by_process(const struct code *code, const struct symbolizer_options *o,
				   const char *path, int flags)
{
	struct statx st;

	if (statx(AT_FDCWD, path, flags, STATX_TYPE | STATX_MTIME | STATX_BTIME, &st) ||
	    !S_ISREG(st.stx_mode))
		return false;
	return o->symfs ||
	       (o->same_host &&
		nanoseconds(st.stx_mtime) + FILE_TIME_SLACK_NS >= code->id.seen_realtime_ns &&
		(!o->end_realtime_ns || !(st.stx_mask & STATX_BTIME) ||
		 nanoseconds(st.stx_btime) <= o->end_realtime_ns));
}

void code_read_jit_map(struct code *code, const struct symbolizer_options *options)
{
	char *path = xasprintf("%s%s", options->symfs ? options->symfs : "",
			       code->id.reachable_path ? code->id.reachable_path : code->id.path);

	if (was_written_by_process(code, options, path, AT_SYMLINK_NOFOLLOW) &&
	    !jit_read_map(&code->jit, path, options->pool))
		code->problems |= 1 << PROBLEM_JIT_MAP_TOO_LARGE;
	free(path);
}

void code_read_jit_dump(struct code *code, const struct symbolizer_options *options)
{
	struct jit_life life = { code->id.seen_realtime_ns,
				 unknown_if_zero(options->end_realtime_ns), options->same_kernel };
	char *path;

	if (!code->id.jit_dump_path)
		return;
	path = xasprintf("%s%s", options->symfs ? options->symfs : "", code->id.jit_dump_path);
	if (was_written_by_process(code, options, path, 0))
		jit_read_dump(&code->jit, path, &life, options->pool);
	free(path);
}
