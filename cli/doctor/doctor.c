#include "cli/doctor/doctor.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/table.h"
#include "base/units.h"
#include "cli/doctor/cuda.h"
#include "events/open.h"
#include "events/syntax/pmu.h"
#include "events/syntax/tracefs.h"
#include "record/capture/bpf/attach.h"
#include "writer/uring.h"

struct check {
	const char *name, *title;
	char *finding, *fix; /* no fix if all is well */
};

struct doctor {
	struct setup setup;
	bool planned;
	struct error refusal; /* why not */
	struct pmu_list pmus;
	ARRAY(struct check) checks;
};

/* Takes @finding and @fix. */
static void add_check(struct doctor *d, const char *name, const char *title, char *finding,
		      char *fix)
{
	*array_push(&d->checks) = (struct check){ name, title, finding, fix };
}

static int try_event(uint32_t type, uint64_t config, enum access access)
{
	struct perf_event_attr attr = {
		.type = type,
		.size = sizeof(attr),
		.config = config,
		.sample_period = 100000,
		.disabled = 1,
		.exclude_kernel = access != ACCESS_KERNEL_MODE,
		.exclude_hv = 1,
	};
	bool whole = access == ACCESS_WHOLE_CPUS;
	int fd = event_open(&attr, whole ? -1 : 0, whole ? sched_getcpu() : -1, -1, 0);

	if (fd >= 0)
		close(fd);
	return MIN(fd, 0);
}

static char *access_fix(const struct machine *m, enum access access)
{
	if (!m->has_perf_events)
		return xstrdup("use a kernel built with CONFIG_PERF_EVENTS.");
	if (!machine_permits(m, access))
		return machine_access_advice(m, access);
	return xstrdup(
		"a seccomp filter, a security module or lockdown refuses it; give a container "
		"--cap-add PERFMON.");
}

static void check_access(struct doctor *d, const char *name, const char *title, enum access access)
{
	int rc = try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, access);

	add_check(d, name, title, xstrdup(rc ? strerror(-rc) : "allowed"),
		  rc ? access_fix(&d->setup.machine, access) : NULL);
}

static void check_tracepoints(struct doctor *d)
{
	const struct machine *m = &d->setup.machine;
	struct tracefs fs;
	struct error err;
	bool readable = !tracefs_open(&fs, "/sys", &err);
	char *fix = readable ? NULL : xstrdup(err.text);

	tracefs_close(&fs);
	if (readable && !machine_permits(m, ACCESS_TRACEPOINTS))
		fix = access_fix(m, ACCESS_TRACEPOINTS);
	add_check(d, "tracepoints", "tracepoints", xstrdup(fix ? "refused" : "allowed"), fix);
}

static void check_hardware(struct doctor *d)
{
	int rc = try_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, ACCESS_OWN_USER_MODE);
	struct buffer names = { 0 };
	char *fix = NULL;

	array_for_each (pmu, &d->pmus)
		buffer_printf(&names, "%s%s", names.len ? " " : "PMUs: ", pmu->name);
	if (rc && d->pmus.cores && (rc == -EACCES || rc == -EPERM))
		fix = access_fix(&d->setup.machine, ACCESS_OWN_USER_MODE);
	else if (rc)
		fix = xstrdup(
			"no PMU can sample here, so cycles falls back to cpu-clock. In a virtual "
			"machine, pass the PMU through (QEMU: -cpu host,pmu=on).");
	add_check(d, "hardware_events", "hardware events", buffer_string(&names), fix);
}

/* The answer is that of `record --mem` itself, on a command. */
static void check_memory_samples(struct doctor *d)
{
	struct buffer names = { 0 };
	struct record_options options;
	struct setup setup;
	struct error err;
	int rc;

	record_options_init(&options);
	options.memory = true;
	rc = setup_make(&setup, &options, getpid(), &err);
	array_for_each (e, &setup.meta.events) {
		if (!rc && e->memory_only)
			buffer_printf(&names, "%s%s", names.len ? " " : "", e->name);
	}
	add_check(d, "memory_samples", "memory samples (--mem)",
		  rc ? xstrdup("unavailable") : buffer_string(&names),
		  rc ? xstrdup(err.text) : NULL);
	setup_free(&setup);
	record_options_free(&options);
}

