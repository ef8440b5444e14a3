#include "export/html/gauges.h"

#define STEPS 384

struct gauge {
	uint32_t pid;
	char *name;
	struct step {
		bool used;
		double least, greatest, last;
	} steps[STEPS];
};

static struct gauge *gauge_of(struct gauges *g, uint32_t pid, const char *name)
{
	struct gauge *added;

	array_for_each (each, &g->shown) {
		if ((*each)->pid == pid && !strcmp((*each)->name, name))
			return *each;
	}
	if (g->shown.len == MAX_GAUGES)
		return NULL;
	*array_push(&g->shown) = added = xcalloc(1, sizeof(*added));
	added->pid = pid;
	added->name = xstrdup(name);
	return added;
}

static uint64_t step_ns(const struct axis *axis)
{
	return axis->span_ns / STEPS + 1;
}

void gauges_add(struct gauges *g, uint32_t pid, const char *name, uint64_t time, double value)
{
	struct gauge *gauge = isfinite(value) ? gauge_of(g, pid, name) : NULL;
	struct step *s;

	if (!gauge) {
		g->left_out += time >= g->axis->start;
		return;
	}
	s = &gauge->steps[axis_offset(g->axis, time) / step_ns(g->axis)];
	if (!s->used || time < g->axis->start)
		*s = (struct step){ true, value, value, value };
	else
		*s = (struct step){ true, MIN(s->least, value), MAX(s->greatest, value), value };
}

static void put_gauge(struct page *p, const struct gauge *gauge)
{
	json_begin_object(&p->json, NULL);
	json_count(&p->json, "pid", gauge->pid);
	page_put_name(p, "name", gauge->name);
	json_begin_array(&p->json, "steps");
	for (size_t i = 0; i < STEPS; i++) {
		if (!gauge->steps[i].used)
			continue;
		json_count(&p->json, NULL, i);
		json_double(&p->json, NULL, gauge->steps[i].least);
		json_double(&p->json, NULL, gauge->steps[i].greatest);
		json_double(&p->json, NULL, gauge->steps[i].last);
	}
	json_end_array(&p->json);
	json_end_object(&p->json);
}

void gauges_put(const struct gauges *g, struct page *p, const char *key)
{
	json_begin_object(&p->json, key);
	json_count(&p->json, "step_ns", step_ns(g->axis));
	json_count(&p->json, "left_out", g->left_out);
	json_begin_array(&p->json, "shown");
	array_for_each (gauge, &g->shown)
		put_gauge(p, *gauge);
	json_end_array(&p->json);
	json_end_object(&p->json);
}

void gauges_free(struct gauges *g)
{
	array_for_each (gauge, &g->shown) {
		free((*gauge)->name);
		free(*gauge);
	}
	array_free(&g->shown);
}
