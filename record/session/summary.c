#include "record/session/summary.h"

#include <unistd.h>

#include "base/units.h"
#include "format/shortfall.h"

static const char *const nouns[SOURCE_COUNT] = {
	[SOURCE_ALLOC] = "allocator",
	[SOURCE_MARKERS] = "umrec.h",
	[SOURCE_CUDA] = "CUDA",
	[SOURCE_LINES] = "text marker",
	[SOURCE_TRACE_MARKER] = "trace_marker",
	[SOURCE_GPU_COUNTERS] = "GPU counter",
};

static struct ledger_entry sum_of(const struct summary *s, enum event_role role)
{
	const struct event_list *events = &s->setup->meta.events;
	struct ledger_entry sum = { 0 };

	for (size_t i = 0; i < events->len; i++) {
		if (events->items[i].role == role)
			ledger_entry_add(&sum, &s->totals.events[i]);
	}
	return sum;
}

static uint64_t samples_lost(const struct summary *s)
{
	return s->totals.lost_in_gaps + sum_of(s, ROLE_SAMPLES).dropped;
}

static bool rings_lost_any(const struct summary *s)
{
	return samples_lost(s) || s->totals.sideband_lost;
}

static bool counts_only_faults(const struct event_list *events)
{
	return event_is_software(&events->items[0], PERF_COUNT_SW_PAGE_FAULTS) &&
	       event_is_exact(&events->items[0]) && events->items[1].role != ROLE_SAMPLES &&
	       !events->items[1].memory_only;
}

static uint64_t unaccounted(const struct summary *s)
{
	const struct event_list *events = &s->setup->meta.events;
	uint64_t sum = 0;

	for (size_t i = 0; i < events->len && !s->options->discard; i++)
		sum += shortfall_unaccounted(&events->items[i], &s->totals.events[i]);
	return sum;
}

static bool was_multiplexed(const struct summary *s)
{
	const struct event_list *events = &s->setup->meta.events;

	for (size_t i = 0; i < events->len; i++) {
		if (s->totals.events[i].evicted ||
		    shortfall_is_multiplexed(&events->items[i], &s->totals.events[i]))
			return true;
	}
	return false;
}

bool summary_has_loss(const struct summary *s)
{
	const struct event_list *events = &s->setup->meta.events;
	bool lost = rings_lost_any(s) || was_multiplexed(s);

	for (size_t i = 0; i < events->len && !s->options->discard; i++)
		lost |= shortfall_unaccounted(&events->items[i], &s->totals.events[i]) &&
			!shortfall_is_expected(&events->items[i]);
	for (int source = 0; source < SOURCE_COUNT; source++)
		lost |= client_total_has_loss(&s->clients.sources[source]);
	return lost;
}

/* Returns "umrec.data (1.2 MB)", or the like for several files. The caller frees it. */
static char *describe_files(const struct parts *parts)
{
	const struct flight *flight = &parts->flight;
	const struct part *last = parts->current,
			  *first = flight->parts.len ? flight->parts.items[0] : last;
	const char *path = last->destination.path;

	if (parts->options->rotation.is_flight)
		return xasprintf(
			"the last %s to %s (%s)",
			format_duration(last->status.now.time - first->meta.start.time).text,
			parts->path, format_file_size(flight->file_bytes).text);
	if (parts->rotation.written_files > 1)
		return xasprintf("%s files, %s.* (%s)",
				 format_count(parts->rotation.written_files).text, parts->path,
				 format_file_size(parts->rotation.written_bytes).text);
	return xasprintf("%s (%s)", strcmp(path, "-") ? path : "standard output",
			 format_file_size(output_bytes(last->output)).text);
}

