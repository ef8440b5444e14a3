#include "report/stable_names.h"

#include "base/alloc.h"
#include "base/message.h"

#define CLONES                                                                                     \
	" \\[clone [^]]*]|\\.(isra|constprop|part|lto_priv|llvm)\\.[0-9]+|\\.cold(\\.[0-9]+)?$"
#define RUST_HASH "::h[0-9a-f]{16}"

/* A match is removed, except for the pattern's first group. */
static const char *const patterns[NAME_KINDS] = {
	[NAME_PLAIN] = "^()$",
	[NAME_EVENT] = "():[ukhpPGHISDW]+$",
	[NAME_FUNCTION] = "()" CLONES "|" RUST_HASH,
	[NAME_SITE] = "()" CLONES "|" RUST_HASH "|:[0-9]+$| \\(deleted\\)| \\([^()]*\\)$",
	[NAME_FILE] = "(\\.so|^perf|^jit|^jitted)((\\.[0-9]+)+$|(-[0-9]+)+)| \\(deleted\\)$",
};

void stable_names_init(struct stable_names *n, struct intern_pool *pool)
{
	*n = (struct stable_names){ pool };
	for (int kind = 0; kind < NAME_KINDS; kind++) {
		if (regcomp(&n->unstable[kind], patterns[kind], REG_EXTENDED))
			out_of_memory();
	}
}

void stable_names_fini(struct stable_names *n)
{
	for (int kind = 0; kind < NAME_KINDS; kind++) {
		regfree(&n->unstable[kind]);
		map_free(&n->known[kind]);
	}
}

const char *stable_name(struct stable_names *n, enum name_kind kind, const char *name)
{
	const char *stable = map_get_ptr(&n->known[kind], (uintptr_t)name);
	regmatch_t at[2];
	char *text;

	if (stable || !name)
		return stable;
	text = xstrdup(kind == NAME_FILE && *name == '/' ? basename(name) : name);
	while (*text && !regexec(&n->unstable[kind], text, ARRAY_LEN(at), at, 0)) {
		const char *rest = text + at[0].rm_eo;

		memmove(text + MAX(at[0].rm_so, at[1].rm_eo), rest, strlen(rest) + 1);
	}
	stable = intern_string(n->pool, text);
	map_put(&n->known[kind], (uintptr_t)name, (uintptr_t)stable);
	free(text);
	return stable;
}
