#include "export/html/page.h"

#include "base/text.h"
#include "format/varint.h"

#define ELLIPSIS "\xe2\x80\xa6"

/* In the file. text_escape() has dealt with everything else that JSON would expand. */
static size_t byte_cost(char c)
{
	return c == '<' ? 6 : c == '"' || c == '\\' ? 2 : 1;
}

static size_t text_cost(const char *text)
{
	size_t cost = 0;

	while (*text)
		cost += byte_cost(*text++);
	return cost;
}

static bool continues_character(char c)
{
	return (c & 0xc0) == 0x80;
}

/* Paths differ at their ends and templates at their starts, so both are kept. Takes @text. */
static char *shorten(char *text)
{
	size_t head = 0, tail = strlen(text), cost = 0;
	char *shorter;

	if (text_cost(text) <= PAGE_NAME_BYTES)
		return text;
	while ((cost += byte_cost(text[head])) < PAGE_NAME_BYTES * 2 / 3)
		head++;
	while ((cost += byte_cost(text[tail - 1])) < PAGE_NAME_BYTES - sizeof(ELLIPSIS))
		tail--;
	while (continues_character(text[head]))
		head--;
	while (continues_character(text[tail]))
		tail++;
	shorter = xasprintf("%.*s" ELLIPSIS "%s", (int)head, text, text + tail);
	free(text);
	return shorter;
}

/* Returns what @name takes in the list of names. */
static size_t name_cost(const char *name)
{
	return text_cost(name) + strlen("\"\",");
}

size_t page_name(struct page *p, const char *text)
{
	uintptr_t kept = (uintptr_t)intern_string(&p->pool, text);

	if (kept && !map_get(&p->positions, kept)) {
		p->name_bytes += name_cost(*array_push(&p->names) = shorten(text_escape(text)));
		map_put(&p->positions, kept, p->names.len);
	}
	return map_get(&p->positions, kept);
}

void page_put_text(struct page *p, const char *key, const char *text)
{
	char *safe = text_escape(text);

	json_string(&p->json, key, safe);
	free(safe);
}

/* A trial counts a name even if the page has it, so that it never gives too small a size. */
void page_draft_name(struct page_draft *d, const char *text)
{
	if (text && !map_get(&d->positions, (uintptr_t)text)) {
		char *name = shorten(text_escape(text));

		d->name_bytes += name_cost(name);
		map_put(&d->positions, (uintptr_t)text,
			d->is_trial ? d->page->names.len + ++d->new_names
				    : page_name(d->page, text));
		free(name);
	}
	page_pack(&d->bytes, map_get(&d->positions, (uintptr_t)text));
}

void page_draft_free(struct page_draft *d)
{
	buffer_free(&d->bytes);
	map_free(&d->positions);
}

void page_put_name(struct page *p, const char *key, const char *text)
{
	json_count(&p->json, key, page_name(p, text));
}

char *page_base64(const uint8_t *data, size_t len)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char *text = xcalloc(len / 3 + 2, 4), *at = text;

	for (size_t i = 0; i < len; i += 3) {
		size_t taken = MIN(len - i, 3);
		uint32_t bits = 0;

		for (size_t j = 0; j < taken; j++)
			bits |= (uint32_t)data[i + j] << (16 - 8 * j);
		for (size_t j = 0; j < 4; j++)
			*at++ = j <= taken ? digits[bits >> (18 - 6 * j) & 63] : '=';
	}
	return text;
}

void page_put_bytes(struct page *p, const char *key, const struct buffer *bytes)
{
	char *text = page_base64(bytes->data, bytes->len);

	json_string(&p->json, key, text);
	free(text);
}

void page_pack(struct buffer *b, uint64_t number)
{
	uint8_t *start = buffer_reserve(b, VARINT_MAX_BYTES);

	b->len += varint_put(start, number) - start;
}

void page_put_names(struct page *p)
{
	json_begin_array(&p->json, "names");
	json_null(&p->json, NULL);
	array_for_each (name, &p->names)
		json_string(&p->json, NULL, *name);
	json_end_array(&p->json);
}

void page_free(struct page *p)
{
	intern_free(&p->pool);
	map_free(&p->positions);
	names_free(&p->names);
}
