/* Event syntax against synthetic sysfs trees, written from the kernel's documented formats. */
#include "tests/unit/support.h"

#include <linux/hw_breakpoint.h>

#include "events/configure.h"
#include "events/regs.h"
#include "events/syntax/parse.h"
#include "events/syntax/terms.h"

#define PMU "bus/event_source/devices/%s"
#define ALWAYS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

static void put_core_pmu(const char *root, const char *name, const char *type, const char *cpus)
{
	put_file(root, type, PMU "/type", name);
	put_file(root, "config:0-7,32-35", PMU "/format/event", name);
	put_file(root, "config:8-15", PMU "/format/umask", name);
	put_file(root, "config:18", PMU "/format/edge", name);
	put_file(root, "config1:0-15", PMU "/format/ldlat", name);
	put_file(root, "event=0xcd,umask=0x1,ldlat=3", PMU "/events/mem-loads", name);
	if (cpus)
		put_file(root, cpus, PMU "/cpus", name);
}

static struct event_list events_of(const char *root, const char *text, struct sampling sampling)
{
	struct event_list list = { 0 };
	struct error err = { 0 };
	int rc = text ? event_list_parse(&list, text, root, &err) : 0;

	if (!rc)
		rc = event_list_configure(&list, &sampling, 100000, &err);
	assert_string_equal(err.text, "");
	assert_int_equal(rc, 0);
	return list;
}

static void the_published_272_cpu_line(void **state)
{
	struct sampling s = { .fields = PERF_SAMPLE_RAW | PERF_SAMPLE_CPU,
			      .clock = CLOCK_MONOTONIC_RAW };
	struct event_list list;
	struct error err;

	if (strcmp(arch_regs_native()->machine, "x86_64") != 0) {
		print_message("skipped: the line names x86 registers\n");
		skip();
	}
	put_core_pmu(*state, "cpu", "4", NULL);
	assert_int_equal(call_graph_parse(&s.call_graph, "dwarf,1024", &err), 0);
	assert_int_equal(regs_parse("ip,bp,sp", &s.user_regs, &err), 0);
	list = events_of(
		*state,
		"cpu/period=350000,event=0x3c/Duk,cpu/period=0x30d40,event=0xc2,umask=0x10/uk", s);
	assert_int_equal(list.len, 3);
	for (int i = 0; i < 2; i++) {
		const struct perf_event_attr *a = &list.items[i].attr;

		assert_int_equal(a->type, 4);
		assert_int_equal(a->config, i ? 0x10c2 : 0x3c);
		assert_int_equal(a->sample_period, i ? 200000 : 350000);
		assert_int_equal(a->pinned, !i);
		assert_true(!a->freq && !a->exclude_user && !a->exclude_kernel && a->exclude_hv);
		assert_int_equal(a->sample_type, ALWAYS | PERF_SAMPLE_RAW | PERF_SAMPLE_CPU |
							 PERF_SAMPLE_CALLCHAIN |
							 PERF_SAMPLE_REGS_USER |
							 PERF_SAMPLE_STACK_USER);
		assert_int_equal(a->sample_regs_user, 0x1c0);
		assert_int_equal(a->sample_stack_user, 1024);
		assert_true(a->exclude_callchain_user && a->use_clockid);
		assert_int_equal(a->clockid, CLOCK_MONOTONIC_RAW);
		assert_int_equal(list.items[i].leader, i);
	}
	event_list_free(&list);
}

