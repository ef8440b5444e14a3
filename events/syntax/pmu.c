#include "events/syntax/pmu.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/file.h"

void pmu_list_load(struct pmu_list *list, const char *sysfs)
{
	struct names names = file_list("%s/bus/event_source/devices", sysfs);

	*list = (struct pmu_list){ 0 };
	array_for_each (name, &names) {
		struct pmu *pmu = array_push(list);
		struct cpumask cpus;
		bool lists_cores;

		pmu->name = xstrdup(*name);
		pmu->dir = xasprintf("%s/bus/event_source/devices/%s", sysfs, *name);
		pmu->type = file_read_number(PERF_TYPE_RAW, "%s/type", pmu->dir);
		lists_cores = cpumask_read(&cpus, "%s/cpus", pmu->dir);
		if (lists_cores || cpumask_read(&cpus, "%s/cpumask", pmu->dir))
			pmu->cpus = xmemdup(&cpus, sizeof(cpus));
		pmu->is_core = lists_cores || !strcmp(*name, "cpu");
		list->cores += pmu->is_core;
	}
	names_free(&names);
}

void pmu_list_free(struct pmu_list *list)
{
	array_for_each (pmu, list) {
		free(pmu->name);
		free(pmu->dir);
		free(pmu->cpus);
	}
	array_free(list);
}

const struct pmu *pmu_find(const struct pmu_list *list, const char *name)
{
	array_for_each (pmu, list) {
		if (!strcasecmp(pmu->name, name))
			return pmu;
	}
	return NULL;
}

/* Nothing in sysfs tells this, so such PMUs are known by the start of their names. */
bool pmu_needs_aux_ring(const struct pmu *pmu)
{
	static const char *const tracers[] = { "intel_pt", "intel_bts", "arm_spe",
					       "cs_etm",   "hisi_ptt",	"vpa_dtl" };

	for (size_t i = 0; i < ARRAY_LEN(tracers); i++) {
		if (!strncmp(pmu->name, tracers[i], strlen(tracers[i])))
			return true;
	}
	return false;
}

struct event *pmu_add_event(const struct pmu *pmu, struct event_list *list, const char *name)
{
	struct event *e = event_list_add(list, name, pmu->type, 0);

	if (pmu->cpus)
		e->cpus = xmemdup(pmu->cpus, sizeof(*pmu->cpus));
	return e;
}

char *pmu_event_terms(const struct pmu *pmu, const char *name)
{
	char *terms = file_read_text("%s/events/%s", pmu->dir, name);
	struct names all = terms ? (struct names){ 0 } : file_list("%s/events", pmu->dir);

	array_for_each (other, &all) {
		if (!terms && !strcasecmp(*other, name))
			terms = file_read_text("%s/events/%s", pmu->dir, *other);
	}
	names_free(&all);
	return terms;
}

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
	if (!strcmp(name, "config"))
		return &attr->config;
	if (!strcmp(name, "config1"))
		return &attr->config1;
	return strcmp(name, "config2") ? NULL : &attr->config2;
}

static int unknown_term(const struct pmu *pmu, const char *term, struct error *err)
{
	struct names terms = file_list("%s/format", pmu->dir);
	struct buffer known = { 0 };

	array_for_each (name, &terms)
		buffer_printf(&known, "%s, ", *name);
	error_format(err, true,
		     "PMU '%s' has no term or event '%s'. Its terms: %sconfig, period, freq, name.",
		     pmu->name, term, buffer_string(&known));
	buffer_free(&known);
	names_free(&terms);
	return -1;
}

/* @format reads "config:0-7,32-35": the value's bits fill those places, lowest first. */
static int place_bits(char *format, const char *term, uint64_t value, struct perf_event_attr *attr,
		      struct error *err)
{
	char *ranges = format;
	__u64 *field = config_field(attr, strsep(&ranges, ":"));
	uint64_t rest = value;
	struct cpumask places; /* the same list syntax */

	if (!field || !ranges || !cpumask_parse(&places, ranges) || cpumask_next(&places, 64) >= 0)
		return fail(err, "term '%s' goes in '%s', which umrec cannot set.", term, format);
	cpumask_for_each (bit, &places) {
		*field = (*field & ~(1ULL << bit)) | (rest & 1) << bit;
		rest >>= 1;
	}
	if (rest)
		return fail_usage(err, "%s=%#" PRIx64 " is too large: the term has %d bits.", term,
				  value, cpumask_count(&places));
	return 0;
}

int pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value,
		 struct perf_event_attr *attr, struct error *err)
{
	__u64 *field = config_field(attr, term);
	char *format;
	int rc;

	if (field) {
		*field = value;
		return 0;
	}
	format = file_read_text("%s/format/%s", pmu->dir, term);
	if (!format)
		return unknown_term(pmu, term, err);
	rc = place_bits(format, term, value, attr, err);
	free(format);
	return rc;
}
