/* Reader placement and the resource plan, on synthetic machines of 272 CPUs. */
#include "tests/unit/support.h"

#include "events/configure.h"
#include "record/plan/plan.h"

struct fixture {
	struct topology topology;
	struct placement readers;
};

static int setup(void **state)
{
	int rc = scratch_setup(state);

	if (!rc)
		put_machine(*state, 4, 17, 4);
	return rc;
}

static int node_of(int cpu)
{
	return cpu % 68 / 17;
}

/* Also checks what must always hold: every online CPU has one reader, which can run somewhere. */
static struct fixture place(const char *root, const char *threads, const char *sampled,
			    const char *allowed)
{
	struct cpumask allowed_mask = mask_of(allowed), sampled_mask = mask_of(sampled),
		       all = { 0 };
	struct thread_spec spec;
	struct fixture f;
	struct error err;
	int total = 0;

	assert_int_equal(thread_spec_parse(&spec, threads, &err), 0);
	topology_load(&f.topology, root, &allowed_mask);
	cpumask_intersect(&sampled_mask, &f.topology.online);
	placement_make(&f.readers, &f.topology, &sampled_mask, spec);
	array_for_each (reader, &f.readers) {
		assert_true(cpumask_count(&reader->affinity) > 0);
		cpumask_for_each (cpu, &reader->affinity)
			assert_true(cpumask_has(&allowed_mask, cpu) &&
				    cpumask_has(&f.topology.online, cpu));
		total += cpumask_count(&reader->cpus);
		cpumask_unite(&all, &reader->cpus);
	}
	assert_int_equal(total, f.topology.cpus.len);
	assert_memory_equal(&all, &f.topology.online, sizeof(all));
	return f;
}

static void release(struct fixture *f)
{
	topology_free(&f->topology);
	array_free(&f->readers);
}

static void assert_within_nodes(const struct fixture *f)
{
	array_for_each (reader, &f->readers) {
		cpumask_for_each (cpu, &reader->cpus)
			assert_int_equal(node_of(cpu), reader->node);
		cpumask_for_each (cpu, &reader->affinity)
			assert_int_equal(node_of(cpu), reader->node);
	}
}

static void named_layouts(void **state)
{
	static const struct {
		const char *threads, *first;
		size_t readers;
	} cases[] = {
		{ NULL, "0", 272 },
		{ "core", "0,68,136,204", 68 },
		{ "package", "0-16,68-84,136-152,204-220", 4 },
		{ "NUMA", "0-16,68-84,136-152,204-220", 4 },
		{ "1000", "0", 272 },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct fixture f = place(*state, cases[i].threads, "0-271", "0-271");

		assert_int_equal(f.readers.len, cases[i].readers);
		assert_mask(&f.readers.items[0].cpus, cases[i].first);
		assert_mask(&f.readers.items[0].affinity, cases[i].first);
		assert_within_nodes(&f);
		release(&f);
	}
}

static void counted_readers_split_evenly_within_nodes(void **state)
{
	for (int n = 1; n <= 272; n += n < 10 ? 1 : 13) {
		char *threads = xasprintf("%d", n);
		struct fixture f = place(*state, threads, "0-271", "0-271");
		int per_node = n / 4,
		    most = n < 4 ? (272 + n - 1) / n : (68 + per_node - 1) / per_node;

		assert_int_equal(f.readers.len, n);
		array_for_each (reader, &f.readers)
			assert_in_range(cpumask_count(&reader->cpus), 1, most);
		if (n >= 4)
			assert_within_nodes(&f);
		release(&f);
		free(threads);
	}
}

static void holes_in_the_online_list(void **state)
{
	struct fixture f;

	/* Node 1 is left with one CPU, and node 3 with none. */
	put_file(*state, "0-3,7,17,34-50,102-110", "devices/system/cpu/online");
	f = place(*state, "6", "0-271", "0-271");
	assert_int_equal(f.topology.nodes, 3);
	assert_int_equal(f.readers.len, 6);
	assert_mask(&f.readers.items[0].cpus, "0-3,7");
	assert_mask(&f.readers.items[1].cpus, "17");
	assert_within_nodes(&f);
	release(&f);
}

static void unsampled_cpus_join_a_reader_of_their_node(void **state)
{
	struct fixture f = place(*state, NULL, "1,20,40-41,60", "0-271");

	assert_int_equal(f.readers.len, 5);
	assert_mask(&f.readers.items[0].affinity, "1");
	assert_within_nodes(&f);
	release(&f);
}

