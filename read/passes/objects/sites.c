#include "read/passes/objects/sites.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "symbols/demangle.h"

#define MAX_NAME_BYTES 256

/*
 * A rule such as "*alloc" or "tc_*" would be shorter, and would skip the user's own alloc_rows() or
 * tc_parse(). A bare prefix is used only where the language reserves it.
 */
static const char *const wrappers[] = {
	/* C, and the usual home-made ones */
	"?(x|e|z|s|g_|g_try_|my|my_|safe_|checked_|ck|ck_)@(m|c|re|z|v)alloc?(0|_n|0_n|array)",
	"?(x|e|g_|__)@(strdup|strndup|memdup|wcsdup|asprintf|vasprintf|asprintf_chk|vasprintf_chk)",
	"@(__libc_|__GI_|_obstack_)*",
	"@(x|)@(mmap|mmap64|memalign|aligned_alloc|getline|getdelim)",
	"@(malloc|alloc|allocator|mmap)_wrapper",
	/* jemalloc, tcmalloc and mimalloc */
	"@(je_|tc_|mi_|mi_heap_)@(@(m|c|z|v|pv|r|re|rez|rec)alloc|?(posix_)memalign|aligned_alloc|"
	"new|newarray|strdup|strndup)?(x|n|f|array)*(_small|_aligned|_at|_nothrow|_default|_n)",
	/* C++ and Rust */
	"operator new?(\\[\\])",
	"@(std|__gnu_cxx|thrust|boost::container|absl?(::lts_+([0-9]))::container_internal)::*",
	"?(__rustc::)@(__rust_|__rdl_|__rg_)@(alloc|realloc|alloc_zeroed)",
	/* Runtimes and libraries */
	"?(_)Py@(Mem|Object)_*@(alloc|Alloc|New|NewVar|Resize)",
	"@(?(_)PyType_GenericAlloc|pymalloc_?(re)alloc|pymalloc_pool_extend|allocate_from_new_pool|"
	"new_arena)",
	"sqlite3?(Db|Mem|Page)@(Malloc|Realloc)?(Zero|Raw|RawNN|OrFree)",
	"sqlite3_@(m|re)alloc?(64)",
	"ggc_@(?(internal_)?(cleared_)alloc?(_cleared|_atomic|_string|_no_dtor|_stat|_rtx_def_stat)"
	"|realloc|?(cleared_)vec_alloc)",
	"@(CRYPTO_|av_|av_fast_|av_buffer_|lzma_|ruby_x|kmp_|kmp_aligned_)?(m|c|z|re)alloc?(z|2|_"
	"zero|_array|_f|p)",
	"?(re)palloc?(0|_extended|_aligned|_huge)",
	/* CUDA's runtime and driver */
	"cuda@(Malloc?(Managed|Host|Pitch|3D|Array|3DArray|Async|FromPoolAsync)|HostAlloc|"
	"HostRegister)",
	"cuda@(MemPrefetchAsync|MemAdvise|Launch?(Cooperative)Kernel?(ExC))?(_v2|_ptsz)",
	"cuMem@(Alloc?(Managed|Host|Pitch|Async)|HostAlloc|PrefetchAsync|Advise)?(_v2|_ptsz)",
	"@(__cudart|libcudart_static_)*",
	/* umrec.h */
	"umrec_@(alloc|free)",
};

/* C++ programs may have a namespace core too, so these count only for Rust's functions. */
static const char *const rust_wrappers[] = {
	"@(core|alloc|std|hashbrown)::*",
	"<@(core|alloc|std|hashbrown)::!(* as *)",
	"<?(&?(mut ))@(@(core|alloc|std|hashbrown)::*|+([!:])) as @(core|alloc|std|hashbrown)::*",
};

/* A name can mislead, as that of a generic function does, but the file cannot. */
static const char *const wrapper_sources[] = {
	"*/include/c++/*",
	"/rustc/*",
	"/rust/deps/*",
	"?(*/)library/@(core|alloc|std)/src/*.rs",
};

static const char *const wrapper_libraries[] = { "libcuda.so*", "libcudart.so*", "libcupti.so*",
						 "libumrec*" };

/* "void ns::f<int>(int)" becomes "ns::f". */
static void bare_name(const char *function, char *out)
{
	size_t len = 0;
	int depth = 0;

	for (const char *at = function; *at && len < MAX_NAME_BYTES - 1; at++) {
		bool is_operator = len >= 8 && !memcmp(out + len - 8, "operator", 8);

		if (!strncmp(at, "(anonymous namespace)", 21)) {
			at += 20;
			continue;
		}
		if (!depth && (*at == '(' || *at == '.' || (is_operator && *at != ' ')))
			break;
		depth += *at == '<';
		if (!depth && *at == ' ' && !is_operator)
			len = 0;
		else if (!depth)
			out[len++] = *at;
		depth -= depth && *at == '>';
	}
	out[len] = '\0';
}