static void check_io_uring(struct doctor *d)
{
	struct uring *uring;
	int rc = uring_open(&uring, NULL);
	const char *fix = "let io_uring_setup through the seccomp filter, on Linux 5.6 or later.";

	uring_close(uring);
	if (file_read_number(0, "/proc/sys/kernel/io_uring_disabled"))
		fix = "sudo sysctl kernel.io_uring_disabled=0";
	else if (rc == -ENOMEM)
		fix = "raise `ulimit -l`.";
	add_check(d, "io_uring", "io_uring",
		  rc ? xasprintf("%s; plain writes take over", strerror(-rc)) : xstrdup("allowed"),
		  rc ? xstrdup(fix) : NULL);
}

/* Only loading the program tells. The plan that is shown afterwards is that of the outcome. */
static void check_capture(struct doctor *d)
{
	struct plan *p = &d->setup.plan;
	const struct routes *routes = &p->request.routes;
	const struct machine *m = &d->setup.machine;
	struct bpf_events bpf;
	struct error why;

	if (d->planned && routes->uses_bpf) {
		if (bpf_events_load(&bpf, &d->setup.meta.events, routes, &d->setup.target.sampled,
				    p->ring_bytes, &why))
			d->planned = !plan_fall_back(p, why.text, &d->refusal);
		bpf_program_unload(&bpf.loaded);
	}
	if (!d->planned)
		return;
	add_check(
		d, "capture", "capture",
		xasprintf("%s, because %s", routes->uses_bpf ? "BPF" : "perf rings", routes->why),
		machine_permits_bpf(m) || routes->choice == CAPTURE_PERF
			? NULL
			: xstrdup("use sudo. BPF capture slows the program less than perf rings."));
}

static void check_priority(struct doctor *d)
{
	const struct machine *m = &d->setup.machine;
	const char *fix =
		m->cap_sys_admin
			? "this control group has no real-time budget; run umrec in the root group."
			: "use sudo, or add `USER - rtprio 1` to /etc/security/limits.conf.";

	add_check(d, "realtime", "real-time readers",
		  xstrdup(m->realtime ? "allowed" : "refused; a busy CPU may lose samples"),
		  m->realtime ? NULL : xstrdup(fix));
}

static void check_limits(struct doctor *d)
{
	const struct machine *m = &d->setup.machine;
	const struct plan *p = &d->setup.plan;
	bool unlimited = m->cap_ipc_lock || m->lock_limit == UNLIMITED;
	uint64_t wanted_kib = p->watched_cpus * (p->wanted_ring_bytes + MIB) / KIB;

	add_check(d, "locked_memory", "locked memory",
		  unlimited
			  ? xstrdup("no limit")
			  : xasprintf("%s, and %s for each CPU", format_memory(m->lock_limit).text,
				      format_memory(m->free_lock_bytes).text),
		  d->planned && p->ring_bytes < p->wanted_ring_bytes
			  ? xasprintf("for rings of %s, add `USER - memlock %" PRIu64
				      "` to /etc/security/limits.conf.",
				      format_memory(p->wanted_ring_bytes).text, wanted_kib)
			  : NULL);
	add_check(d, "descriptors", "descriptors",
		  xasprintf("hard limit %s", format_count(m->descriptor_limit).text),
		  d->planned && p->plain_writes
			  ? xasprintf("for io_uring, add `USER - nofile %" PRIu64
				      "` to /etc/security/limits.conf.",
				      p->descriptors + p->readers.len + 1)
			  : NULL);
}

static void check_cuda(struct doctor *d)
{
	struct cuda_check checks[CUDA_CHECKS];

	cuda_examine(checks);
	for (const struct cuda_check *c = checks; c < checks + CUDA_CHECKS; c++)
		add_check(d, c->name, c->title, c->finding, c->fix ? xstrdup(c->fix) : NULL);
}

static void print_text(FILE *out, const struct doctor *d)
{
	const struct topology *t = &d->setup.topology;
	const struct plan *p = &d->setup.plan;
	struct table table = { .align = "lll" };

	fprintf(out, "%zu CPU%s, %d NUMA node%s; uid %u; kernel.perf_event_paranoid is %d\n\n",
		t->cpus.len, plural(t->cpus.len), t->nodes, plural(t->nodes), geteuid(),
		d->setup.machine.paranoid);
	array_for_each (check, &d->checks) {
		table_cells(&table, check->fix ? "NO" : "ok");
		table_cell(&table, "%s", check->title);
		table_cell(&table, "%s", check->finding);
		if (check->fix) {
			table_cells(&table, "\t  fix:");
			table_cell(&table, "%s", check->fix);
		}
	}
	table_print(&table, out);
	table = (struct table){ .align = "ll" };
	table_cells(&table, "Plan");
	if (!d->planned) {
		table_cell(&table, "none: %s", d->refusal.text);
	} else {
		table_cell(&table, "%zu reader%s for %zu CPU%s, at %s priority", p->readers.len,
			   plural(p->readers.len), p->sampled_cpus, plural(p->sampled_cpus),
			   p->priority ? "real-time" : "normal");
		table_cells(&table, "");
		table_cell(&table, "rings of %s for samples and %s for side-band; %s locked in all",
			   format_memory(p->ring_bytes).text,
			   format_memory(p->sideband_ring_bytes).text,
			   format_memory(p->locked_bytes).text);
		table_cells(&table, "");
		table_cell(&table, "up to %s of buffers; %" PRIu64 " descriptors",
			   format_memory(p->buffer_budget).text, p->descriptors);
	}
	putc('\n', out);
	table_print(&table, out);
}