static void print_headline(const struct summary *s)
{
	const struct meta *meta = &s->setup->meta;
	uint64_t kept = sum_of(s, ROLE_SAMPLES).samples, processes = s->totals.processes + 1;
	char *scope = s->setup->target.starts_on_exec
			      ? xasprintf("%s process%s", format_count(processes).text,
					  processes == 1 ? "" : "es")
			      : xstrdup(meta->target);
	char *rest = xasprintf(", %s unaccounted", format_count(unaccounted(s)).text);
	char *written = describe_files(s->parts);
	bool user_only = true;

	array_for_each (e, &meta->events)
		user_only &= e->role != ROLE_SAMPLES || e->attr.exclude_kernel;
	notice("%s %s%s%s in %s, %s%s%s. Wrote %s.", format_count(kept).text,
	       user_only ? "user-mode " : "",
	       counts_only_faults(&meta->events) ? "page fault" : "sample", plural(kept),
	       format_duration(s->parts->current->status.now.time - meta->start.time).text, scope,
	       was_multiplexed(s) ? ", multiplexed" : "",
	       unaccounted(s)				 ? rest
	       : rings_lost_any(s) || was_multiplexed(s) ? ""
							 : ", none lost",
	       written);
	free(written);
	free(rest);
	free(scope);
}

static char *loss_advice(const struct summary *s)
{
	const struct plan *plan = &s->setup->plan;
	bool stacks = s->options->sampling.call_graph.mode == CALL_GRAPH_DWARF;
	bool limited = plan->ring_bytes < plan->wanted_ring_bytes;
	const char *priority = s->setup->machine.realtime ? ", real-time readers (-r 1)"
							  : ", real-time readers (sudo)";

	if (!s->totals.sample_gaps)
		return xstrdup(
			"the kernel dropped them before they reached a ring. Try a longer period.");
	if (s->totals.stalled_ns)
		return xasprintf(
			"the output was too slow, and the %s of buffers filled. Write to a "
			"faster place, compress more (-z), or raise --buffer-budget.",
			format_memory(plan->buffer_budget).text);
	return xasprintf("the rings (%s%s) filled before they were read. Try %s%s%s%s.",
			 format_memory(plan->ring_bytes).text, limited ? ", your lock limit" : "",
			 limited ? "a higher ulimit -l" : "larger rings (-m)",
			 plan->priority ? "" : priority,
			 plan->readers.len < plan->sampled_cpus ? ", more --threads" : "",
			 stacks ? ", or smaller stack dumps (--call-graph dwarf,2048)" : "");
}

static void warn_of_loss(const struct summary *s)
{
	uint64_t lost = samples_lost(s), gaps = s->totals.sample_gaps;
	uint64_t kept = sum_of(s, ROLE_SAMPLES).samples + sum_of(s, ROLE_COMPLETION).samples +
			sum_of(s, ROLE_RESIDENT).samples + sum_of(s, ROLE_HELPER).samples +
			sum_of(s, ROLE_SCHEDULING).samples + sum_of(s, ROLE_SWITCHES).samples;

	if (lost) {
		uint64_t faults = s->totals.events[0].lost;
		bool folded = counts_only_faults(&s->setup->meta.events) && faults < lost;
		char *of = folded ? xasprintf(", %s of them faults", format_count(faults).text)
				  : xstrdup("");
		char *when = gaps ? xasprintf(" in %s gap%s", format_count(gaps).text, plural(gaps))
				  : xstrdup("");
		char *advice = loss_advice(s);

		warning("lost %s sample%s (%s%s)%s: %s When and where: umrec stats",
			format_count(lost).text, plural(lost),
			format_percent(lost, kept + lost).text, of, when, advice);
		free(of);
		free(when);
		free(advice);
	}
	if (s->totals.sideband_lost)
		warning("lost %s side-band records, so some names and mappings are missing: the "
			"readers or the output fell far behind. When and where: umrec script",
			format_count(s->totals.sideband_lost).text);
}

/* A few stacks of any program are cut, in code that has no unwinding rules. */
static void warn_of_stacks(const struct summary *s)
{
	struct stack_counts c = sum_of(s, ROLE_SAMPLES).stacks;
	uint64_t all = c.whole + c.cut + c.missing;
	bool uses_bpf = s->setup->meta.uses_bpf;

	if (c.missing)
		warning("%s sample%s (%s) kept no stack, because the recorder fell behind. Try %s.",
			format_count(c.missing).text, plural(c.missing),
			format_percent(c.missing, all).text,
			uses_bpf ? "larger rings (-m)"
				 : "BPF capture (sudo), or a higher ulimit -l");
	if (c.cut > all / 100)
		notice("%s stack%s (%s) end in [cut], at code without unwinding rules%s.",
		       format_count(c.cut).text, plural(c.cut), format_percent(c.cut, all).text,
		       uses_bpf ? ", after 1,024 frames, or after 56 KiB while rules were being "
				  "learned"
				: " or, without BPF, after 16 KiB or at a page that was never "
				  "touched");
}