static void names_terms_and_modifiers(void **state)
{
	static const struct {
		const char *text;
		uint64_t type, config, config1, precise, exclude_user, exclude_kernel;
	} cases[] = {
		{ "faults:u", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 0, 0, 0, 1 },
		{ "Instructions:kpp", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0, 2, 1, 0 },
		{ "r01c2:p", PERF_TYPE_RAW, 0x1c2, 0, 1, 0, 0 },
		{ "dTLB-store-misses", PERF_TYPE_HW_CACHE, 0x10103, 0, 0, 0, 0 },
		{ "cpu/event=0x1c2, edge , umask = 3/", 4, 0x1000403c2, 0, 0, 0, 0 },
		{ "cpu/mem-loads,ldlat=30/upp", 4, 0x1cd, 30, 2, 0, 1 },
		{ "mem-loads:u", 4, 0x1cd, 3, 0, 0, 1 },
		{ "cpu/config=0x11,config1=7/", 4, 0x11, 7, 0, 0, 0 },
		{ "cpu/cycles/k", PERF_TYPE_HARDWARE, 0, 0, 0, 1, 0 },
		{ "sched:sched_switch:k", PERF_TYPE_TRACEPOINT, 301, 0, 0, 1, 0 },
	};

	put_core_pmu(*state, "cpu", "4", NULL);
	put_file(*state, "301", "kernel/tracing/events/sched/sched_switch/id");
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct event_list list = events_of(*state, cases[i].text, (struct sampling){ 0 });
		const struct perf_event_attr *a = &list.items[0].attr;

		assert_int_equal(list.len, 2);
		assert_int_equal(a->type, cases[i].type);
		assert_int_equal(a->config, cases[i].config);
		assert_int_equal(a->config1, cases[i].config1);
		assert_int_equal(a->precise_ip, cases[i].precise);
		assert_int_equal(a->exclude_user, cases[i].exclude_user);
		assert_int_equal(a->exclude_kernel, cases[i].exclude_kernel);
		event_list_free(&list);
	}
}

static void breakpoints_in_lists_and_groups(void **state)
{
	static const struct {
		uint64_t address, length, access, period, exclude_kernel;
	} expected[] = {
		{ 0x1000, 8, HW_BREAKPOINT_W, 1, 1 },
		{ 4096, 4, HW_BREAKPOINT_RW, 1, 0 },
		{ 0x404010, 2, HW_BREAKPOINT_RW, 9, 1 },
		{ 0x10, sizeof(long), HW_BREAKPOINT_X, 1, 0 },
		{ 0xffffffff81000000, 1, HW_BREAKPOINT_R, 0, 0 },
	};
	struct event_list list = events_of(*state,
					   "mem:0x1000/8:w:u,mem:4096, mem:00404010/2/period=9/u,"
					   "{mem:0x10:x,mem:ffffffff81000000/1:r}:S",
					   (struct sampling){ 0 });

	assert_int_equal(list.len, ARRAY_LEN(expected) + 1);
	for (size_t i = 0; i < ARRAY_LEN(expected); i++) {
		const struct perf_event_attr *a = &list.items[i].attr;

		assert_int_equal(a->type, PERF_TYPE_BREAKPOINT);
		assert_int_equal(a->bp_addr, expected[i].address);
		assert_int_equal(a->bp_len, expected[i].length);
		assert_int_equal(a->bp_type, expected[i].access);
		assert_int_equal(a->sample_period, expected[i].period);
		assert_int_equal(a->exclude_kernel, expected[i].exclude_kernel);
	}
	event_list_free(&list);
}

static void branch_stacks_go_to_hardware_events(void **state)
{
	struct event_list list =
		events_of(*state, "cycles,faults,instructions/branch_type=no/,r1/branch_type=cond/",
			  (struct sampling){ .branches = PERF_SAMPLE_BRANCH_ANY });
	const uint64_t expected[] = { PERF_SAMPLE_BRANCH_ANY, 0, 0, PERF_SAMPLE_BRANCH_COND };

	for (size_t i = 0; i < ARRAY_LEN(expected); i++) {
		const struct perf_event_attr *a = &list.items[i].attr;

		assert_int_equal(a->branch_sample_type, expected[i]);
		assert_int_equal(!(a->sample_type & PERF_SAMPLE_BRANCH_STACK), !expected[i]);
	}
	event_list_free(&list);
}

