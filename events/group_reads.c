#include "events/group_reads.h"

#include <errno.h>
#include <unistd.h>

#include "base/units.h"

#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

void group_reads_store_attr(struct perf_event_attr *attr)
{
	attr->sample_type = (attr->sample_type & ~(uint64_t)PERF_SAMPLE_READ) | PERF_SAMPLE_PERIOD;
	attr->read_format &= ~(uint64_t)PERF_FORMAT_GROUP;
	/* The raw data is the leader's, and would be misread by a follower's format. */
	if (!attr->sample_period)
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
}

void group_reads_align(struct event_list *list)
{
	array_for_each (e, list) {
		const struct perf_event_attr *leader = &list->items[e->leader].attr;

		if (!e->is_follower)
			continue;
		e->attr.sample_type = leader->sample_type;
		e->attr.sample_regs_user = leader->sample_regs_user;
		e->attr.sample_stack_user = leader->sample_stack_user;
		e->attr.branch_sample_type = leader->branch_sample_type;
		e->attr.exclude_callchain_user = leader->exclude_callchain_user;
		group_reads_store_attr(&e->attr);
	}
}

void group_reads_open_attr(const struct event *e, struct perf_event_attr *attr)
{
	if (e->is_follower) {
		attr->sample_type &= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				     PERF_SAMPLE_CPU;
		attr->sample_regs_user = attr->sample_stack_user = attr->branch_sample_type = 0;
	} else if (e->reads_group) {
		attr->sample_type |= PERF_SAMPLE_READ;
		attr->read_format |= PERF_FORMAT_GROUP;
		/* With this bit a software event would ignore its period. */
		if (!attr->freq && attr->sample_period > 1)
			attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	}
}

int group_reads_read_leader(int fd, struct event_reading *reading)
{
	/* The number of members and two times, then each member's count, id and maybe loss. */
	uint64_t words[3 + 3 * MAX_EVENTS];
	ssize_t got = read(fd, words, sizeof(words));

	if (got <= 0)
		return got ? -errno : -ENODATA;
	*reading = (struct event_reading){
		.count = words[3],
		.enabled_ns = words[1],
		.running_ns = words[2],
		.id = words[4],
		.lost = (size_t)got / 8 == 3 + 3 * words[0] ? words[5] : UNKNOWN,
	};
	return 0;
}

bool group_sample_parse(struct group_sample *g)
{
	const record_word *at = (const record_word *)g->record + g->layout->head_words;
	uint64_t format = g->layout->read_format;
	size_t times = __builtin_popcountll(format & TIMES);

	if (!sample_parse(g->layout, g->record, &g->parsed))
		return false;
	g->words_each = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | READ_FORMAT_LOST));
	g->members = format & PERF_FORMAT_GROUP ? *at : 1;
	g->counts = format & PERF_FORMAT_GROUP ? at + 1 + times : at;
	return g->members;
}

uint64_t group_sample_id(const struct group_sample *g, size_t index)
{
	uint64_t format = g->layout->read_format;

	if (!(format & PERF_FORMAT_ID))
		return 0;
	/* Outside a group, the times lie between the count and the id. */
	if (!(format & PERF_FORMAT_GROUP))
		return g->counts[1 + __builtin_popcountll(format & TIMES)];
	return g->counts[index * g->words_each + 1];
}

static uint64_t key_of(const struct group_sample *g, size_t index)
{
	return group_sample_id(g, index) ^ (g->by_thread ? (uint64_t)g->parsed.tid << 40 : 0);
}

uint64_t group_sample_advance(const struct group_sample *g, size_t index, struct map *last)
{
	uint64_t count = g->counts[index * g->words_each], before;

	/* A leader that has not advanced is a new thread's, with the id of one that has ended. */
	if (!index && g->by_thread && count < map_get(last, key_of(g, 0))) {
		for (size_t i = 0; i < g->members; i++)
			map_remove(last, key_of(g, i));
	}
	before = map_get(last, key_of(g, index));
	if (count)
		map_put(last, key_of(g, index), count);
	return count < before ? count : count - before;
}

bool group_sample_fits(const struct group_sample *g, const struct sample_layout *to)
{
	const struct sample_layout *from = g->layout;
	uint64_t fields = (from->type & ~(uint64_t)PERF_SAMPLE_READ) | PERF_SAMPLE_PERIOD;

	return (to->type == fields || to->type == (fields & ~(uint64_t)PERF_SAMPLE_RAW)) &&
	       to->user_regs == from->user_regs && to->stack_bytes == from->stack_bytes &&
	       to->intr_reg_count == from->intr_reg_count &&
	       to->branch_index == from->branch_index &&
	       to->branch_counters == from->branch_counters;
}

const struct perf_event_header *group_sample_build(const struct group_sample *g, size_t index,
						   uint64_t period, const struct sample_layout *to,
						   record_word *out)
{
	const record_word *words = (const record_word *)g->record;
	const struct sample *s = &g->parsed;
	size_t rest = s->parts.after_chain;
	struct perf_event_header header = *g->record;
	uint8_t *end;

	if (s->raw && !(to->type & PERF_SAMPLE_RAW))
		rest += (4 + s->raw_len + 7) / 8;
	/* The period is the last field of the head, and the counts are the first after it. */
	memcpy(out, words, to->period_at * sizeof(*out));
	out[to->period_at] = period;
	if (to->id_at && index)
		out[to->id_at] = group_sample_id(g, index);
	end = mempcpy(out + to->head_words, words + s->parts.chain,
		      (s->parts.after_chain - s->parts.chain) * sizeof(*out));
	end = mempcpy(end, words + rest, header.size - rest * sizeof(*out));
	header.size = end - (uint8_t *)out;
	return memcpy(out, &header, sizeof(header));
}