static void warn_of_events(const struct summary *s)
{
	const struct event_list *events = &s->setup->meta.events;
	struct ledger_entry all = sum_of(s, ROLE_SAMPLES);

	for (size_t i = 0; i < events->len; i++) {
		char *shortfall = s->options->discard ? NULL
						      : shortfall_explain(&events->items[i],
									  &s->totals.events[i]);

		if (shortfall)
			warning("%s", shortfall);
		free(shortfall);
		if (s->totals.events[i].evicted)
			warning("%s is pinned and lost its counter, so it stopped. Record fewer "
				"events.",
				events->items[i].name);
	}
	if (all.throttle_records)
		warning("the kernel throttled sampling %s time%s, for %s in all. Lower the rate, "
			"or raise kernel.perf_event_max_sample_rate.",
			format_count(all.throttle_records).text, plural(all.throttle_records),
			format_duration(all.throttled_ns).text);
	if (s->parts->current->status.unwatched_cpus)
		warning(s->setup->has_escaped ? "the command left its cpuset, and CPU %s was not "
						"recorded. Start umrec outside the cpuset."
					      : "CPU %s came online after the start and was not "
						"recorded. Record again.",
			s->parts->current->status.unwatched_cpus);
}

static void warn_of_unseen_faults(const struct summary *s)
{
	const struct event *e = &s->setup->meta.events.items[0];
	char *why = NULL;

	if (s->setup->meta.command_is_target && s->child->ended &&
	    event_is_software(e, PERF_COUNT_SW_PAGE_FAULTS))
		why = ledger_explain_rusage(&s->setup->meta.events, e, s->totals.events[0].counted,
					    status_command_faults(&s->parts->current->status));
	if (why)
		warning("%s", why);
	free(why);
}

static const char *client_remedy(enum client_source source, const struct client_total *total)
{
	if (total->dropped && source == SOURCE_ALLOC)
		return "Record fewer with --alloc-min or --alloc=mmap. ";
	if (total->dropped && source == SOURCE_MARKERS)
		return "The recorder fell behind, or a signal handler made one during another. ";
	if (total->dropped)
		return "The recorder or its output fell behind. ";
	if (total->cut_short)
		return "A process that is killed, execs or outlives the recording loses up to a "
		       "second of them, and its open NVTX ranges. ";
	if (total->bad_times && source == SOURCE_MARKERS)
		return "Take a marker's own times from umrec_now(). ";
	return "";
}

/* It is the driver that loads umrec's library, so without one nothing can report back. */
static void warn_of_no_cuda(void)
{
	if (access("/proc/driver/nvidia/version", F_OK) && access("/dev/dxg", F_OK))
		warning("no GPU data: no NVIDIA driver is loaded. Install one, and check that "
			"nvidia-smi works.");
	else
		warning("no GPU data: no process initialised CUDA. Check that the program uses the "
			"GPU, and keeps CUDA_INJECTION64_PATH in its environment.");
}

static void print_clients(const struct client_totals *totals)
{
	struct buffer kept = { 0 };

	for (int source = 1; source < SOURCE_COUNT; source++) {
		const struct client_total *total = &totals->sources[source];

		if (total->records)
			buffer_printf(&kept, "%s%s %s record%s", kept.len ? ", " : "",
				      format_count(total->records).text, nouns[source],
				      plural(total->records));
	}
	if (kept.len)
		notice("also %s.", buffer_string(&kept));
	buffer_free(&kept);
	for (int source = 1; source < SOURCE_COUNT; source++) {
		char *loss = client_total_describe_loss(&totals->sources[source]);

		if (*loss)
			warning("%s records were lost: %s. %sWhen and where: umrec stats",
				nouns[source], loss,
				client_remedy(source, &totals->sources[source]));
		free(loss);
	}
	array_for_each (problem, &totals->problems)
		warning("%s", *problem);
	if (totals->injects_cuda && !totals->sources[SOURCE_CUDA].clients)
		warn_of_no_cuda();
}

