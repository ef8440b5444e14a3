#include "events/syntax/generic.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/alloc.h"

static const struct {
	const char *name;
	uint32_t type;
	uint64_t config;
} named[] = {
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS },
	{ "emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS },
	{ "dummy", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY },
	{ "cgroup-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
	{ "ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "idle-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "idle-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
};

/* CACHE-OPERATION, as in LLC-loads and dTLB-store-misses. Both tables are in the kernel's order. */
static const char *const caches[] = { "L1-dcache-", "L1-icache-", "LLC-", "dTLB-",
				      "iTLB-",	    "branch-",	  "node-" };
static const char *const operations[][2] = { { "loads", "load-misses" },
					     { "stores", "store-misses" },
					     { "prefetches", "prefetch-misses" } };

static bool find_cache_event(const char *name, uint64_t *config)
{
	for (size_t cache = 0; cache < ARRAY_LEN(caches); cache++) {
		size_t len = strlen(caches[cache]);

		if (strncasecmp(name, caches[cache], len) != 0)
			continue;
		for (size_t i = 0; i < 2 * ARRAY_LEN(operations); i++) {
			if (!strcasecmp(name + len, operations[i / 2][i % 2])) {
				*config = cache | (i / 2) << 8 | (i % 2) << 16;
				return true;
			}
		}
	}
	return false;
}

static bool find_raw_event(const char *name, uint64_t *config)
{
	size_t digits;

	if (*name++ != 'r')
		return false;
	name += strncmp(name, "0x", 2) ? 0 : 2;
	digits = strspn(name, "0123456789abcdefABCDEF");
	if (!digits || digits > 16 || name[digits])
		return false;
	*config = strtoull(name, NULL, 16);
	return true;
}

bool generic_event_find(const char *name, uint32_t *type, uint64_t *config)
{
	for (size_t i = 0; i < ARRAY_LEN(named); i++) {
		if (!strcasecmp(name, named[i].name)) {
			*type = named[i].type;
			*config = named[i].config;
			return true;
		}
	}
	*type = PERF_TYPE_HW_CACHE;
	if (find_cache_event(name, config))
		return true;
	*type = PERF_TYPE_RAW;
	return find_raw_event(name, config);
}

void generic_event_respell(char *text)
{
	size_t len = strcspn(text, ":/");
	char *name = xstrndup(text, len);
	uint64_t config;

	for (size_t i = 0; i < ARRAY_LEN(named); i++) {
		if (!strcasecmp(name, named[i].name))
			memcpy(text, named[i].name, len);
	}
	if (find_cache_event(name, &config)) {
		char *usual = xasprintf("%s%s", caches[config & 255],
					operations[config >> 8 & 255][config >> 16]);

		memcpy(text, usual, len);
		free(usual);
	}
	free(name);
}

const char *generic_event_name(uint32_t type, uint64_t config)
{
	for (size_t i = 0; i < ARRAY_LEN(named); i++) {
		if (named[i].type == type && named[i].config == config)
			return named[i].name;
	}
	return NULL;
}

void generic_event_suggest(struct suggestion *s)
{
	for (size_t i = 0; i < ARRAY_LEN(named); i++)
		suggestion_offer(s, named[i].name);
}
