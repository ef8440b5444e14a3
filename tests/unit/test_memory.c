/* --mem against synthetic sysfs trees, and against one real recording from a Skylake server. */
#include "tests/unit/support.h"

#include <unistd.h>

#include "events/configure.h"
#include "events/memory.h"
#include "events/syntax/precise.h"
#include "format/codec/encoder.h"
#include "read/file/merge.h"
#include "read/file/open.h"
#include "ringbuf/perf_ring.h"

#define PMU "bus/event_source/devices/%s"

#define FIELDS                                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_STRUCT)

static void put_intel(const char *root, const char *name, const char *type, const char *cpus,
		      const char *loads, const char *stores)
{
	put_file(root, type, PMU "/type", name);
	put_file(root, "config:0-7", PMU "/format/event", name);
	put_file(root, "config:8-15", PMU "/format/umask", name);
	put_file(root, "config1:0-15", PMU "/format/ldlat", name);
	put_file(root, "3", PMU "/caps/max_precise", name);
	put_file(root, loads, PMU "/events/mem-loads", name);
	put_file(root, stores, PMU "/events/mem-stores", name);
	if (cpus)
		put_file(root, cpus, PMU "/cpus", name);
}

static void put_skylake(const char *root)
{
	put_intel(root, "cpu", "4", NULL, "event=0xcd,umask=0x1,ldlat=3", "event=0xd0,umask=0x82");
}

static void put_golden_cove(const char *root, const char *name, const char *cpus)
{
	put_intel(root, name, "4", cpus, "event=0xcd,umask=0x1,ldlat=3", "event=0xcd,umask=0x2");
	put_file(root, "event=0x03,umask=0x82", PMU "/events/mem-loads-aux", name);
}

static struct event_list events_of(const char *root, uint64_t latency, struct sampling sampling)
{
	struct event_list list = { 0 };
	struct error err;

	assert_int_equal(event_list_add_memory(&list, root, latency, !sampling.period, &err), 0);
	assert_int_equal(event_list_configure(&list, &sampling, 100000, &err), 0);
	assert_true(list.items[list.len - 1].attr.mmap_data);
	return list;
}

static void assert_pebs(const struct event *e, const char *name, uint32_t type, uint64_t config,
			uint64_t config1, size_t leader)
{
	assert_string_equal(e->name, name);
	assert_int_equal(e->attr.type, type);
	assert_int_equal(e->attr.config, config);
	assert_int_equal(e->attr.config1, config1);
	assert_int_equal(e->leader, leader);
	assert_int_equal(e->attr.sample_type, FIELDS);
	assert_true(e->max_precise && e->attr.exclude_guest && !e->attr.freq &&
		    e->attr.sample_period > 1);
}

/* With -k perf nothing is asked for that would turn large PEBS off. */
static void skylake(void **state)
{
	struct event_list list;

	put_skylake(*state);
	list = events_of(*state, 0, (struct sampling){ .clock = CLOCK_PERF });
	assert_int_equal(list.len, 3);
	assert_pebs(&list.items[0], "mem-loads", 4, 0x1cd, 30, 0);
	assert_pebs(&list.items[1], "mem-stores", 4, 0x82d0, 0, 1);
	assert_false(list.items[0].attr.use_clockid);
	event_list_free(&list);
}

static void sapphire_rapids_needs_a_leader(void **state)
{
	struct event_list list;

	put_golden_cove(*state, "cpu", NULL);
	list = events_of(*state, 100, (struct sampling){ .period = 5003 });
	assert_int_equal(list.items[0].attr.config, 0x8203);
	assert_false(list.items[0].max_precise || list.items[0].attr.sample_period);
	assert_pebs(&list.items[1], "mem-loads", 4, 0x1cd, 100, 0);
	assert_pebs(&list.items[2], "mem-stores", 4, 0x2cd, 0, 2);
	assert_true(list.items[0].role == ROLE_HELPER && list.items[1].attr.sample_period == 5003);
	event_list_free(&list);
}