static void warn_of_unhooked(const struct summary *s)
{
	uint64_t programs = s->setup->target.starts_on_exec ? MAX(s->totals.execs, 1) : 1;
	uint64_t hooked = s->clients.programs[SOURCE_ALLOC];

	/* A recording that is ended early can catch programs that are still starting. */
	if (hooked < programs && (!hooked || !s->ended_early))
		warning("the allocation hooks did not load in %s of %s program%s, so their heaps "
			"have no sites. They cannot load into a static or setuid program, after "
			"LD_PRELOAD is cleared, or under a new seccomp filter or without /proc "
			"once the inherited descriptors are closed.",
			format_count(programs - hooked).text, format_count(programs).text,
			plural(programs));
}

/* On whole CPUs, the programs of other recorders load the library too. */
static void warn_of_unheard_markers(const struct summary *s)
{
	uint64_t loads = s->totals.marker_loads, heard = s->clients.programs[SOURCE_MARKERS];

	if (s->setup->target.starts_on_exec && heard < loads && (!heard || !s->ended_early))
		warning("umrec.h could not reach the recorder in %s of %s program%s, so any "
			"markers of theirs are missing. Under a new seccomp filter, without /proc "
			"or "
			"in another network namespace, a program needs the descriptor "
			"$UMREC_MARKER_FD. Have its parent leave that open.",
			format_count(loads - heard).text, format_count(loads).text, plural(loads));
}

/* A shell that ran the program passes the same status on. */
static void warn_of_sigsys(const struct summary *s)
{
	if (s->child->ended && s->child->exit_status == 128 + SIGSYS)
		warning("%s died of SIGSYS. " SECCOMP_REMEDY "%s", s->child->name,
			getenv("UMREC_TRUST_SECCOMP") ? " First unset UMREC_TRUST_SECCOMP." : "");
}

static void note_replaced_faults(const struct summary *s)
{
	bool has_tracepoint = false, has_other = false;

	array_for_each (e, &s->setup->meta.events) {
		if (e->role == ROLE_SAMPLES)
			*(e->attr.type == PERF_TYPE_TRACEPOINT ? &has_tracepoint : &has_other) =
				true;
	}
	if (has_tracepoint && !has_other)
		notice("-e replaced the default events. Add --latency to record page faults too.");
}

static void print_signal(const struct summary *s)
{
	if (s->child->pid && !s->child->ended)
		notice("stopped at signal %d (%s). %s (pid %d) runs on, unrecorded.", s->signal,
		       strsignal(s->signal), s->child->name, s->child->pid);
	else
		notice("stopped at signal %d (%s).", s->signal, strsignal(s->signal));
}

void summary_print(const struct summary *s)
{
	const char *path = rotation_has_parts(&s->options->rotation)
				   ? s->parts->path
				   : s->parts->current->destination.path;
	bool is_default = !s->options->rotation.rotates &&
			  (!s->parts->current->destination.seekable || !strcmp(path, "umrec.data"));

	print_headline(s);
	if (s->limit)
		notice("stopped at %s.", s->limit);
	if (s->signal)
		print_signal(s);
	note_replaced_faults(s);
	warn_of_loss(s);
	warn_of_stacks(s);
	warn_of_events(s);
	warn_of_unseen_faults(s);
	print_clients(&s->clients);
	if (s->code)
		code_map_warn(s->code);
	if (s->options->clients.alloc && s->child->pid)
		warn_of_unhooked(s);
	warn_of_unheard_markers(s);
	warn_of_sigsys(s);
	if (s->options->rotation.is_flight && summary_has_loss(s))
		notice("those losses are of the whole run. The file has only those of its own "
		       "time.");
	notice("the recorder used %s of CPU, and each sample also cost the program time. Next: "
	       "umrec report%s%s%s",
	       format_duration(clock_ns(CLOCK_PROCESS_CPUTIME_ID)).text, is_default ? "" : " ",
	       is_default ? "" : path, s->options->rotation.rotates ? ".*" : "");
}
