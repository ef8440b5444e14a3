/*
 * The data that the page's script reads: one JSON object. Names are stored once, in a list, and
 * stand everywhere else as their positions in it.
 *
 * Each part of the page has a limit, and together they keep the file under 5 MB:
 *
 *   heat map      1.5 MB, and 0.25 MB for the names of its objects
 *   tables        0.6 MB
 *   rates         0.6 MB
 *   markers       0.5 MB, and 0.3 MB of counters
 *   breakdown     all that the others leave
 */
#pragma once

#include <xxhash.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/json.h"

#define PAGE_MAX_BYTES 4950000

/* What one name may take in the file. A longer one loses its middle. */
#define PAGE_NAME_BYTES 240

/* Set json.out and json.in_html, and zero the rest. */
struct page {
	struct json json;
	struct intern_pool pool;
	struct map positions; /* by the whole text, so two long names stay two */
	struct names names;
	size_t name_bytes; /* that the list takes in the file so far */
};

/* Returns the position of @text, from 1, or 0 for NULL. The text is escaped as for a terminal. */
size_t page_name(struct page *p, const char *text);
void page_put_name(struct page *p, const char *key, const char *text);

/* Writes @text whole, and escaped as a name is. */
void page_put_text(struct page *p, const char *key, const char *text);

/* Packed numbers and names. A trial only finds out their size, and leaves the page as it is. */
struct page_draft {
	struct page *page;
	bool is_trial;
	struct buffer bytes;
	struct map positions; /* by the address of a text */
	size_t new_names, name_bytes;
};

/* Appends the position of @text, which must stay where it is for as long as the draft. */
void page_draft_name(struct page_draft *d, const char *text);

/* Returns what the draft would add to the file. */
static inline size_t page_draft_size(const struct page_draft *d)
{
	return d->bytes.len / 3 * 4 + d->name_bytes;
}

void page_draft_free(struct page_draft *d);

/* Writes @bytes as a string in base64. */
void page_put_bytes(struct page *p, const char *key, const struct buffer *bytes);

/* Writes the list of names. Call it after every use of a name. */
void page_put_names(struct page *p);
void page_free(struct page *p);

/* Returns @data in base64. The caller frees the text. */
char *page_base64(const uint8_t *data, size_t len);

/* Appends a varint. The script reads it exactly up to 2^53. */
void page_pack(struct buffer *b, uint64_t number);

/* Returns @part of @whole from 0 to 1, also where the sums of a damaged file have wrapped. */
static inline double page_share(uint64_t part, uint64_t whole)
{
	return whole ? (double)MIN(part, whole) / (double)whole : 0;
}

/* Adds one word to a hash, for keys that are hashed a word at a time. */
static inline uint64_t page_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0xd6e8feb86659fd93ULL;
	hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

static inline uint64_t page_mix_text(uint64_t hash, const char *text)
{
	return XXH3_64bits_withSeed(text, strlen(text), hash);
}