static void quiet_and_forbidden_cpus_are_read_from_elsewhere(void **state)
{
	struct fixture f;

	put_file(*state, "18-33", "devices/system/cpu/isolated");
	put_file(*state, "2-16", "devices/system/cpu/nohz_full");
	f = place(*state, NULL, "0-271", "0-33");
	assert_mask(&f.readers.items[1].affinity, "1");
	assert_mask(&f.readers.items[5].affinity, "0-1");
	assert_mask(&f.readers.items[20].affinity, "17");
	assert_mask(&f.readers.items[85].affinity, "17");
	assert_mask(&f.readers.items[40].affinity, "0-1,17");
	release(&f);
}

static const struct machine ordinary_user = {
	.paranoid = 2,
	.page_bytes = 4096,
	.memory_bytes = 192ULL << 30,
	.free_lock_bytes = 516 * KIB,
	.lock_limit = 8 * MIB,
	.descriptor_limit = 4096,
};

static int plan_on(const char *root, struct machine machine, struct plan *plan, struct error *err)
{
	struct cpumask all = mask_of("0-271");
	struct event_list events = { 0 };
	struct topology topology;
	int rc;

	topology_load(&topology, root, &all);
	assert_int_equal(event_list_configure(&events, &(struct sampling){ 0 }, 1000, err), 0);
	rc = plan_make(plan,
		       &(struct plan_request){ .machine = &machine,
					       .topology = &topology,
					       .events = &events,
					       .sampled = &all,
					       .tasks = 1 },
		       err);
	event_list_free(&events);
	topology_free(&topology);
	plan_free(plan);
	return rc;
}

static void rings_shrink_evenly_to_the_lock_limit(void **state)
{
	struct machine m = ordinary_user;
	struct error err;
	struct plan plan;

	assert_int_equal(plan_on(*state, m, &plan, &err), 0);
	assert_int_equal(plan.ring_bytes, 256 * KIB);
	assert_true(plan.locked_bytes <= 272 * m.free_lock_bytes + m.lock_limit);
	m.cap_ipc_lock = true;
	assert_int_equal(plan_on(*state, m, &plan, &err), 0);
	assert_int_equal(plan.ring_bytes, plan.wanted_ring_bytes);
	m = ordinary_user;
	m.free_lock_bytes = m.lock_limit = 0;
	assert_int_equal(plan_on(*state, m, &plan, &err), -1);
	assert_contains(err.text, "ulimit -l");
}

static void descriptors_run_out_for_io_uring_first(void **state)
{
	struct machine m = ordinary_user;
	struct error err;
	struct plan plan;

	assert_int_equal(plan_on(*state, m, &plan, &err), 0);
	assert_false(plan.plain_writes);
	m.descriptor_limit = 1200;
	assert_int_equal(plan_on(*state, m, &plan, &err), 0);
	assert_true(plan.plain_writes);
	m.descriptor_limit = 1024;
	assert_int_equal(plan_on(*state, m, &plan, &err), -1);
	assert_contains(err.text, "needs 1100 file descriptors");
}

static void advice_fits_the_paranoid_level(void **state)
{
	static const char *const origins[] = { "Debian", "Ubuntu" };
	struct machine m = { .cap_perfmon = true };

	(void)state;
	for (m.paranoid = 3; m.paranoid <= 4; m.paranoid++) {
		char *advice = machine_access_advice(&m, ACCESS_OWN_USER_MODE);

		assert_false(machine_permits(&m, ACCESS_OWN_USER_MODE));
		assert_contains(advice, origins[m.paranoid - 3]);
		assert_contains(advice, "kernel.perf_event_paranoid=2");
		free(advice);
	}
	m.paranoid = 2;
	assert_true(machine_permits(&m, ACCESS_WHOLE_CPUS));
}

#define machine_test(test) cmocka_unit_test_setup_teardown(test, setup, scratch_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(named_layouts),
		machine_test(counted_readers_split_evenly_within_nodes),
		machine_test(holes_in_the_online_list),
		machine_test(unsampled_cpus_join_a_reader_of_their_node),
		machine_test(quiet_and_forbidden_cpus_are_read_from_elsewhere),
		machine_test(rings_shrink_evenly_to_the_lock_limit),
		machine_test(descriptors_run_out_for_io_uring_first),
		cmocka_unit_test(advice_fits_the_paranoid_level),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
