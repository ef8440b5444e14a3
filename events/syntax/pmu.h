/* The performance monitoring units that sysfs describes. */
#pragma once

#include "base/message.h"
#include "events/event.h"

struct pmu {
	char *name;
	char *dir;
	uint32_t type;
	bool is_core;	      /* counts the generic hardware events */
	struct cpumask *cpus; /* NULL for everywhere */
};

struct pmu_list {
	struct pmu *items;
	size_t len, cap;
	size_t cores; /* more than one on a hybrid CPU */
};

/* Reads every PMU under @sysfs, which is "/sys" except in tests. */
void pmu_list_load(struct pmu_list *list, const char *sysfs);
void pmu_list_free(struct pmu_list *list);
const struct pmu *pmu_find(const struct pmu_list *list, const char *name);

/* Returns whether @pmu writes a trace to an AUX ring, and so gives no samples. */
bool pmu_needs_aux_ring(const struct pmu *pmu);

/* Appends an event of @pmu as event_list_add() does. Its config is still zero. */
struct event *pmu_add_event(const struct pmu *pmu, struct event_list *list, const char *name);

/* Returns the terms of the event @name ("event=0xcd,umask=0x1") or NULL. The caller frees them. */
char *pmu_event_terms(const struct pmu *pmu, const char *name);

/* Puts @value in the bits that the PMU's format gives to @term. */
int pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value,
		 struct perf_event_attr *attr, struct error *err);