static void put_mask(struct json *j, const char *key, const struct cpumask *mask)
{
	char *list = cpumask_format(mask);

	json_string(j, key, list);
	free(list);
}

static void put_plan(struct json *j, const struct plan *p)
{
	json_begin_object(j, "plan");
	json_string(j, "capture", p->request.routes.uses_bpf ? "bpf" : "perf");
	json_count(j, "threads", p->readers.len);
	json_count(j, "priority", p->priority);
	json_count(j, "ring_bytes", p->ring_bytes);
	json_count(j, "sideband_ring_bytes", p->sideband_ring_bytes);
	json_count(j, "locked_bytes", p->locked_bytes);
	json_count(j, "buffer_budget", p->buffer_budget);
	json_count(j, "descriptors", p->descriptors);
	json_begin_array(j, "readers");
	array_for_each (reader, &p->readers) {
		json_begin_object(j, NULL);
		put_mask(j, "cpus", &reader->cpus);
		put_mask(j, "affinity", &reader->affinity);
		json_index(j, "node", reader->node);
		json_end_object(j);
	}
	json_end_array(j);
	json_end_object(j);
}

static void print_json(FILE *out, const struct doctor *d)
{
	const struct machine *m = &d->setup.machine;
	struct json j = { .out = out };

	json_begin_object(&j, NULL);
	json_count(&j, "schema_version", 1);
	json_count(&j, "cpus", d->setup.topology.cpus.len);
	json_count(&j, "nodes", d->setup.topology.nodes);
	json_int(&j, "paranoid", m->paranoid);
	json_count(&j, "lock_limit_bytes", m->lock_limit);
	json_count(&j, "descriptor_limit", m->descriptor_limit);
	json_begin_array(&j, "pmus");
	array_for_each (pmu, &d->pmus)
		json_string(&j, NULL, pmu->name);
	json_end_array(&j);
	json_begin_array(&j, "checks");
	array_for_each (check, &d->checks) {
		json_begin_object(&j, NULL);
		json_string(&j, "name", check->name);
		json_bool(&j, "ok", !check->fix);
		json_string(&j, "finding", check->finding);
		json_string(&j, "fix", check->fix);
		json_end_object(&j);
	}
	json_end_array(&j);
	if (d->planned)
		put_plan(&j, &d->setup.plan);
	else
		json_null(&j, "plan");
	json_string(&j, "plan_error", d->planned ? NULL : d->refusal.text);
	json_end_object(&j);
}

static void examine(struct doctor *d)
{
	pmu_list_load(&d->pmus, "/sys");
	check_access(d, "own_processes", "own processes", ACCESS_OWN_USER_MODE);
	check_access(d, "kernel_mode", "kernel mode", ACCESS_KERNEL_MODE);
	check_access(d, "whole_cpus", "whole CPUs (-a)", ACCESS_WHOLE_CPUS);
	check_tracepoints(d);
	check_hardware(d);
	check_memory_samples(d);
	check_io_uring(d);
	check_capture(d);
	check_priority(d);
	check_limits(d);
	check_cuda(d);
}

int doctor_print(FILE *out, const struct record_options *options, bool as_json, struct error *err)
{
	struct doctor d = { 0 };
	int rc = 0;

	/* This process stands in for the command. */
	d.planned = !setup_make(&d.setup, options, getpid(), &d.refusal);
	if (!d.planned && d.refusal.usage) {
		*err = d.refusal;
		rc = -1;
	} else {
		examine(&d);
		(as_json ? print_json : print_text)(out, &d);
	}
	array_for_each (check, &d.checks) {
		free(check->finding);
		free(check->fix);
	}
	array_free(&d.checks);
	pmu_list_free(&d.pmus);
	setup_free(&d.setup);
	return rc;
}
