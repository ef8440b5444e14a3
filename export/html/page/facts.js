/* The heading, the headline figures, the warnings, and where the recording came from. */

function figure(id, title, value, detail, className = "") {
	const made = element("div", "", element("dt", "", title),
		element("dd", `value ${className}`, value), element("dd", "quiet", detail));

	made.id = `figure-${id}`;
	return made;
}

/* Returns what else is missing, where the event itself lost nothing. */
function otherLoss() {
	return [
		facts.lost_samples && `${plural(facts.lost_samples, "sample")} of other events`,
		facts.unaccounted && `${plural(facts.unaccounted, "sample")} unaccounted`,
		facts.multiplexed && "events took turns at the counters",
		facts.sideband_lost && plural(facts.sideband_lost, "side-band record"),
		facts.clients_lost && "records that the program sent",
	].find(Boolean);
}

/* It is of the whole recording, because nobody knows whose samples were lost. */
function lossFigure() {
	const { lost, kept, noun } = loss(), { gaps, lossy_ns: lossy } = facts;
	const when = gaps && lossy !== null
		? `, in ${percent(lossy, facts.elapsed_ns)} of the time`
		: "";

	if (lost)
		return figure("lost", "Lost", percent(lost, kept + lost), plural(lost, noun) + when,
			"loss");
	if (otherLoss())
		return figure("lost", "Lost", "Some", otherLoss(), "loss");
	if (!facts.complete)
		return figure("lost", "Lost", "Unknown", "the recording is incomplete", "loss");
	return facts.throttled_ns
		? figure("lost", "Lost", "None", "but sampling was throttled")
		: figure("lost", "Lost", "None", "the recording is complete", "good");
}

/* Percentiles cannot be summed, so a selection has the mean. */
function eventFigures(event) {
	const total = selectedTotal(), cost = total.latency_ns ?? total.cycles ?? 0;
	const { count: processes = 0, dropped_early, has_merged } = sampleTable("pid") ?? {};
	const { completed } = event.total, { from, to } = selection;
	const bound = total.is_partial ? "≥ " : "";
	const major = completed && `${count(total.major ?? 0)} major`;
	const many = `${dropped_early || has_merged ? "over " : ""}${count(processes)} processes`;
	const populated = `${total.approximate ? "~" : ""}${memory(total.populated_bytes ?? 0)}`;
	const mean = cost / (total.samples || 1), hasMedian = total.p50 !== undefined;

	return [
		figure("samples", event.every_fault ? "Page faults" : "Samples",
			bound + count(total.samples), major || names[event.name]),
		figure("duration", "Duration", duration(data.span_ns > 1 ? to - from : 0),
			processes === 1 && !has_merged ? "1 process" : many),
		completed &&
			figure("latency", "Time in faults", bound + duration(cost), hasMedian
				? `p50 ${duration(total.p50)}, p99 ${duration(total.p99)}`
				: `mean ${duration(mean)}`),
		event.total.cycles && !completed &&
			figure("cycles", `${hasMedian ? "Median" : "Mean"} latency`,
				`${count(total.p50 ?? mean)} cycles`,
				hasMedian ? `p99 ${count(total.p99)}` : "of the selection"),
		event.total.populated_bytes &&
			figure("populated", "Populated", bound + populated, "mapped by faults"),
	];
}

function showFigures() {
	const gpu = gpuTotal(), migrated = gpu.htod_bytes + gpu.dtoh_bytes + gpu.dtod_bytes;
	const figures = [
		...eventFigures(currentEvent()),
		[HTOD, DTOH, DTOD, GPU_FAULTS].some((series) => allRates.has(series)) &&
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
	const { lost, kept, noun } = loss(), sideband = facts.sideband_lost;
	const ofEvent = `${count(lost)} of ${plural(kept + lost, noun)}`;
	const bounds = "are lower bounds (≥).";

	return [
		!facts.complete &&
			`The recording is ${facts.finished ? "damaged" : "unfinished"}. What ` +
			`could be read is shown, and rows that may have had more ${bounds}`,
		facts.lost_samples &&
			`The whole recording lost ${lost ? ofEvent : otherLoss()}. Loss is not ` +
			`even, so rows whose process existed during a gap ${bounds}`,
		facts.part > 1 &&
			`This begins with part ${facts.part} of a longer run, so it lacks what ` +
			"happened earlier, and times count from the start of that part.",
		cpuList[0]?.row === 0 && cpuList[0].sums.subarray(0, GPU_FAULTS).some(Boolean) &&
			"Some samples do not say on which CPU they were taken, so --cpu leaves " +
			"them out. With perf, record with --sample-cpu.",
		sideband &&
			`The recording lost ${plural(sideband, "side-band record")}, so some ` +
			"names may be missing or stale.",
		facts.disabled_ns &&
			`Sampling was off on request for ${duration(facts.disabled_ns)}.`,
		facts.throttled_ns &&
			`The kernel throttled sampling for ${duration(facts.throttled_ns)}.`,
		...facts.notes,
		data.unshown_samples &&
			`Only the ${data.events.length} busiest events are shown. For the ` +
			`${plural(data.unshown_samples, "sample")} of the others, use --event.`,
	].filter(Boolean);
}

function showWarnings() {
	byId("notes").replaceChildren(...warnings().map((text) => element("p", "note", text)));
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
		byId("subtitle").append(element("code", "", flagsText(facts.filters)));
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
