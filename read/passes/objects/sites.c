#include "read/passes/objects/sites.h"

#include <fnmatch.h>
#include <inttypes.h>

#define MAX_NAME_BYTES 256

/* A rule such as "*alloc" would be shorter, and would skip the user's own alloc_rows(). */
static const char *const wrappers[] = {
	/* C, and the usual home-made ones */
	"?(x|e|z|s|g_|g_try_|my|my_|safe_|checked_|ck|ck_)@(m|c|re|z|v)alloc?(0|_n|0_n|array)",
	"?(x|e|g_|__)@(strdup|strndup|memdup|wcsdup|asprintf|vasprintf|asprintf_chk|vasprintf_chk)",
	"@(__libc_|__GI_|je_|tc_|mi_|_obstack_)*",
	"@(x|)@(mmap|mmap64|memalign|aligned_alloc|getline|getdelim)",
	"@(malloc|alloc|allocator|mmap)_wrapper",
	/* C++ and Rust */
	"operator new*",
	"@(std|__gnu_cxx|alloc|core|thrust|boost::container|absl::container_internal)::*",
	"@(__rust_|__rdl_)*",
	/* Runtimes and libraries */
	"?(_)Py@(Mem|Object)_*@(alloc|Alloc|New|NewVar|Resize)",
	"@(PyType_GenericAlloc|pymalloc_*|allocate_from_new_pool|new_arena)",
	"sqlite3*@(Malloc|Realloc|_malloc|_realloc)*",
	"@(ggc_*alloc*|CRYPTO_*alloc|av_*alloc*|lzma_alloc*|ruby_x*alloc*|palloc*|kmp_*alloc)",
	/* CUDA's runtime and driver, and umrec */
	"@(cuda[A-Z]|cuMem|cupti|__cudart|libcudart_static_|umrec_)*",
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

bool is_allocator_wrapper(const char *function, const char *file, const struct names *extra)
{
	char name[MAX_NAME_BYTES];

	if (file && strstr(file, "/include/c++/"))
		return true;
	bare_name(function, name);
	return matches_any(wrappers, ARRAY_LEN(wrappers), name) ||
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

/* In a stripped library, nameless code that one of its own wrappers called is a wrapper too. */
static const struct location *first_own(struct resolver *r)
{
	const struct location *first = NULL;

	array_for_each (l, &r->stack) {
		const struct source_place *frame = own_frame(r, l);

		if (first && (l->code != first->code || (frame && frame->function)))
			break;
		if (frame && frame->function)
			return l;
		first = !frame ? NULL : first ? first : l;
	}
	return first;
}

static void describe(struct resolver *r, const struct location *l, const struct source_place *frame,
		     struct buffer *text)
{
	const char *dso = l->dso ? basename(l->dso) : "unknown";

	if (frame->function && frame->file) {
		buffer_printf(text, "%s %s:%u", frame->function, basename(frame->file),
			      frame->line);
		return;
	}
	if (frame->function) {
		buffer_printf(text, "%s (%s)", frame->function, dso);
		return;
	}
	buffer_printf(text, "%s+0x%" PRIx64, dso, l->code ? l->offset : l->ip);
	while (++l < r->stack.items + r->stack.len) {
		const char *caller = place_function(resolver_place(r, l, DETAIL_FUNCTION));

		if (caller) {
			buffer_printf(text, " under %s", caller);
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
