/* The heading, the headline figures, the warnings, and where the recording came from. */

const facts = data.facts;

function figure(id, title, value, detail, className = "") {
	const made = element("div", "", element("dt", "", title),
		element("dd", `value ${className}`, value), element("dd", "quiet", detail));

	made.id = `figure-${id}`;
	return made;
}

function lossFigure() {
	const { lost_samples: lost, samples, gaps, paused_ns: lossy } = facts;

	if (!lost && (facts.unaccounted || facts.multiplexed)) {
		return figure("lost", "Lost", "Some", facts.unaccounted
			? `${plural(facts.unaccounted, "sample")} unaccounted`
			: "events took turns at the counters", "loss");
	}
	if (!lost) {
		return facts.complete
			? figure("lost", "Lost", "None", "the recording is complete", "good")
			: figure("lost", "Lost", "Unknown", "the recording is incomplete", "loss");
	}
	const when = gaps && lossy !== null
		? `, in ${percent(lossy, facts.elapsed_ns)} of the time`
		: "";

	return figure("lost", "Lost", percent(lost, samples + lost), plural(lost, "sample") + when,
		"loss");
}

function eventFigures(event) {
	const { total } = event, { count: processes = 0, dropped_early } = event.tables.pid ?? {};
	const major = total.completed && `${count(total.major ?? 0)} major`;
	const many = `${dropped_early ? "over " : ""}${count(processes)} processes`;
	const populated = `${total.approximate ? "~" : ""}${memory(total.populated_bytes ?? 0)}`;

	return [
		figure("samples", event.every_fault ? "Page faults" : "Samples",
			count(total.samples), major || names[event.name]),
		figure("duration", "Duration", duration(data.span_ns > 1 ? data.span_ns : 0),
			processes === 1 ? "1 process" : many),
		total.completed &&
			figure("latency", "Time in faults", duration(total.latency_ns ?? 0),
				`p50 ${duration(total.p50)}, p99 ${duration(total.p99)}`),
		total.cycles && !total.completed &&
			figure("cycles", "Median latency", `${count(total.p50)} cycles`,
				`p99 ${count(total.p99)}`),
		total.populated_bytes &&
			figure("populated", "Populated", populated, "mapped by faults"),
	];
}

function showFigures() {
	const gpu = data.traffic.total;
	const migrated = gpu.htod_bytes + gpu.dtoh_bytes + gpu.dtod_bytes;
	const figures = [
		...eventFigures(currentEvent()),
		(migrated || gpu.gpu_faults) &&
			figure("migrated", "Migrated", memory(migrated),
				plural(gpu.gpu_faults, "GPU fault")),
		lossFigure(),
		facts.recorder_cpu_ns !== null &&
			figure("cost", "Recorder's CPU time", duration(facts.recorder_cpu_ns),
				`${fileSize(facts.file_bytes)} written`),
	];

	byId("figures").replaceChildren(...figures.filter(Boolean));
}

/* The ledger has a sample for each fault, and another for its completion. */
function ledgerNote() {
	return data.events.some((event) => event.total.completed) ? ", counting completions" : "";
}

function warnings() {
	const { lost_samples: lost, samples, sideband_lost: sideband } = facts;
	const bounds = "are lower bounds (≥).";

	return [
		!facts.complete &&
			`The recording is ${facts.finished ? "damaged" : "unfinished"}. What ` +
			`could be read is shown, and rows that may have had more ${bounds}`,
		lost &&
			`The whole recording lost ${count(lost)} of ${count(samples + lost)} ` +
			`samples${ledgerNote()}. Loss is not even, so rows whose process existed ` +
			`during a gap ${bounds}`,
		sideband &&
			`The recording lost ${plural(sideband, "side-band record")}, so some ` +
			"names may be missing or stale.",
		facts.disabled_ns &&
			`Sampling was off on request for ${duration(facts.disabled_ns)}.`,
		facts.throttled_ns &&
			`The kernel throttled sampling for ${duration(facts.throttled_ns)}.`,
		...facts.shortfalls.map(nameOf),
		...facts.client_losses.map(nameOf),
		facts.unseen,
		data.unshown_samples &&
			`Only the ${data.events.length} busiest events are shown. For the ` +
			`${plural(data.unshown_samples, "sample")} of the others, use --event.`,
	].filter(Boolean);
}

function showFacts() {
	const title = names[facts.command] || (!facts.imported && names[facts.target]) ||
		nameOf(facts.file);
	const started = facts.started_ms && new Date(facts.started_ms).toJSON();
	const system = [facts.kernel, facts.machine].map((each) => names[each]).filter(Boolean);
	const subtitle = [
		facts.imported ? "perf recording" : "umrec recording",
		facts.cpus && plural(facts.cpus, "CPU"),
		facts.exit_status !== null && `exit status ${facts.exit_status}`,
		facts.filters.length && "only ",
	];

	document.title = `${title} – umrec`;
	byId("title").textContent = byId("title").title = title;
	byId("subtitle").append(subtitle.filter(Boolean).join(" · "));
	if (facts.filters.length)
		byId("subtitle").append(element("code", "", facts.filters.map(nameOf).join(" ")));
	byId("notes").append(...warnings().map((text) => element("p", "note", text)));
	byId("findings").append(...data.findings.map((finding) => element("div", "finding",
		element("strong", "",
			`${finding.id}: ${duration(finding.time_ns)}`,
			finding.faults > 0 && ` in ${plural(finding.faults, "fault")}`),
		element("p", "", finding.summary),
		element("p", "", `Try: ${finding.remedy}`))));
	byId("about").append(...definitions([
		["file", nameOf(facts.file)],
		["made by", names[facts.invocation]],
		["host", names[facts.host]],
		["system", system.join(" ")],
		["started", started && `${started.slice(0, 19).replace("T", " ")} UTC`],
		["lasted", duration(facts.elapsed_ns)],
		["samples kept", `${count(facts.samples)} of all events${ledgerNote()}`],
		["samples lost", `${count(facts.lost_samples)} in ${plural(facts.gaps, "gap")}`],
		["damage", facts.damaged_chunks && plural(facts.damaged_chunks, "chunk")],
		["recorder's memory", facts.recorder_rss_bytes && memory(facts.recorder_rss_bytes)],
		["exported by", `umrec ${facts.version}`],
	]));
}
