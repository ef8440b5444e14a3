/* Numbers as people type and read them. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

/* This value stands for a figure that was not measured. JSON shows it as null. */
#define UNKNOWN UINT64_MAX

static inline uint64_t unknown_if_zero(uint64_t value)
{
	return value ? value : UNKNOWN;
}

static inline uint64_t sum_known(uint64_t a, uint64_t b)
{
	return a == UNKNOWN || b == UNKNOWN ? UNKNOWN : a + b;
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Parses an unsigned number, in decimal or after 0x. Only white space may surround it. */
bool parse_u64(const char *text, uint64_t *value);

/* Parses a number as parse_u64() does, or one with a decimal multiplier: 10k, 1.5M. */
bool parse_count(const char *text, uint64_t *value);

/* Parses a size: 4096, 512B, 8M, 8m, 8MB, 8MiB, "8 MiB", 1.5G. Multipliers are powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes);

/* Parses a duration: 250ms, 1.5s, 10min, 1h30m, 7d. A number without a unit counts in @unit_ns. */
bool parse_duration(const char *text, uint64_t unit_ns, uint64_t *ns);

/* A formatted number. It is returned by value, so format_count(n).text can be an argument. */
struct figure {
	char text[32];
};

struct figure format_count(uint64_t count);		     /* 1,234,567 */
struct figure format_file_size(uint64_t bytes);		     /* 1.9 MB */
struct figure format_memory(uint64_t bytes);		     /* 512 KiB */
struct figure format_duration(uint64_t ns);		     /* 2.3 us, 81 ms, 3.10 s */
struct figure format_percent(uint64_t part, uint64_t whole); /* never rounds to 0% or 100% */

static inline double percent(uint64_t part, uint64_t whole)
{
	if (part == UNKNOWN)
		return NAN;
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