static void alder_lake_has_two_kinds_of_core(void **state)
{
	struct event_list list;

	put_golden_cove(*state, "cpu_core", "0-15");
	put_intel(*state, "cpu_atom", "10", "16-23", "event=0xd0,umask=0x5,ldlat=3",
		  "event=0xd0,umask=0x6");
	list = events_of(*state, 0, (struct sampling){ 0 });
	assert_int_equal(list.len, 6);
	assert_pebs(&list.items[0], "cpu_atom/mem-loads/", 10, 0x5d0, 30, 0);
	assert_pebs(&list.items[1], "cpu_atom/mem-stores/", 10, 0x6d0, 0, 1);
	assert_pebs(&list.items[3], "cpu_core/mem-loads/", 4, 0x1cd, 30, 2);
	assert_mask(list.items[0].cpus, "16-23");
	assert_mask(list.items[2].cpus, "0-15");
	event_list_free(&list);
}

static void zen_4(void **state)
{
	const struct perf_event_attr *a;
	struct event_list list;
	struct error err;

	put_file(*state, "4", PMU "/type", "cpu");
	put_file(*state, "11", PMU "/type", "ibs_op");
	list = events_of(*state, 0, (struct sampling){ 0 });
	a = &list.items[0].attr;
	assert_true(list.len == 2 && list.items[0].memory_only && list.items[0].modes_given);
	assert_true(a->type == 11 && !a->config && !a->config1 && !a->config2 &&
		    a->sample_period % 16 == 0);
	assert_true(!a->precise_ip && !a->exclude_guest && !a->exclude_kernel && !a->exclude_hv);
	assert_int_equal(a->sample_type, FIELDS);
	assert_int_equal(event_list_add_memory(&list, *state, 30, true, &err), -1);
	assert_contains(err.text, "Leave out --ldlat");
	event_list_free(&list);

	put_file(*state, "config1:0-11", PMU "/format/ldlat", "ibs_op");
	assert_int_equal(event_list_add_memory(&list, *state, 2048, true, &err), 0);
	assert_int_equal(event_list_add_memory(&list, *state, 2049, true, &err), -1);
	assert_contains(err.text, "128 to 2048");
	event_list_free(&list);

	put_file(*state, "config2:0", PMU "/format/swfilt", "ibs_op");
	list = events_of(*state, 0, (struct sampling){ .user_only = true });
	assert_true(list.items[0].attr.config2 == 1 && list.items[0].attr.exclude_kernel);
	event_list_free(&list);
}

static void a_guest_without_precision_is_told_to_sample_faults(void **state)
{
	struct event_list list = { 0 };
	struct error err;

	put_skylake(*state);
	put_file(*state, "0", PMU "/caps/max_precise", "cpu");
	assert_int_equal(event_list_add_memory(&list, *state, 0, true, &err), -1);
	assert_contains(err.text, "Page faults");
}

static void data_sources_in_words(void **state)
{
	const uint64_t hit = PERF_MEM_S(LVL, HIT), ram = PERF_MEM_S(LVLNUM, RAM);
	/* How Zen 4 reports the cache of another core complex. */
	const uint64_t peer = hit | PERF_MEM_S(LVL, REM_CCE1) | PERF_MEM_S(LVLNUM, ANY_CACHE) |
			      PERF_MEM_S(REMOTE, REMOTE);

	(void)state;
	assert_string_equal(memory_level(hit | PERF_MEM_S(LVL, LOC_RAM) | ram), "local DRAM");
	assert_string_equal(memory_level(hit | ram | PERF_MEM_S(REMOTE, REMOTE)), "remote DRAM");
	assert_string_equal(memory_level(hit | PERF_MEM_S(LVL, REM_RAM2)), "remote DRAM");
	assert_string_equal(memory_level(hit | PERF_MEM_S(LVL, REM_CCE1)), "remote cache");
	assert_string_equal(memory_level(PERF_MEM_S(LVL, MISS) | PERF_MEM_S(LVL, L1)), "L1 miss");
	assert_string_equal(memory_level(peer | PERF_MEM_S(HOPS, 0)), "another core's cache");
	assert_string_equal(memory_level(peer | PERF_MEM_S(HOPS, 1)), "remote cache");
	assert_null(memory_level(PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA)));
	assert_string_equal(memory_snoop(PERF_MEM_S(SNOOP, HITM)), "hit modified");
	assert_string_equal(memory_snoop(PERF_MEM_S(SNOOPX, FWD)), "forwarded");
	assert_string_equal(memory_tlb(PERF_MEM_S(TLB, HIT) | PERF_MEM_S(TLB, L2)), "L2 hit");
	assert_null(memory_operation(PERF_MEM_S(OP, NA)));
}

