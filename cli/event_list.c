#include "cli/event_list.h"

#include <errno.h>
#include <unistd.h>

#include "base/json.h"
#include "base/table.h"
#include "events/open.h"
#include "events/syntax/generic.h"
#include "events/syntax/pfm.h"
#include "events/syntax/pmu.h"
#include "events/syntax/tracefs.h"

struct lister {
	char *const *words;
	struct json json; /* its stream is NULL for text */
	struct table table;
};

static void show(struct lister *l, const char *name, const char *kind, const char *about)
{
	bool wanted = !*l->words;

	for (char *const *word = l->words; *word; word++)
		wanted |= strcasestr(name, *word) || strcasestr(kind, *word);
	if (wanted && l->json.out) {
		json_begin_object(&l->json, NULL);
		json_string(&l->json, "name", name);
		json_string(&l->json, "kind", kind);
		json_string(&l->json, "description", about);
		json_end_object(&l->json);
	} else if (wanted) {
		table_cell(&l->table, "%s", name);
		table_cell(&l->table, "%s", kind);
		table_cell(&l->table, "%s", about ? about : "");
	}
}

/* A refusal for want of permission says nothing about the event; `umrec doctor` explains those. */
static void show_generic(struct lister *l, uint32_t type, const char *kind)
{
	for (uint64_t config = 0; config < 16; config++) {
		struct perf_event_attr attr = { .type = type,
						.size = sizeof(attr),
						.config = config,
						.sample_period = 100000,
						.disabled = 1,
						.exclude_kernel = 1 };
		const char *name = generic_event_name(type, config);
		int fd = name ? event_open(&attr, 0, -1, -1, 0) : -ENOENT;

		if (fd >= 0 || fd == -EACCES || fd == -EPERM)
			show(l, name, kind, NULL);
		if (fd >= 0)
			close(fd);
	}
}

static void show_pmu(struct lister *l, const struct pmu *pmu)
{
	struct names names = file_list("%s/events", pmu->dir);

	array_for_each (name, &names) {
		char *full = xasprintf("%s/%s/", pmu->name, *name),
		     *terms = pmu_event_terms(pmu, *name);

		/* NAME.scale and NAME.unit only describe an event. */
		if (!strchr(*name, '.'))
			show(l, full, "pmu", terms);
		free(terms);
		free(full);
	}
	names_free(&names);
}

static void show_named(void *lister, const char *name, const char *about)
{
	show(lister, name, "cpu", about);
}

static void show_tracepoints(struct lister *l)
{
	struct event_list events = { 0 };
	struct tracefs fs;
	struct error err;

	if (tracefs_open(&fs, "/sys", &err) || tracefs_add_events(&fs, "*", "*", &events, &err))
		notice("tracepoints are not listed: they need root.");
	array_for_each (e, &events)
		show(l, e->name, "tracepoint", NULL);
	event_list_free(&events);
	tracefs_close(&fs);
}

void list_print(FILE *out, char *const *words, bool as_json)
{
	struct lister l = { words, .json.out = as_json ? out : NULL, .table.align = "lll" };
	struct pmu_list pmus;

	if (as_json) {
		json_begin_object(&l.json, NULL);
		json_count(&l.json, "schema_version", 1);
		json_begin_array(&l.json, "events");
	}
	show_generic(&l, PERF_TYPE_SOFTWARE, "software");
	show_generic(&l, PERF_TYPE_HARDWARE, "hardware");
	pmu_list_load(&pmus, "/sys");
	array_for_each (pmu, &pmus)
		show_pmu(&l, pmu);
	/* The library goes by the CPU's model, whether or not its counters can be reached. */
	if ((pmus.cores || getenv("LIBPFM_FORCE_PMU")) && !pfm_list(show_named, &l))
		notice("the CPU's own event names are not listed: they need libpfm4.");
	pmu_list_free(&pmus);
	show_tracepoints(&l);
	if (as_json) {
		json_end_array(&l.json);
		json_end_object(&l.json);
	}
	table_print(&l.table, out);
}
