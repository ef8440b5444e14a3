#include "events/sample.h"

#include "events/event.h"

/* PERF_SAMPLE_BRANCH_COUNTERS, from Linux 6.8. */
#define BRANCH_COUNTERS (1U << 19)

_Static_assert(sizeof(struct branch_entry) == 3 * sizeof(record_word), "as the kernel writes it");

#define HEAD_FIELDS                                                                                \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |             \
	 PERF_SAMPLE_PERIOD)

static uint8_t place(uint64_t type, uint64_t field, uint8_t *next)
{
	return type & field ? (*next)++ : 0;
}

static void place_head(struct sample_layout *l)
{
	uint8_t next = 1, identifier = place(l->type, PERF_SAMPLE_IDENTIFIER, &next);

	l->ip_at = place(l->type, PERF_SAMPLE_IP, &next);
	l->tid_at = place(l->type, PERF_SAMPLE_TID, &next);
	l->time_at = place(l->type, PERF_SAMPLE_TIME, &next);
	l->addr_at = place(l->type, PERF_SAMPLE_ADDR, &next);
	l->id_at = place(l->type, PERF_SAMPLE_ID, &next);
	place(l->type, PERF_SAMPLE_STREAM_ID, &next);
	l->cpu_at = place(l->type, PERF_SAMPLE_CPU, &next);
	l->period_at = place(l->type, PERF_SAMPLE_PERIOD, &next);
	l->head_words = next;
	l->other_words = ((1U << next) - 1) & ~(1U | 1U << l->ip_at | 1U << l->tid_at |
						1U << l->time_at | 1U << l->addr_at);
	if (identifier)
		l->id_at = identifier;
}

static void place_trailer(struct sample_layout *l)
{
	uint8_t next = 1, identifier = place(l->type, PERF_SAMPLE_IDENTIFIER, &next);

	l->trailer_cpu = place(l->type, PERF_SAMPLE_CPU, &next);
	place(l->type, PERF_SAMPLE_STREAM_ID, &next);
	l->trailer_id = place(l->type, PERF_SAMPLE_ID, &next);
	l->trailer_time = place(l->type, PERF_SAMPLE_TIME, &next);
	l->trailer_tid = place(l->type, PERF_SAMPLE_TID, &next);
	l->trailer_words = next - 1;
	if (identifier)
		l->trailer_id = identifier;
}

void sample_layout_init(struct sample_layout *layout, const struct perf_event_attr *attr,
			int sp_register)
{
	uint64_t regs = attr->sample_type & PERF_SAMPLE_REGS_USER ? attr->sample_regs_user : 0;

	*layout = (struct sample_layout){
		.type = attr->sample_type,
		.read_format = attr->read_format,
		.user_regs = regs,
		.stack_bytes =
			attr->sample_type & PERF_SAMPLE_STACK_USER ? attr->sample_stack_user : 0,
		.user_reg_count = __builtin_popcountll(regs),
		.intr_reg_count = __builtin_popcountll(attr->sample_regs_intr),
		.sp_index = -1,
		.branch_index = attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX,
		.branch_counters = attr->branch_sample_type & BRANCH_COUNTERS,
		.branches_are_calls = attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK,
		.has_body = attr->sample_type & ~(uint64_t)HEAD_FIELDS,
	};
	if (sp_register >= 0 && sp_register < 64 && (regs >> sp_register & 1))
		layout->sp_index = __builtin_popcountll(regs & ((1ULL << sp_register) - 1));
	place_head(layout);
	if (attr->sample_id_all)
		place_trailer(layout);
}

/* Reads words until they run out; after that it gives zeros and stays broken. */
struct reader {
	const record_word *start, *at, *end;
	bool broken;
};

static const record_word *take(struct reader *r, uint64_t count, uint64_t words_each)
{
	const record_word *start = r->at;

	if (count > UINT16_MAX || count * words_each > (uint64_t)(r->end - r->at)) {
		r->broken = true;
		return NULL;
	}
	r->at += count * words_each;
	return start;
}

static uint64_t take_word(struct reader *r)
{
	const record_word *word = take(r, 1, 1);

	return word ? *word : 0;
}

static uint64_t take_if(struct reader *r, uint64_t present)
{
	return present ? take_word(r) : 0;
}

static void skip_read_values(struct reader *r, uint64_t format)
{
	int times = __builtin_popcountll(
		format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	int each = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | READ_FORMAT_LOST));
	uint64_t members = format & PERF_FORMAT_GROUP ? take_word(r) : 1;

	take(r, times, 1);
	take(r, members, each);
}

