#include "record/capture/bpf/task_events.h"

#include <unistd.h>

#include "base/units.h"

/* Longer than it takes from the kernel's counting of an event to the program's. */
#define IN_FLIGHT_US 200

static uint64_t seen_by_program(const struct loaded_bpf *b, size_t slot)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < b->ring_count; i++)
		sum += __atomic_load_n(&bpf_ring_at(b, i)->seen[slot], __ATOMIC_RELAXED);
	return sum;
}

/* The kernel is asked first, so while the events run, the difference is a lower bound. */
static uint64_t count_unseen(struct task_events *t, size_t slot)
{
	const struct loaded_bpf *b = &t->bpf->loaded;
	struct ledger_entry kernel = { 0 };

	array_for_each (c, &t->counters) {
		if (c->event == t->bpf->by_slot[slot])
			counter_read(c, &kernel);
	}
	t->totals[slot].enabled_ns = kernel.enabled_ns;
	t->totals[slot].running_ns = kernel.running_ns;
	if (kernel.counted == UNKNOWN)
		return 0;
	kernel.counted -= MIN(kernel.counted, t->forgiven[slot] + t->totals[slot].unseen);
	for (int tries = 0; tries < 3 && kernel.counted > seen_by_program(b, slot); tries++)
		usleep(IN_FLIGHT_US);
	return kernel.counted - MIN(kernel.counted, seen_by_program(b, slot));
}

static void switch_twice(struct task_events *t, const struct event_set *which, bool on, bool twice)
{
	/* One request can miss a thread that is being created just then; a second catches it. */
	for (int round = 0; round <= twice && !event_set_is_empty(which); round++) {
		if (round)
			usleep(1000);
		counters_switch(on ? &t->silent : &t->counters, which, on);
		counters_switch(on ? &t->counters : &t->silent, which, on);
	}
}

void task_events_switch(struct task_events *t, const struct event_set *wanted, bool may_be_running)
{
	struct event_set on, off;

	if (!t->counters.len && !t->silent.len)
		return;
	for (size_t i = 0; i < ARRAY_LEN(on.bits); i++) {
		on.bits[i] = wanted->bits[i] & ~t->enabled.bits[i];
		off.bits[i] = t->enabled.bits[i] & ~wanted->bits[i];
	}
	for (size_t slot = 0; slot < t->bpf->slots; slot++)
		t->totals[slot].unseen += count_unseen(t, slot);
	switch_twice(t, &off, false, may_be_running);
	switch_twice(t, &on, true, may_be_running);
	/*
	 * A request from another CPU can stop an event between its count and its sample, once on
	 * each CPU. Such an event comes after the end.
	 */
	for (size_t slot = 0; may_be_running && slot < t->bpf->slots; slot++) {
		uint64_t unseen =
			event_set_has(&off, t->bpf->by_slot[slot]) ? count_unseen(t, slot) : 0;
		uint64_t raced = MIN(unseen, t->bpf->loaded.ring_count);

		t->forgiven[slot] += raced;
		t->totals[slot].unseen += unseen - raced;
	}
	t->enabled = *wanted;
}

void task_events_close(struct task_events *t)
{
	counters_close(&t->counters);
	counters_close(&t->silent);
}
