/* The bar that says what is selected, and gives the command that has the same figures. */

const SELECTED_KEYS = ["program", "pid", "object", "marker", "cause"];

function flagsText(flags) {
	return flags.map(([flag, value]) => `${flag} ${shellWord(value)}`).join(" ");
}

/* Returns a point of the axis as --time takes it, to the nanosecond. */
function exactSeconds(ns) {
	const digits = String(BigInt(data.start_ns) + BigInt(ns)).padStart(10, "0");

	return `${digits.slice(0, -9)}.${digits.slice(-9)}`.replace(/\.?0*$/, "");
}

/* The first and last bins also hold whatever lies beyond the axis. --time includes its end. */
function timeFlag() {
	const exported = facts.filters.find(([flag]) => flag === "--time")?.[1] ?? ",";
	const [first, last] = exported.split(",");

	return `${selection.firstBin ? exactSeconds(selection.from) : first},` +
		(selection.lastBin < BINS - 1 ? exactSeconds(selection.to - 1) : last);
}

/* A flag that is given twice takes both values, so the selection's replaces the export's. */
function selectionFlags() {
	const own = [
		data.events.length > 1 && ["--event", nameOf(currentEvent().name)],
		...SELECTED_KEYS.map((key) => view[key] && [`--${key}`, view[key]]),
		selection.hasTime && ["--time", timeFlag()],
	].filter(Boolean);
	const kept = facts.filters.filter(([flag]) => !own.some(([other]) => other === flag));

	return [...facts.wrappers, ...kept, ...own];
}

function chip(key, text, change) {
	const made = button("", () => setView(change), `× ${text}`);

	made.dataset.key = `chip ${key}`;
	made.title = made.ariaLabel = `Remove ${text}`;
	return made;
}

function chips() {
	const isZoomed = view.to - view.from < data.span_ns;
	const text = (key) => `${key} ${key === "object" ? basename(view[key]) : view[key]}`;

	return [
		isZoomed &&
			chip("time", stretch(selection.from, selection.to, 100),
				{ from: 0, to: data.span_ns }),
		...SELECTED_KEYS.map((key) => view[key] && chip(key, text(key), { [key]: "" })),
		view.bands && chip("bands", "addresses, in the heat map only", { bands: "" }),
		view.cpus && chip("cpus", `CPUs ${view.cpus}, in their chart only`, { cpus: "" }),
	].filter(Boolean);
}

function selectionCaveat() {
	const weigh = ({ weights }, cells) => sum(cells, (cell) => weights[cell]);
	const { cells, unsure } = selection.of(tableCube), inTables = weigh(tableCube, unsure);
	const atMost = weigh(tableCube, cells) + inTables;
	const inStacks = largest([selection.stacks, selection.code],
		(picked) => Math.min(weigh(picked.cube, picked.unsure),
			atMost - weigh(picked.cube, picked.cells)));
	const isWidened = selection.to - selection.from > 1.25 * (view.to - view.from);
	const where = inTables ? "figures" : "figures for code";
	const more = plural(Math.max(inTables, inStacks), `more ${sampleNoun()}`);

	return [
		isWidened &&
			`The figures cover ${stretch(selection.from, selection.to)}, which is ` +
			"more than the zoom, because the page keeps them in steps of " +
			`${duration(BIN_NS)}.`,
		(inTables || inStacks) &&
			`The ${where} are lower bounds (≥): up to ${more} may belong to this ` +
			"selection, which the page merged to stay small.",
		selection.of(gpuCube).unsure.length && "Some of the GPU's records were merged too.",
		(isWidened || inTables || inStacks) &&
			"For more detail, export again with these flags.",
		SELECTED_KEYS.some((key) => /…|\\x[\da-f]{2}/.test(view[key])) &&
			"A name in the command is shortened or escaped. Put the real one there.",
	].filter(Boolean).join(" ");
}

function showSelection() {
	const shown = chips(), key = isWeighed() ? "period" : "samples";
	const part = selectedTotal()[key], whole = currentEvent().total[key];
	const file = facts.files > 1 ? "FILES" : shellWord(nameOf(facts.file));
	const caveat = selection.isWhole ? "" : selectionCaveat();

	byId("chips").replaceChildren(...shown);
	byId("selected").textContent = selection.isWhole
		? "Everything is selected. Drag over a time, or click a process, object or marker."
		: `${count(part)} of ${plural(whole, sampleNoun())} (${percent(part, whole)})`;
	byId("command").textContent = `umrec report ${file} ${flagsText(selectionFlags())}`.trim();
	byId("selection-note").textContent = caveat;
	byId("selection-note").hidden = !caveat;
	setEnabled("zoom-back", history.state?.hasEarlier);
	setEnabled("zoom-reset", shown.length);
}

function setUpSelection() {
	const bar = byId("selection");

	byId("zoom-back").addEventListener("click", goBack);
	byId("zoom-reset").addEventListener("click", resetSelection);
	byId("command").addEventListener(
		"focus", () => getSelection().selectAllChildren(byId("command")));
	for (const part of [bar, byId("tables")])
		onKeys(part, { Backspace: goBack, Escape: resetSelection });
	new ResizeObserver(() => document.documentElement.style.setProperty(
		"--above", `${bar.offsetHeight}px`)).observe(bar);
}
