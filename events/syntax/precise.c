#include "events/syntax/precise.h"

#include <inttypes.h>

#include "base/file.h"
#include "events/syntax/terms.h"

/* Faster loads are plain L1 hits, and would crowd out the ones that matter. */
#define DEFAULT_LATENCY 30
#define IBS_LEAST_LATENCY 128
#define IBS_MOST_LATENCY 2048

/* Large PEBS needs a fixed period. A prime keeps no step with a loop. */
#define LOAD_PERIOD 10009
#define STORE_PERIOD 100003
/* IBS interrupts for each sample: 4,000 times a second at 3 GHz. It drops the low four bits. */
#define IBS_PERIOD (16 * 46877)

/* MEM_UOPS_RETIRED.L2_MISS_LOADS. On a Xeon Phi, the L2 is the last cache. */
#define PHI_L2_MISSES "event=0x04,umask=0x04"

struct builder {
	struct event_list *list;
	uint64_t least_latency;
	bool set_period, hybrid;
	struct error *err;
};

static bool has_file(const struct pmu *pmu, const char *name)
{
	char *text = file_read_text("%s/%s", pmu->dir, name);
	bool found = text != NULL;

	free(text);
	return found;
}

static bool is_xeon_phi(const struct pmu *pmu)
{
	char *name = file_read_text("%s/caps/pmu_name", pmu->dir);
	bool is_phi = name && !strcmp(name, "knights-landing");

	free(name);
	return is_phi;
}

static struct event *add_named(struct builder *b, const struct pmu *pmu, const char *name)
{
	char *full = b->hybrid ? xasprintf("%s/%s/", pmu->name, name) : xstrdup(name);
	struct event *e = pmu_add_event(pmu, b->list, full);

	free(full);
	return e;
}

static struct event *add(struct builder *b, const struct pmu *pmu, const char *name,
			 uint64_t period)
{
	struct event *e = add_named(b, pmu, name);

	e->attr.sample_period = b->set_period ? period : 0;
	e->attr.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_STRUCT;
	e->memory_only = true;
	return e;
}

static int add_pebs(struct builder *b, const struct pmu *pmu, const char *name, uint64_t period)
{
	struct event *e = add(b, pmu, name, period);

	e->max_precise = true;
	return event_apply_terms(e, pmu, name, b->err);
}

static int add_intel(struct builder *b, const struct pmu *pmu)
{
	size_t leader = b->list->len;
	struct event *loads;

	/*
	 * Where this event exists, loads report their source only if it leads their group. It need
	 * only count. If it were precise, it could take the one counter that stores can use.
	 */
	if (has_file(pmu, "events/mem-loads-aux")) {
		struct event *helper = add_named(b, pmu, "mem-loads-aux");

		helper->role = ROLE_HELPER;
		if (event_apply_terms(helper, pmu, "mem-loads-aux", b->err))
			return -1;
	}
	if (add_pebs(b, pmu, "mem-loads", LOAD_PERIOD))
		return -1;
	loads = &b->list->items[b->list->len - 1];
	loads->leader = leader;
	if (pmu_set_term(pmu, "ldlat", b->least_latency ? b->least_latency : DEFAULT_LATENCY,
			 &loads->attr, b->err))
		return -1;
	return has_file(pmu, "events/mem-stores") ? add_pebs(b, pmu, "mem-stores", STORE_PERIOD)
						  : 0;
}

/* Its PEBS gives a load's address, but neither the source nor the latency. */
static int add_xeon_phi(struct builder *b, const struct pmu *pmu)
{
	struct event *e;

	if (b->least_latency)
		return fail_usage(b->err, "a Xeon Phi does not time loads, so --mem samples those "
					  "that miss the L2. Leave out --ldlat.");
	e = add(b, pmu, "l2-miss-loads", LOAD_PERIOD);
	e->attr.sample_type = PERF_SAMPLE_ADDR;
	e->max_precise = true;
	return event_apply_terms(e, pmu, PHI_L2_MISSES, b->err);
}

static int add_ibs(struct builder *b, const struct pmu *pmu)
{
	struct event *e = add(b, pmu, "ibs_op", IBS_PERIOD);

	e->is_ibs = true;
	/* Without this filter IBS cannot leave out the kernel, so it must not be asked to. */
	e->modes_given = !has_file(pmu, "format/swfilt");
	if (!e->modes_given && pmu_set_term(pmu, "swfilt", 1, &e->attr, b->err))
		return -1;
	if (!b->least_latency)
		return 0;
	if (!has_file(pmu, "format/ldlat") || b->least_latency < IBS_LEAST_LATENCY ||
	    b->least_latency > IBS_MOST_LATENCY)
		return fail_usage(b->err,
				  "this CPU cannot filter loads at %" PRIu64
				  " cycles: IBS does so from Zen 5, "
				  "and from %d to %d cycles. Leave out --ldlat.",
				  b->least_latency, IBS_LEAST_LATENCY, IBS_MOST_LATENCY);
	return pmu_set_term(pmu, "ldlat", b->least_latency, &e->attr, b->err);
}

int event_list_add_memory(struct event_list *list, const char *sysfs, uint64_t least_latency,
			  bool set_period, struct error *err)
{
	struct builder b = { list, least_latency, set_period, .err = err };
	size_t before = list->len;
	struct pmu_list pmus;
	int rc = 0;

	pmu_list_load(&pmus, sysfs);
	b.hybrid = pmus.cores > 1;
	array_for_each (pmu, &pmus) {
		/* A virtual machine can show the events and no precision. */
		bool has_pebs =
			pmu->is_core && file_read_number(1, "%s/caps/max_precise", pmu->dir);

		if (!rc && has_pebs && has_file(pmu, "events/mem-loads"))
			rc = add_intel(&b, pmu);
		else if (!rc && has_pebs && is_xeon_phi(pmu))
			rc = add_xeon_phi(&b, pmu);
		else if (!rc && !strcmp(pmu->name, "ibs_op"))
			rc = add_ibs(&b, pmu);
	}
	if (!rc && list->len == before)
		rc = fail(err,
			  "--mem needs Intel PEBS or AMD IBS, and %s. Page faults show which "
			  "memory is first touched on any machine: record without --mem.",
			  pmus.cores
				  ? "this CPU offers neither"
				  : "this machine shows no PMU, as is usual in a virtual machine");
	pmu_list_free(&pmus);
	return rc;
}
