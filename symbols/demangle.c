#include "symbols/demangle.h"

/* libiberty declares an xrealloc() of its own, so this file cannot include base/alloc.h. */
#include <demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* The demangler's use of the stack grows with the length of a symbol. */
#define MAX_SYMBOL_BYTES 4096

struct output {
	char *text;
	size_t len, size;
	jmp_buf full;
};

/* A short symbol can refer back to itself so often that its name would take hours to print. */
static void append(const char *piece, size_t len, void *output)
{
	struct output *o = output;
	size_t room = o->size - 1 - o->len, taken = len < room ? len : room;

	memcpy(o->text + o->len, piece, taken);
	o->len += taken;
	o->text[o->len] = '\0';
	if (taken < len)
		longjmp(o->full, 1);
}

/* Rust's older scheme is also valid C++, so Rust is tried first. */
static bool decode(const char *symbol, struct output *o)
{
	if (setjmp(o->full) || rust_demangle_callback(symbol, 0, append, o))
		return true;
	o->len = 0;
	return symbol[1] == 'Z' &&
	       cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT, append, o);
}

void demangle(const char *symbol, char *out, size_t size)
{
	struct output o = { .text = out, .size = size };
	size_t len = strcspn(symbol, "@");
	const char *suffix = strcmp(symbol + len, "@plt") ? "" : "@plt";
	char bare[MAX_SYMBOL_BYTES];

	snprintf(bare, sizeof(bare), "%.*s", (int)len, symbol);
	if (bare[0] == '_' && (bare[1] == 'Z' || bare[1] == 'R') && decode(bare, &o))
		snprintf(out + o.len, size - o.len, "%s", suffix);
	else
		snprintf(out, size, "%.*s%s", (int)len, symbol, suffix);
}

static bool ends_with(const char *start, const char *end, const char *word)
{
	size_t len = strlen(word);

	return (size_t)(end - start) >= len && !memcmp(end - len, word, len);
}

/*
 * The parameters are the last parentheses, if only qualifiers follow. Earlier ones belong to the
 * name: "(anonymous namespace)::f", "operator()", a lambda's enclosing function, Go's "(*T).f".
 */
int function_name_len(const char *function)
{
	const char *close = strrchr(function, ')'), *open = close;
	int whole = (int)strlen(function);

	if (!close || (close[1] && close[1] != ' ' && close[1] != '@') || strpbrk(close, ":>"))
		return whole;
	for (int depth = 1; depth && open > function;) {
		open--;
		depth += (*open == ')') - (*open == '(');
	}
	if (open == function || open[-1] == ' ' || ends_with(function, open, "operator"))
		return whole;
	return (int)(open - function);
}