static struct recording *open_real_recording(void)
{
	const char *dir = getenv("UMREC_PERF_DATA");
	struct recording *r = NULL;
	struct error err;
	char *path;

	if (!dir) {
		print_message("skipped: UMREC_PERF_DATA names no folder of sample files\n");
		skip();
	}
	path = xasprintf("%s/pebs-ldlat-skx-112cpu.data", dir);
	assert_int_equal(recording_open(&r, path, &err), 0);
	free(path);
	return r;
}

static void the_attribute_matches_one_that_worked_on_real_hardware(void **state)
{
	struct recording *r = open_real_recording();
	const struct perf_event_attr *real = &r->meta.events.items[0].attr, *ours;
	struct event_list list;

	put_skylake(*state);
	list = events_of(*state, 64, (struct sampling){ .clock = CLOCK_PERF });
	ours = &list.items[0].attr;
	assert_int_equal(ours->type, real->type);
	assert_int_equal(ours->config, real->config);
	assert_int_equal(ours->config1, real->config1);
	assert_int_equal(ours->sample_period, real->sample_period);
	assert_true(ours->freq == real->freq && ours->use_clockid == real->use_clockid);
	/* umrec keeps the id in another place, and knows the CPU from the ring. */
	assert_int_equal(ours->sample_type ^ real->sample_type,
			 PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID | PERF_SAMPLE_CPU);
	event_list_free(&list);
	recording_close(r);
}

static void real_samples_survive_the_ring_and_the_codec(void **state)
{
	struct recording *r = open_real_recording();
	struct merge *merge = merge_open(r, KIND_BIT(CHUNK_SAMPLES), 0, UINT64_MAX);
	struct encoder *enc = encoder_new(&(struct encoder_options){ .layouts = r->layouts,
								     .event_count = 2,
								     .kind = CHUNK_SAMPLES,
								     .chunk_bytes = 64 * KIB });
	struct decoder *dec = decoder_new(r->layouts, 2);
	struct packer *packer = packer_new(1, 0);
	void *memory = pages_alloc(getpagesize() + 256);
	struct buffer sent = { 0 }, received = { 0 };
	record_word scratch[32], chunk[512];
	struct chunk_header header;
	struct chunk_draft draft;
	struct perf_ring ring;

	(void)state;
	perf_ring_attach(&ring, memory, 256);
	for (struct merged m; merge_next(merge, &m); perf_ring_release(&ring)) {
		buffer_append(&sent, m.decoded.record, m.decoded.record->size);
		assert_int_equal(perf_ring_write(memory, 256, m.decoded.record), 0);
		perf_ring_refresh(&ring);
		encoder_add(enc, m.decoded.event, perf_ring_peek(&ring, scratch), m.decoded.time);
		perf_ring_consume(&ring, m.decoded.record);
	}
	encoder_draft(enc, &draft);
	assert_true(chunk_bound(&draft) <= sizeof(chunk));
	assert_int_equal(chunk_header_read((uint8_t *)chunk,
					   chunk_pack(packer, &draft, (uint8_t *)chunk), &header),
			 0);
	assert_true(header.records == 14 &&
		    decoder_start(dec, &header, (uint8_t *)chunk + header.header_bytes));
	for (struct decoded d; decoder_next(dec, &d) > 0;)
		buffer_append(&received, d.record, d.record->size);
	assert_int_equal(received.len, sent.len);
	assert_memory_equal(received.data, sent.data, sent.len);
	buffer_free(&sent);
	buffer_free(&received);
	pages_free(memory, getpagesize() + 256);
	packer_free(packer);
	decoder_free(dec);
	encoder_free(enc);
	merge_close(merge);
	recording_close(r);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(skylake),
		scratch_test(sapphire_rapids_needs_a_leader),
		scratch_test(alder_lake_has_two_kinds_of_core),
		scratch_test(zen_4),
		scratch_test(a_guest_without_precision_is_told_to_sample_faults),
		cmocka_unit_test(data_sources_in_words),
		scratch_test(the_attribute_matches_one_that_worked_on_real_hardware),
		cmocka_unit_test(real_samples_survive_the_ring_and_the_codec),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
