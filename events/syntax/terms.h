/* The settings that follow an event's name: terms between slashes, and modifier letters. */
#pragma once

#include "events/syntax/pmu.h"

/*
 * Applies "period=1000,event=0x3c,..." to @e. @pmu is NULL for an event that is not written as
 * PMU/.../; it then takes only the terms that belong to no PMU, such as period and call-graph.
 */
int event_apply_terms(struct event *e, const struct pmu *pmu, const char *terms, struct error *err);

/* Applies letters such as "uk" or "ppD". D, e and S apply only to a group's leader. */
int event_apply_modifiers(struct event *e, const char *letters, bool leads, struct error *err);
bool is_modifier_list(const char *text);

/* Makes @e a generic event that is counted by the core PMU @pmu alone. */
void event_bind_generic(struct event *e, const struct pmu *pmu);

/* Reads "fp", "fp,DEPTH", "dwarf", "dwarf,SIZE", "lbr" or "no". */
int call_graph_parse(struct call_graph *graph, const char *text, struct error *err);
