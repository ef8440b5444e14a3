#include "read/passes/gpu/kernel_name.h"

#include <ctype.h>
#include <xxhash.h>

#include "base/buffer.h"

/* Demanglers refuse longer names, and a record cuts those that are twice as long. */
#define LONG_NAME_BYTES 1000

/* A mangled name begins with the parts of the function's name, each after its length. */
static void put_function(struct buffer *text, const char *mangled)
{
	const char *at = mangled + strlen("_Z");
	bool is_nested = *at == 'N';

	for (at += is_nested;
	     isdigit((unsigned char)at[*at == 'L']) && (is_nested || !text->len);) {
		char *part;
		size_t len = strtoul(at + (*at == 'L'), &part, 10);
		bool is_anonymous = !strncmp(part, "_GLOBAL__N", strlen("_GLOBAL__N"));

		len = strnlen(part, len);
		buffer_printf(text, "%s%.*s", text->len ? "::" : "", is_anonymous ? -1 : (int)len,
			      is_anonymous ? "(anonymous namespace)" : part);
		at = part + len;
	}
}

const char *kernel_name(struct symbolizer *symbolizer, const struct client_record *r)
{
	const char *mangled = client_string(r, 0), *name;
	struct buffer text = { 0 };

	if (r->type != CLIENT_KERNEL)
		return NULL;
	name = symbolizer_demangle(symbolizer, mangled);
	if (strncmp(name, "_Z", 2) != 0 || strlen(mangled) < LONG_NAME_BYTES)
		return name;
	put_function(&text, mangled);
	if (text.len) {
		buffer_printf(&text, "<#%08x>", (uint32_t)XXH3_64bits(mangled, strlen(mangled)));
		name = symbolizer_intern(symbolizer, text.data, text.len);
	}
	buffer_free(&text);
	return name;
}
