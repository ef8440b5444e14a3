/* Puts the page together. */

setUpTimeline();
new Ruler("ruler", "Seconds since the recording began");
const markStrip = new MarkStrip();
const gaugeStrip = new GaugeStrip();
new RateStrip();
const heatStrip = new HeatStrip(markStrip);
new CpuStrip();
const flame = new Flame();

function redraw() {
	drawTimeline();
	flame.draw();
}

function showEvent() {
	const hint = heatStrip.has(chosenEvent) && !facts.has_allocations && !facts.imported &&
		"To see which allocations these are, record with --alloc.";

	showFigures();
	showTables(flame);
	flame.show();
	byId("timeline-title").textContent =
		heatStrip.allLayers().length ? "Memory over time" : "Samples over time";
	byId("timeline-note").textContent = [
		heatStrip.caveat(), markStrip.caveat(), gaugeStrip.caveat(), hint
	].filter(Boolean).join(" ");
	drawTimeline();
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
	choice.selectedIndex = chosenEvent;
	choice.addEventListener("change", () => {
		chosenEvent = choice.selectedIndex;
		showEvent();
	});
	byId("event-choice").hidden = data.events.length < 2;
}

setUpTheme();
setUpEvents();
showFacts();
showEvent();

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
