#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/alloc.h"

struct unit {
	const char *name;
	uint64_t scale;
};

static const char *skip_space(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

bool parse_u64(const char *text, uint64_t *value)
{
	char *end;

	text = skip_space(text);
	if (!isdigit((unsigned char)*text))
		return false;
	errno = 0;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	return !errno && !*skip_space(end);
}

/* @units ends with a NULL name. An empty name is the unit of a bare number. */
static bool parse_scaled(const char *text, const struct unit *units, uint64_t *value)
{
	long double number;
	size_t len;
	char *end;

	text = skip_space(text);
	if (!isdigit((unsigned char)*text) && *text != '.')
		return false;
	number = strtold(text, &end);
	if (end == text)
		return false;
	text = skip_space(end);
	len = strcspn(text, " \t\r\n");
	if (*skip_space(text + len))
		return false;
	for (; units->name; units++) {
		if (strlen(units->name) != len || strncasecmp(text, units->name, len) != 0)
			continue;
		number *= units->scale;
		if (number >= 0x1p63L)
			return false;
		*value = (uint64_t)(number + 0.5L);
		return true;
	}
	return false;
}

bool parse_count(const char *text, uint64_t *value)
{
	static const struct unit units[] = {
		{ "k", 1000 }, { "m", 1000000 }, { "g", 1000000000 }, { NULL, 0 }
	};

	return parse_u64(text, value) || parse_scaled(text, units, value);
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ "b", 1 },	     { "k", KIB },	   { "kb", KIB },  { "kib", KIB },
		{ "m", MIB },	     { "mb", MIB },	   { "mib", MIB }, { "g", KIB * MIB },
		{ "gb", KIB * MIB }, { "gib", KIB * MIB }, { NULL, 0 },
	};

	return parse_u64(text, bytes) || parse_scaled(text, units, bytes);
}

/* Returns the length of the first number and its unit, as in the "1h" of "1h30m". */
static size_t first_term_len(const char *text)
{
	char *end;

	strtold(text, &end);
	end += strspn(end, " \t");
	return end + strcspn(end, "0123456789.") - text;
}

bool parse_duration(const char *text, uint64_t unit_ns, uint64_t *ns)
{
	const uint64_t minute = 60 * NS_PER_S, hour = 60 * minute, day = 24 * hour;
	const struct unit units[] = {
		{ "", unit_ns },	 { "ns", 1 },		{ "nsec", 1 },
		{ "us", 1000 },		 { "\u00b5s", 1000 },	{ "usec", 1000 },
		{ "ms", NS_PER_MS },	 { "msec", NS_PER_MS }, { "s", NS_PER_S },
		{ "sec", NS_PER_S },	 { "secs", NS_PER_S },	{ "second", NS_PER_S },
		{ "seconds", NS_PER_S }, { "m", minute },	{ "min", minute },
		{ "mins", minute },	 { "minute", minute },	{ "minutes", minute },
		{ "h", hour },		 { "hr", hour },	{ "hrs", hour },
		{ "hour", hour },	 { "hours", hour },	{ "d", day },
		{ "day", day },		 { "days", day },	{ NULL, 0 },
	};
	uint64_t sum = 0, term_ns = 0;
	bool is_sound;

	if (parse_scaled(text, units, ns))
		return true;
	/* In a sum, every number needs its unit: "1h30" could mean minutes or seconds. */
	do {
		size_t len = first_term_len(text);
		char *term = xstrndup(text, len);

		is_sound = parse_scaled(term, units + 1, &term_ns) && (sum += term_ns) <= INT64_MAX;
		free(term);
		text += len;
	} while (is_sound && *text);
	if (is_sound)
		*ns = sum;
	return is_sound;
}

struct figure format_count(uint64_t count)
{
	struct figure out = { "unknown" };
	char digits[24], *at = out.text;
	int len;

	if (count == UNKNOWN)
		return out;
	len = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	for (int i = 0; i < len; i++) {
		if (i && (len - i) % 3 == 0)
			*at++ = ',';
		*at++ = digits[i];
	}
	*at = '\0';
	return out;
}

static struct figure format_scaled(uint64_t amount, double step, const char *const names[5])
{
	struct figure out = { "unknown" };
	double value = (double)amount;
	int unit = 0;

	if (amount == UNKNOWN)
		return out;
	for (; value >= step && unit < 4; unit++)
		value /= step;
	snprintf(out.text, sizeof(out.text), "%.*f %s", value < 10 && value != (int)value, value,
		 names[unit]);
	return out;
}

struct figure format_file_size(uint64_t bytes)
{
	return format_scaled(bytes, 1000, (const char *[]){ "B", "kB", "MB", "GB", "TB" });
}

struct figure format_memory(uint64_t bytes)
{
	return format_scaled(bytes, 1024, (const char *[]){ "B", "KiB", "MiB", "GiB", "TiB" });
}

struct figure format_duration(uint64_t ns)
{
	struct figure out;

	if (ns < NS_PER_S || ns == UNKNOWN)
		return format_scaled(ns, 1000, (const char *[]){ "ns", "us", "ms", "s", "ks" });
	snprintf(out.text, sizeof(out.text), "%.2f s", (double)ns / NS_PER_S);
	return out;
}

struct figure format_percent(uint64_t part, uint64_t whole)
{
	double share = percent(part, whole);
	struct figure out;

	if (part == UNKNOWN)
		return (struct figure){ "unknown" };
	if (part && share < 0.05)
		return (struct figure){ "<0.1%" };
	if (part < whole && share >= 99.95)
		return (struct figure){ ">99.9%" };
	snprintf(out.text, sizeof(out.text), "%.1f%%", share);
	return out;
}