static bool matches_any(const char *const *patterns, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++) {
		if (!fnmatch(patterns[i], name, FNM_EXTMATCH))
			return true;
	}
	return false;
}

/* Without a file, it is the lack of parameters that tells Rust's names from those of C++. */
static bool is_rust(const char *function, const char *file)
{
	return file ? !fnmatch("*.rs", file, 0) : !function[function_name_len(function)];
}

/* A static CUDA runtime has hundreds of entry points, all of them in C and without debug data. */
static bool is_cuda_runtime(const char *function, const char *file)
{
	return !file && !fnmatch("cuda@(Malloc|Free|Mem|Host|Launch|Device|Stream|Event|Graph|[GS]"
				 "etDevice)*([[:alnum:]_])",
				 function, FNM_EXTMATCH);
}

bool is_allocator_wrapper(const char *function, const char *file, const struct names *extra)
{
	char name[MAX_NAME_BYTES];

	if (file && matches_any(wrapper_sources, ARRAY_LEN(wrapper_sources), file))
		return true;
	if (is_rust(function, file) &&
	    matches_any(rust_wrappers, ARRAY_LEN(rust_wrappers), function))
		return true;
	bare_name(function, name);
	return is_cuda_runtime(function, file) ||
	       matches_any(wrappers, ARRAY_LEN(wrappers), name) ||
	       (extra && matches_any((const char *const *)extra->items, extra->len, name));
}

enum {
	IS_SITE = 1,
	IS_WRAPPER,
};

static bool frame_is_wrapper(struct resolver *r, const struct source_place *frame)
{
	uint64_t known = map_get(&r->wrappers, (uintptr_t)frame);

	if (!known) {
		known = is_allocator_wrapper(frame->function ? frame->function : "", frame->file,
					     r->analysis->wrappers)
				? IS_WRAPPER
				: IS_SITE;
		map_put(&r->wrappers, (uintptr_t)frame, known);
	}
	return known == IS_WRAPPER;
}

/* The innermost of the functions at @l that is no wrapper, or NULL. */
static const struct source_place *own_frame(struct resolver *r, const struct location *l)
{
	const struct place *place = resolver_place(r, l, DETAIL_SOURCE);

	if (l->dso && !strncmp(basename(l->dso), "lib", 3) && strchr("cu", basename(l->dso)[3]) &&
	    matches_any(wrapper_libraries, ARRAY_LEN(wrapper_libraries), basename(l->dso)))
		return NULL;
	for (size_t i = 0; i < place->depth; i++) {
		if (!frame_is_wrapper(r, &place->frames[i]))
			return &place->frames[i];
	}
	return NULL;
}

static bool has_name(const struct source_place *frame)
{
	return frame && frame->function && !(frame->flags & NAME_IS_OFFSET);
}

/* In a stripped library, nameless code that one of its own wrappers called is a wrapper too. */
static const struct location *first_own(struct resolver *r)
{
	const struct location *first = NULL;

	array_for_each (l, &r->stack) {
		const struct source_place *frame = own_frame(r, l);

		if (first && (l->code != first->code || has_name(frame)))
			break;
		if (has_name(frame))
			return l;
		first = !frame ? NULL : first ? first : l;
	}
	return first;
}

static void describe(struct resolver *r, const struct location *l, const struct source_place *frame,
		     struct buffer *text)
{
	const char *dso = l->dso ? basename(l->dso) : "unknown";

	/* The line of an inlined wrapper would be no line of this function. */
	if (has_name(frame) && frame->file && !(frame->flags & NAME_LACKS_INLINES)) {
		buffer_printf(text, "%s %s:%u", frame->function, basename(frame->file),
			      frame->line);
		return;
	}
	if (has_name(frame)) {
		buffer_printf(text, "%s (%s)", frame->function, dso);
		return;
	}
	buffer_printf(text, "%s+0x%" PRIx64, dso, l->code ? l->offset : l->ip);
	while (++l < r->stack.items + r->stack.len) {
		const struct place *caller = resolver_place(r, l, DETAIL_FUNCTION);

		if (has_name(&caller->frames[caller->depth - 1])) {
			buffer_printf(text, " under %s", place_function(caller));
			return;
		}
	}
}

const char *site_of(struct resolver *r, const struct client_record *record)
{
	const struct source_place *frame;
	const struct location *l;
	struct buffer text = { 0 };
	const char *site;

	resolver_take_frames(r, record);
	if (!r->stack.len)
		return NULL;
	l = first_own(r);
	frame = l ? own_frame(r, l) : NULL;
	/* A stack of nothing but wrappers is named by the outermost. */
	if (!frame) {
		l = &r->stack.items[r->stack.len - 1];
		frame = resolver_place(r, l, DETAIL_SOURCE)->frames;
	}
	describe(r, l, frame, &text);
	site = symbolizer_intern(r->analysis->symbolizer, text.data, text.len);
	buffer_free(&text);
	return site;
}