static void rates_default_by_kind(void **state)
{
	struct event_list list;

	put_file(*state, "301", "kernel/tracing/events/sched/sched_switch/id");
	put_file(*state, "302", "kernel/tracing/events/sched/sched_waking/id");
	list = events_of(*state, "page-faults, cpu-clock sched:sched_*,cs/period=5,name=mine/",
			 (struct sampling){ 0 });
	assert_int_equal(list.len, 6);
	assert_true(event_is_exact(&list.items[0]));
	assert_int_equal(list.items[0].attr.sample_type, ALWAYS | PERF_SAMPLE_ADDR);
	assert_true(list.items[1].attr.freq && list.items[1].attr.sample_freq == 4000);
	assert_string_equal(list.items[3].name, "sched:sched_waking");
	assert_true(event_is_exact(&list.items[3]));
	assert_string_equal(list.items[4].name, "mine");
	/* With this bit the kernel would ignore the period of 5. */
	assert_false(list.items[4].attr.sample_type & PERF_SAMPLE_PERIOD);
	assert_true(list.items[5].role == ROLE_SIDEBAND && list.items[5].attr.mmap_data);
	event_list_free(&list);
}

static void groups_share_a_leader_and_modifiers(void **state)
{
	struct event_list list =
		events_of(*state, "cs,{cycles, instructions:p}:uD", (struct sampling){ 0 });

	assert_int_equal(list.items[0].leader, 0);
	for (size_t i = 1; i <= 2; i++) {
		assert_int_equal(list.items[i].leader, 1);
		assert_int_equal(list.items[i].attr.pinned, i == 1);
		assert_int_equal(list.items[i].attr.precise_ip, i == 2);
		assert_true(list.items[i].attr.exclude_kernel);
	}
	event_list_free(&list);
}

static void hybrid_cpus_get_a_copy_for_each_kind_of_core(void **state)
{
	struct event_list list;

	put_core_pmu(*state, "cpu_core", "4", "0-15");
	put_core_pmu(*state, "cpu_atom", "10", "16-23");
	list = events_of(*state, "{instructions:u,page-faults},cs,cpu_core/event=1/,r3c",
			 (struct sampling){ 0 });
	assert_int_equal(list.len, 9);
	assert_string_equal(list.items[0].name, "cpu_atom/instructions/u");
	assert_int_equal(list.items[0].attr.config, 10ULL << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	assert_mask(list.items[1].cpus, "16-23");
	assert_string_equal(list.items[2].name, "cpu_core/instructions/u");
	assert_int_equal(list.items[2].attr.config, 4ULL << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	assert_int_equal(list.items[3].leader, 2);
	assert_mask(list.items[3].cpus, "0-15");
	assert_null(list.items[4].cpus);
	assert_mask(list.items[5].cpus, "0-15");
	assert_true(list.items[6].attr.type == 10 && list.items[7].attr.type == 4);
	event_list_free(&list);
}

static void mistakes_are_named(void **state)
{
	static const char *const cases[][2] = {
		{ "page-fault", "Did you mean page-faults?" },
		{ "nonsense", "unknown event 'nonsense'" },
		{ "cycles:z", "bad modifier 'z'" },
		{ "cycles:pppp", "more than three" },
		{ "cpu/evnt=1/", "no term or event 'evnt'" },
		{ "cpu/umask=0x100/", "has 8 bits" },
		{ "cpu/event=zz/", "bad value 'zz'" },
		{ "cpu/event=1", "two slashes" },
		{ "cs/period=0/", "above 0" },
		{ "cs/event=1/", "takes no term" },
		{ "{cs,cycles", "bad group" },
		{ "{}", "bad group" },
		{ "{cs,{cs}}", "bad group" },
		{ " , ", "names no event" },
		{ "sched:sched_swich", "Did you mean sched:sched_switch?" },
	};

	put_core_pmu(*state, "cpu", "4", NULL);
	put_file(*state, "301", "kernel/tracing/events/sched/sched_switch/id");
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct event_list list = { 0 };
		struct error err;

		assert_int_equal(event_list_parse(&list, cases[i][0], *state, &err), -1);
		assert_contains(err.text, cases[i][1]);
		assert_true(err.usage);
		event_list_free(&list);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_published_272_cpu_line),
		scratch_test(names_terms_and_modifiers),
		scratch_test(breakpoints_in_lists_and_groups),
		scratch_test(branch_stacks_go_to_hardware_events),
		scratch_test(rates_default_by_kind),
		scratch_test(groups_share_a_leader_and_modifiers),
		scratch_test(hybrid_cpus_get_a_copy_for_each_kind_of_core),
		scratch_test(mistakes_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