static void take_raw(struct reader *r, struct sample *s)
{
	const record_word *start = r->at;

	/* A 32-bit length and the data share the first word. */
	s->raw_len = (uint32_t)take_word(r);
	s->raw = (const uint8_t *)start + 4;
	take(r, ((uint64_t)s->raw_len + 3) / 8, 1);
}

static void take_stack(struct reader *r, struct sample *s)
{
	uint64_t size = take_word(r), used;

	s->stack = take(r, size / 8, 1);
	if (!size)
		return;
	used = take_word(r);
	r->broken |= size % 8 || used > size;
	s->stack_size = size;
	s->stack_used = used;
}

static void parse_body(const struct sample_layout *l, struct reader *r, struct sample *s)
{
	if (l->type & PERF_SAMPLE_READ)
		skip_read_values(r, l->read_format);
	s->parts.chain = r->at - r->start;
	if (l->type & PERF_SAMPLE_CALLCHAIN) {
		uint64_t len = take_word(r);

		s->chain = take(r, len, 1);
		s->chain_len = len;
	}
	s->parts.after_chain = r->at - r->start;
	if (l->type & PERF_SAMPLE_RAW)
		take_raw(r, s);
	if (l->type & PERF_SAMPLE_BRANCH_STACK) {
		s->branch_count = take_word(r);
		take_if(r, l->branch_index);
		s->branches = (const struct branch_entry *)take(r, s->branch_count,
								3 + l->branch_counters);
	}
	s->parts.user_regs = r->at - r->start;
	s->regs_abi = take_if(r, l->type & PERF_SAMPLE_REGS_USER);
	if (s->regs_abi)
		s->regs = take(r, l->user_reg_count, 1);
	if (l->type & PERF_SAMPLE_STACK_USER)
		take_stack(r, s);
	s->parts.after_stack = r->at - r->start;
	s->weight = take_if(r, l->type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
	if (l->type & PERF_SAMPLE_WEIGHT_STRUCT) {
		s->instruction_latency = s->weight >> 32;
		s->weight = (uint32_t)s->weight;
	}
	s->data_src = take_if(r, l->type & PERF_SAMPLE_DATA_SRC);
	take_if(r, l->type & PERF_SAMPLE_TRANSACTION);
	s->parts.intr_regs = r->at - r->start;
	if (take_if(r, l->type & PERF_SAMPLE_REGS_INTR))
		take(r, l->intr_reg_count, 1);
	s->parts.after_intr_regs = r->at - r->start;
	s->phys_addr = take_if(r, l->type & PERF_SAMPLE_PHYS_ADDR);
	take_if(r, l->type & PERF_SAMPLE_CGROUP);
	s->data_page_size = take_if(r, l->type & PERF_SAMPLE_DATA_PAGE_SIZE);
	s->code_page_size = take_if(r, l->type & PERF_SAMPLE_CODE_PAGE_SIZE);
	s->parts.aux = r->at - r->start;
}

/* Compilers zero more than 80 bytes at once with an instruction that is slow to start. */
static void clear_sample(struct sample *sample)
{
	enum {
		THIRD = sizeof(*sample) / 48 * 16,
		REST = sizeof(*sample) - 2UL * THIRD
	};
	char *at = (char *)sample;

	_Static_assert(REST <= 80, "clear it in more pieces");
	memset(at, 0, THIRD);
	memset(at + THIRD, 0, THIRD);
	memset(at + sizeof(*sample) - REST, 0, REST);
}

bool sample_parse(const struct sample_layout *layout, const struct perf_event_header *record,
		  struct sample *sample)
{
	const record_word *words = (const record_word *)record;
	struct reader r = { .start = words, .at = words, .end = words + record->size / 8 };
	uint64_t task;

	if (!take(&r, layout->head_words, 1))
		return false;
	task = layout->tid_at ? words[layout->tid_at] : 0;
	clear_sample(sample);
	sample->ip = layout->ip_at ? words[layout->ip_at] : 0;
	sample->time = layout->time_at ? words[layout->time_at] : 0;
	sample->addr = layout->addr_at ? words[layout->addr_at] : 0;
	sample->period = layout->period_at ? words[layout->period_at] : 0;
	sample->pid = (uint32_t)task;
	sample->tid = task >> 32;
	sample->cpu = layout->cpu_at ? (uint32_t)words[layout->cpu_at] : 0;
	if (layout->has_body)
		parse_body(layout, &r, sample);
	return !r.broken;
}
