/* The layout of the kernel's records. They are 8-byte aligned, and read as 64-bit words. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One word of a record. It may alias, because records are also read through narrower types. */
typedef uint64_t __attribute__((may_alias)) record_word;

/* Where an event's records keep their fields. Positions count words; 0 means absent. */
struct sample_layout {
	uint64_t type; /* PERF_SAMPLE_* */
	uint64_t read_format;
	uint64_t user_regs; /* the mask */
	uint32_t stack_bytes;
	uint8_t user_reg_count, intr_reg_count;
	int8_t sp_index; /* among the user registers, or -1 */
	bool branch_index, branch_counters;
	bool branches_are_calls; /* the branch stack has the open calls of user mode */

	/* The head of a sample: its header and the fields that have a fixed place. */
	uint8_t head_words;
	uint8_t id_at, ip_at, tid_at, time_at, addr_at, cpu_at, period_at;
	uint16_t other_words; /* a bit for each word but the header, ip, tid, time and addr */
	bool has_body;	      /* fields follow the head */

	/* Other records end with a trailer. These positions count back from the end. */
	uint8_t trailer_words;
	uint8_t trailer_id, trailer_cpu, trailer_time, trailer_tid;
};

/* @sp_register is the stack pointer's number on the recording machine, or -1. */
void sample_layout_init(struct sample_layout *layout, const struct perf_event_attr *attr,
			int sp_register);

/* Where each part of a sample's body starts, in words; or would start, if it is absent. */
struct sample_parts {
	uint16_t chain, after_chain, user_regs, after_stack, intr_regs, after_intr_regs, aux;
};

/* One entry of a branch stack. It may alias, like a record_word. */
struct __attribute__((may_alias)) branch_entry {
	uint64_t from, to;
	uint64_t mispredicted : 1, predicted : 1, in_transaction : 1, aborts : 1, cycles : 16,
		type : 4; /* PERF_BR_* */
};

/* A branch stack does not say in which mode an address is. The kernel has the upper half. */
static inline bool address_is_kernels(uint64_t address)
{
	return address >> 63;
}

/* A parsed sample. Absent fields are 0 or NULL; the pointers borrow the record. */
struct sample {
	uint64_t ip, time, addr, period;
	uint32_t pid, tid, cpu;
	uint32_t chain_len;
	const record_word *chain; /* leaf first, with PERF_CONTEXT_* marks */
	const uint8_t *raw;
	uint32_t raw_len;
	uint32_t regs_abi;
	const record_word *regs;
	const record_word *stack; /* from the stack pointer upwards */
	uint32_t stack_size, stack_used;
	const struct branch_entry *branches; /* the latest first */
	uint64_t branch_count;
	uint16_t instruction_latency; /* in cycles, where @weight is the access's alone */
	uint64_t weight, data_src, phys_addr, data_page_size, code_page_size;
	struct sample_parts parts;
};

/* Fills @sample from @record. Returns false if the record is too short for its layout. */
bool sample_parse(const struct sample_layout *layout, const struct perf_event_header *record,
		  struct sample *sample);

/* Returns the word @back from the end of a record that is not a sample, or 0 if it has none. */
static inline uint64_t record_trailer(const struct perf_event_header *record, unsigned int back)
{
	size_t words = record->size / 8;

	return back && back < words ? ((const record_word *)record)[words - back] : 0;
}

/* Returns the time of a record of any type, or 0 if it carries none. */
static inline uint64_t record_time(const struct sample_layout *layout,
				   const struct perf_event_header *record)
{
	if (record->type != PERF_RECORD_SAMPLE)
		return record_trailer(record, layout->trailer_time);
	if (!layout->time_at || layout->time_at >= record->size / 8)
		return 0;
	return ((const record_word *)record)[layout->time_at];
}
