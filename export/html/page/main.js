/* Puts the page together. */

setUpTimeline();
new Ruler("ruler", "Seconds since the recording began");
const markStrip = new MarkStrip();
const gaugeStrip = new GaugeStrip("gauges", "Counters over time", data.gauges, gaugeValue);
const sizeStrip = new GaugeStrip("sizes", "Resident and live bytes over time", data.sizes, memory);
const rateStrip = new RateStrip();
const heatStrip = new HeatStrip(markStrip);
const cpuStrip = new CpuStrip();
const flame = new Flame();

/* The view that the page shows, or null before the first. */
let shownView = null;

function redraw() {
	drawTimeline();
	flame.drawLegend();
	flame.draw();
}

function timelineHint() {
	const flags = [
		!facts.has_allocations && "--alloc for the allocations and the live heap",
		!facts.has_resident && currentEvent().every_fault &&
			"--populated for the resident size",
	].filter(Boolean);

	return heatStrip.has(view.event) && !facts.imported && flags.length &&
		`Record with ${flags.join(", and with ")}.`;
}

function showEvent() {
	showWarnings();
	byId("event").selectedIndex = view.event;
	byId("heat-colors").hidden = !listCauses().length;
	byId("timeline-title").textContent =
		heatStrip.allLayers().length ? "Memory over time" : "Samples over time";
	byId("timeline-note").textContent = [
		heatStrip.caveat(), markStrip.caveat(), gaugeStrip.caveat(), timelineHint()
	].filter(Boolean).join(" ");
}

/* Draws again only the parts that depend on what has changed. */
function showView(next) {
	const before = shownView;
	const changed = (...keys) => !before || keys.some((key) => before[key] !== next[key]);

	view = shownView = next;
	const subset = new Subset(), isNew = !before || subset.key !== selection.key;

	selection = isNew ? subset : selection;
	forgetPointer();
	keepingFocus(() => {
		if (changed("event"))
			showEvent();
		showSelection();
		if (isNew)
			showFigures();
		if (isNew || changed("sort"))
			showTables(flame);
		if (changed(...Object.keys(NO_SELECTION), "event", "heat", "layers"))
			drawTimeline();
		if (isNew || changed("colors"))
			flame.drawLegend();
		if (isNew || changed("weight", "colors", "frame", "search", "exact"))
			flame.show();
		byId("heat-colors").value = colorsByCause() ? "cause" : "count";
	});
}

function setTheme(isDark) {
	document.documentElement.classList.toggle("dark", isDark);
	byId("theme").textContent = isDark ? "Light" : "Dark";
}

function setUpTheme() {
	const system = matchMedia("(prefers-color-scheme: dark)");
	const change = (isDark) => {
		setTheme(isDark);
		redraw();
	};

	setTheme(system.matches);
	system.addEventListener("change", () => change(system.matches));
	byId("theme").addEventListener(
		"click", () => change(!document.documentElement.classList.contains("dark")));
}

function setUpEvents() {
	const choice = byId("event");

	choice.append(...data.events.map(
		(event) => element(
			"option", "", `${nameOf(event.name)} (${count(event.total.samples)})`)));
	choice.addEventListener("change", () => setView({ event: choice.selectedIndex }));
	byId("event-choice").hidden = data.events.length < 2;
}

setUpTheme();
setUpEvents();
setUpSelection();
showFacts();
followUrl();
window.addEventListener("popstate", followUrl);
byId("heat-colors").addEventListener("change", ({ target }) => setView({ heat: target.value }));

/* The width changes also when a scroll bar appears, which is no resize of the window. */
new ResizeObserver(([{ target }]) => {
	if (target.clientWidth !== timeline.width)
		requestAnimationFrame(redraw);
}).observe(timeline.strips[0].canvas);

/* Another screen can have other pixels, at the same width. */
function watchResolution() {
	const present = matchMedia(`(resolution: ${window.devicePixelRatio}dppx)`);

	present.addEventListener("change", () => {
		watchResolution();
		redraw();
	}, { once: true });
}

watchResolution();
for (const type of ["wheel", "touchmove"])
	window.addEventListener(type, hideTip, { passive: true });
