#include "report/findings/slowest.h"

void slowest_add(struct slowest *s, struct key_reader *k, const struct item *fault)
{
	uint64_t latency = fault->completion.latency_ns;
	size_t at;

	if (!fault->completion.known)
		return;
	s->histogram[63 - __builtin_clzll(latency | 1)]++;
	if (s->len == MAX_SLOWEST && latency <= s->faults[MAX_SLOWEST - 1].latency_ns)
		return;
	s->len += s->len < MAX_SLOWEST;
	for (at = s->len - 1; at && s->faults[at - 1].latency_ns < latency; at--)
		s->faults[at] = s->faults[at - 1];
	s->faults[at] = (struct slow_fault){
		.time = recording_offset(k->resolver.analysis->r, fault->time),
		.latency_ns = latency,
		.address = fault->sample.addr,
		.pid = fault->pid,
		.tid = fault->tid,
		.comm = k->resolver.who.comm,
		.mapping = (const char *)key_value(k, KEY_REGION, fault),
		.stack = (const char *const *)key_value(k, KEY_STACK, fault),
		.why = fault->why,
	};
}
