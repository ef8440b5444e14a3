#include "read/file/limits.h"

#include <stdio.h>

#include "base/units.h"
#include "events/event.h"

static const struct {
	const char *what;
	uint64_t base, per_kib; /* of the file */
} table[LIMITS] = {
	[LIMIT_EVENTS] = { "events", MAX_EVENTS },
	[LIMIT_CPUS] = { "CPUs", MAX_CPUS },
	/* Each took the recorder a descriptor, and Linux gives a process no more by default. */
	[LIMIT_ACCOUNTS] = { "pairs of an event and a CPU", 1 << 20 },
	[LIMIT_IDS] = { "event ids", 1 << 21 },
	[LIMIT_RECORDS] = { "records", 2000000, 16 * KIB },
	[LIMIT_SIDEBAND] = { "side-band records", 500000, KIB },
	[LIMIT_GAPS] = { "gaps", 500000, KIB / 4 },
	[LIMIT_CLIENTS] = { "clients", 100000, KIB / 16 },
	[LIMIT_COLUMN_BYTES] = { "bytes of decompressed records", 64 * MIB, 256 * KIB },
	[LIMIT_OBJECT_BYTES] = { "bytes of metadata, ledgers and names", 32 * MIB, 64 * KIB },
	[LIMIT_RAW_BYTES] = { "bytes of decoded records", 256 * MIB, 64 * MIB },
	[LIMIT_UNPACKED_BYTES] = { "bytes of decompressed records", 256 * MIB, 4 * MIB },
	[LIMIT_OVERLAP_BYTES] = { "bytes of chunks that overlap in time", 640 * MIB, 128 * KIB },
	[LIMIT_SEARCHED_BYTES] = { "bytes under checksums that fail", 256 * MIB, 16 * KIB },
};

void limits_init(struct limits *l)
{
	const char *setting = getenv("UMREC_LIMITS");

	*l = (struct limits){ .lifted = setting && !strcmp(setting, "off") };
}

void limits_refuse(struct limits *l, const char *what, uint64_t most)
{
	if (!l->lifted && limits_hold(l))
		snprintf(l->passed, sizeof(l->passed), "%s %s", format_count(most).text, what);
}

bool limits_allow(struct limits *l, enum limit limit, uint64_t total)
{
	uint64_t most = table[limit].base + l->file_bytes / KIB * table[limit].per_kib;

	if (total <= most || l->lifted || !limits_hold(l))
		return limits_hold(l);
	snprintf(l->passed, sizeof(l->passed), "%s %s%s%s", format_count(most).text,
		 table[limit].what, table[limit].per_kib ? " in " : "",
		 table[limit].per_kib ? format_file_size(l->file_bytes).text : "");
	return false;
}

bool limits_charge(struct limits *l, enum limit limit, uint64_t more)
{
	l->used[limit] += MIN(more, UINT64_MAX - l->used[limit]);
	return limits_allow(l, limit, l->used[limit]);
}

int limits_check(const struct limits *l, const char *name, struct error *err)
{
	if (limits_hold(l))
		return 0;
	return fail(err,
		    "'%s' is past a limit: it has more than %s. Get a sound copy, or if you trust "
		    "this one, read it with UMREC_LIMITS=off.",
		    name, l->passed);
}
