#include "report/views/perf_script/data_source.h"

#include <linux/perf_event.h>

#include "base/alloc.h"

/* The level and the TLB both begin with these three bits. */
#define HIT PERF_MEM_LVL_HIT
#define MISS PERF_MEM_LVL_MISS
#define OUTCOME_BITS 3

/* Appends the name of each bit that is set; @names ends with NULL. Returns how many are listed now.
 */
static int put_bits(struct buffer *out, uint64_t bits, const char *const *names, int listed)
{
	for (; *names; names++, bits >>= 1) {
		if (bits & 1)
			buffer_printf(out, "%s%s", listed++ ? " or " : "", *names);
	}
	return listed;
}

static void put_outcome(struct buffer *out, uint64_t bits, int listed)
{
	buffer_printf(out, "%s%s%s", listed ? "" : "N/A", bits & HIT ? " hit" : "",
		      bits & MISS ? " miss" : "");
}

static void put_level(struct buffer *out, union perf_mem_data_src source)
{
	static const char *const bits[] = { "L1",
					    "LFB/MAB",
					    "L2",
					    "L3",
					    "Local RAM",
					    "Remote RAM (1 hop)",
					    "Remote RAM (2 hops)",
					    "Remote Cache (1 hop)",
					    "Remote Cache (2 hops)",
					    "I/O",
					    "Uncached",
					    NULL };
	static const char *const numbers[16] = { [9] = "CXL", "I/O",  "Any cache", "LFB/MAB",
						 "RAM",	      "PMEM", "N/A" };
	static const char *const hops[8] = { NULL, "core, same node", "node, same socket",
					     "socket, same board", "board" };
	int listed = 0;

	buffer_printf(out, "|LVL %s", source.mem_remote ? "Remote " : "");
	if (hops[source.mem_hops]) {
		buffer_printf(out, "%s ", hops[source.mem_hops]);
	} else {
		listed = put_bits(out, source.mem_lvl, (const char *[]){ "N/A", NULL }, 0);
		listed = put_bits(out, source.mem_lvl >> OUTCOME_BITS, bits, listed);
	}
	if (numbers[source.mem_lvl_num])
		buffer_printf(out, "%s%s", listed++ ? " or " : "", numbers[source.mem_lvl_num]);
	else if (source.mem_lvl_num)
		buffer_printf(out, "%sL%u", listed++ ? " or " : "",
			      (unsigned int)source.mem_lvl_num);
	put_outcome(out, source.mem_lvl, listed);
}

static const char *operation_of(uint64_t op)
{
	static const char *const names[] = { "N/A", "LOAD", "STORE", "PFETCH", "EXEC" };

	return op ? names[__builtin_ctzll(op)] : "No";
}

void data_source_describe(struct buffer *out, uint64_t data_src)
{
	static const char *const snoops[] = { "N/A",  "None", "Hit",  "Miss",
					      "HitM", "Fwd",  "Peer", NULL };
	static const char *const tlbs[] = { "L1", "L2", "Walker", "Fault", NULL };
	union perf_mem_data_src source = { data_src };
	int listed;

	buffer_printf(out, "|OP %s", operation_of(source.mem_op));
	put_level(out, source);
	buffer_printf(out, "|SNP ");
	put_outcome(out, 0, put_bits(out, source.mem_snoop | source.mem_snoopx << 5, snoops, 0));
	buffer_printf(out, "|TLB ");
	listed = put_bits(out, source.mem_dtlb, (const char *[]){ "N/A", NULL }, 0);
	put_outcome(out, source.mem_dtlb,
		    put_bits(out, source.mem_dtlb >> OUTCOME_BITS, tlbs, listed));
	buffer_printf(out, "|LCK %s|BLK ",
		      source.mem_lock & PERF_MEM_LOCK_NA ? "N/A"
		      : source.mem_lock			 ? "Yes"
							 : "No");
	if (!source.mem_blk || (source.mem_blk & PERF_MEM_BLK_NA))
		buffer_printf(out, " N/A");
	else
		buffer_printf(out, "%s%s", source.mem_blk & PERF_MEM_BLK_DATA ? " Data" : "",
			      source.mem_blk & PERF_MEM_BLK_ADDR ? " Addr" : "");
}
