/* The heading, the headline figures, the warnings, and where the recording came from. */

const facts = data.facts;

function figure(id, title, value, detail, className = "") {
	const made = element("div", "", element("dt", "", title),
		element("dd", `value ${className}`, value), element("dd", "quiet", detail));

	made.id = `figure-${id}`;
	return made;
}

function lossFigure() {
	const { lost_samples: lost, samples, gaps, paused_ns: paused } = facts;

	if (!lost) {
		return facts.complete ? figure("lost", "Lost", "None", "the recording is complete", "good")
			: figure("lost", "Lost", "Unknown", "the recording is incomplete", "loss");
	}
	const when = gaps && paused !== null ? `, in ${percent(paused, facts.elapsed_ns)} of the time` : "";

	return figure("lost", "Lost", percent(lost, samples + lost), plural(lost, "sample") + when, "loss");
}

function showFigures() {
	const event = currentEvent(), { total } = event, gpu = data.traffic.total;
	const migrated = gpu.htod_bytes + gpu.dtoh_bytes + gpu.dtod_bytes;
	const processes = event.tables.pid?.count ?? 0;
	const many = `${event.tables.pid?.dropped_early ? "over " : ""}${count(processes)} processes`;

	byId("figures").replaceChildren(...[
		figure("samples", event.every_fault ? "Page faults" : "Samples", count(total.samples),
			total.completed ? `${count(total.major ?? 0)} major` : names[event.name]),
		figure("duration", "Duration", duration(data.span_ns > 1 ? data.span_ns : 0),
			processes === 1 ? "1 process" : many),
		total.completed && figure("latency", "Time in faults", duration(total.latency_ns ?? 0),
			`p50 ${duration(total.p50)}, p99 ${duration(total.p99)}`),
		total.cycles && !total.completed && figure("cycles", "Median latency",
			`${count(total.p50)} cycles`, `p99 ${count(total.p99)}`),
		total.populated_bytes && figure("populated", "Populated",
			`${total.approximate ? "~" : ""}${memory(total.populated_bytes)}`, "mapped by faults"),
		(migrated || gpu.gpu_faults) && figure("migrated", "Migrated", memory(migrated),
			plural(gpu.gpu_faults, "GPU fault")),
		lossFigure(),
		facts.recorder_cpu_ns !== null && figure("cost", "Recorder's CPU time",
			duration(facts.recorder_cpu_ns), `${fileSize(facts.file_bytes)} written`),
	].filter(Boolean));
}

function warnings() {
	const { lost_samples: lost, samples } = facts;

	return [
		!facts.finished && "The recording is unfinished, so rows that may have had more are " +
			"lower bounds (≥).",
		facts.finished && !facts.complete && "The recording is damaged. What could be read is " +
			"shown, and rows that may have had more are lower bounds (≥).",
		lost && `The whole recording lost ${count(lost)} of ${plural(samples + lost, "sample")}. ` +
			"Loss is not even, so rows whose process existed during a gap are lower bounds (≥).",
		facts.sideband_lost && `The recording lost ${plural(facts.sideband_lost, "side-band record")}` +
			", so some names may be missing or stale.",
		facts.throttled_ns && `The kernel throttled sampling for ${duration(facts.throttled_ns)}.`,
		...facts.client_losses.map(nameOf),
		facts.unseen,
		data.unshown_samples && `Only the ${data.events.length} busiest events are shown. For the ` +
			`${plural(data.unshown_samples, "sample")} of the others, export with --event.`,
	].filter(Boolean);
}

function showFacts() {
	const title = names[facts.command] || names[facts.target] || nameOf(facts.file);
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
	byId("about").append(...definitions([
		["file", nameOf(facts.file)],
		["made by", names[facts.invocation]],
		["host", names[facts.host]],
		["system", system.join(" ")],
		["started", started && `${started.slice(0, 19).replace("T", " ")} UTC`],
		["lasted", duration(facts.elapsed_ns)],
		["samples", `${count(facts.samples)} kept and ${count(facts.lost_samples)} lost in ` +
			`${plural(facts.gaps, "gap")}, of all events; a fault's completion is one too`],
		["damage", facts.damaged_chunks && plural(facts.damaged_chunks, "chunk")],
		["recorder's memory", facts.recorder_rss_bytes && memory(facts.recorder_rss_bytes)],
		["exported by", `umrec ${facts.version}`],
	]));
}
