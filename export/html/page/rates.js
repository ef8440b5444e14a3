/* Rates and loss over time: in all, and on each CPU. */

const RATE_PIXELS = 46;
const CPU_PIXELS = 30;
const MAX_CHARTED_CPUS = 8;
const CPU_MAP_PIXELS = 520;

const GPU_LAYERS = [
	{ series: HTOD, title: "host to device", color: "htod", format: memory },
	{ series: DTOH, title: "device to host", color: "dtoh", format: memory },
	{ series: DTOD, title: "device to device", color: "dtod", format: memory },
	{ series: GPU_FAULTS, title: "GPU faults", color: "gpu-faults", format: count },
	{ series: CPU_FAULTS, title: "CPU faults (driver)", color: "cpu-faults", format: count },
];

/* The CPUs that were recorded, and any other that has something. Row 0 is the unknown one. */
function listCpus() {
	const known = new Map();
	const add = (row, node) => known.set(row, { row, node, sums: new Float64Array(SERIES) });

	for (const packed = new Packed(data.rates.cpus); packed.more;)
		add(packed.next() + 1, packed.next());
	for (let series = 0; series < SERIES; series++) {
		cpuRates.each(series, (row, column, amount) => {
			if (!known.has(row))
				add(row, null);
			known.get(row).sums[series] += amount;
		});
	}
	const cpus = [...known.values()].sort((a, b) => a.row - b.row);

	/* A perf.data file may not say on which CPU any sample was. */
	return known.has(0) ? cpus.filter((cpu) => cpu.sums.some(Boolean)) : cpus;
}

const cpuList = listCpus();

/* Returns the causes that the event's faults have, the commonest first. */
function listCauses() {
	const sums = new Float64Array(data.causes.length);

	allRates.each(view.event, (row, column, amount, cause) => (sums[cause] += amount));
	return [...sums.keys()].filter((cause) => cause && sums[cause])
		.sort((a, b) => sums[b] - sums[a]);
}

/* Without completions few causes are known, and a GPU's layers need the colours for themselves. */
function colorsByCause() {
	const isUsual = currentEvent().total.completed &&
		!GPU_LAYERS.some(({ series }) => allRates.has(series));

	return (view.heat ? view.heat === "cause" : Boolean(isUsual)) && listCauses().length > 0;
}

function cpuTitle(first, last = first) {
	if (first !== last)
		return `CPUs ${Math.max(first.row - 1, 0)}–${last.row - 1}`;
	return first.row ? `CPU ${first.row - 1}` : "Unknown CPU";
}

function cpuRange(cpus) {
	return cpus.length ? `${Math.max(cpus[0].row - 1, 0)}-${cpus.at(-1).row - 1}` : "";
}

/* The last bin may be a sliver, in which a few samples would look like a burst. */
function perSecond(bins, bin, amount) {
	return (amount * 1e9) / Math.max(bins.lasts(bin), Math.min(bins.ns, data.span_ns) / 2);
}

function peakRate(bins, sums) {
	return largest(sums.map((amount, i) => perSecond(bins, i % bins.length, amount)));
}

function drawBars(pen, bins, sums, peak, bottom, height) {
	sums.forEach((amount, bin) => {
		const tall = Math.max((perSecond(bins, bin, amount) / peak) * height, 1);

		if (amount)
			bins.fill(pen, bin, bottom - tall, tall);
	});
}

/* Shades the bins in which a gap was open or the CPU was offline: the longer, the stronger. */
function shade(pen, bins, ns, cpus, top, height, strength) {
	ns.forEach((amount, bin) => {
		if (!amount)
			return;
		pen.globalAlpha = strength * clamp(amount / cpus / bins.lasts(bin), 0.4, 1);
		bins.fill(pen, bin, top, height);
	});
	pen.globalAlpha = 1;
}

function rateText(bins, bin, amount, format = count) {
	const rate = (amount * 1e9) / bins.lasts(bin);

	return amount ? `${format(amount)} (${(format === count ? brief : format)(rate)}/s)` : "0";
}

class RateStrip extends Strip {
	constructor() {
		super("rate", "Rates over time");
	}

	/* A chart of the samples, or of their time, with a part for each cause or else just one. */
	sampleChart(title, series, format) {
		const row = series === COST ? view.event : 0;
		const part = (name, hue, takes) => ({
			series,
			format,
			title: name,
			color: hue,
			lineOf: (at, cause) => (at === row && takes(cause) ? 0 : -1),
		});
		const parts = colorsByCause()
			? listCauses().reverse().map(
				(own) => part(data.causes[own], causeColor(own), (c) => c === own))
			: [part(title.toLowerCase(), "accent", () => true)];

		return { title, cells: selectedRates() ?? allRates, parts };
	}

	/* The parts of a chart are stacked, the last at the bottom. */
	charts() {
		const { total } = currentEvent(), { title, all } = loss();
		const lost = { series: LOST, title, color: "loss", format: count };
		const gpu = (name, isPart) =>
			({ title: name, cells: allRates, parts: GPU_LAYERS.filter(isPart) });
		const has = ({ series }) => allRates.has(series);

		return [
			total.samples &&
				this.sampleChart(
					capitalized(`${sampleNoun()}s`), view.event, count),
			total.completed && this.sampleChart("Time in faults", COST, duration),
			all.total(LOST) && { title: capitalized(title), cells: all, parts: [lost] },
			gpu("GPU faults", (layer) => layer.series === GPU_FAULTS && has(layer)),
			gpu("Migrations", (layer) => layer.format === memory && has(layer)),
		].filter((chart) => chart && chart.parts.length);
	}

	draw() {
		this.shown = this.charts();
		const pen = this.begin(this.shown.length * RATE_PIXELS);

		this.grid(pen);
		this.shown.forEach((chart, i) => {
			const bins = chart.bins = new Bins(chart.cells.ns, 3);
			const stacked = new Float64Array(bins.length);
			const format =
				chart.parts[0].format === count ? brief : chart.parts[0].format;

			chart.sums = chart.parts.map(({ series, lineOf = () => 0 }) =>
				bins.gather(chart.cells, series, 1, lineOf));
			chart.sums.forEach(
				(sums) => sums.forEach((amount, bin) => (stacked[bin] += amount)));
			const peak = peakRate(bins, stacked);

			this.label(i * RATE_PIXELS, RATE_PIXELS, chart.title,
				{ detail: "per second" });
			this.note(i * RATE_PIXELS + 4, `peak ${format(peak)}/s`);
			chart.parts.forEach((part, j) => {
				pen.fillStyle = color(part.color);
				drawBars(pen, bins,
					stacked.map((all, bin) => chart.sums[j][bin] && all), peak,
					(i + 1) * RATE_PIXELS, RATE_PIXELS - 6);
				chart.sums[j].forEach((amount, bin) => (stacked[bin] -= amount));
			});
		});
	}

	describe(x, y) {
		const chart = this.shown[Math.floor(y / RATE_PIXELS)];

		if (!chart)
			return null;
		const { bins, parts, sums } = chart, bin = bins.at(x);
		const pairs = parts.map(
			(part, j) => [part.title, rateText(bins, bin, sums[j][bin], part.format)]);
		const some = pairs.filter((pair) => pair[1] !== "0").reverse();

		return {
			title: bins.stretch(bin),
			pairs: some.length ? some : [[chart.title, "0"]]
		};
	}
}

/* A few CPUs get a chart each. Many get a line of colour each, and thousands share lines. */
class CpuStrip extends Strip {
	constructor() {
		super("cpus", "Rate and loss on each CPU over time");
	}

	layOut() {
		const [first, last] = view.cpus.split("-").map(Number);
		const chosen = cpuList.filter(({ row }) => row - 1 >= first && row - 1 <= last);
		const cpus = chosen.length ? chosen : cpuList;
		const perLine = Math.ceil(cpus.length / CPU_MAP_PIXELS);
		const lineOf = new Map(cpus.map((cpu, i) => [cpu.row, Math.floor(i / perLine)]));

		this.lines = Array.from({ length: Math.ceil(cpus.length / perLine) || 0 },
			(_, i) => cpus.slice(i * perLine, (i + 1) * perLine));
		this.charted = cpus.length <= MAX_CHARTED_CPUS;
		this.pitch = this.charted
			? CPU_PIXELS
			: clamp(Math.floor(CPU_MAP_PIXELS / this.lines.length), 1, 14);
		this.bins = new Bins(cpuRates.ns, 3);
		[this.kept, this.lost, this.lossy, this.offline] =
			[view.event, LOST, LOSSY, OFFLINE].map(
				(series) => this.bins.gather(
					series === LOST ? loss().byCpu : cpuRates, series,
					this.lines.length, (row) => lineOf.get(row) ?? -1));
	}

	line(sums, i) {
		return sums.subarray(i * this.bins.length, (i + 1) * this.bins.length);
	}

	drawLabels() {
		const step = this.charted ? 1 : 2 ** Math.ceil(Math.log2(28 / this.pitch));

		for (let i = 0; i < this.lines.length; i += step) {
			const cpus = this.lines.slice(i, i + step).flat();
			const top = i * this.pitch,
			      height = Math.min(step * this.pitch, this.height - top);
			const inView = (sums) => sum(
				sums.subarray(i * this.bins.length, (i + step) * this.bins.length));
			const kept = inView(this.kept), lost = inView(this.lost);
			const act =
				cpus.length > 1 ? () => setView({ cpus: cpuRange(cpus) }) : null;

			if (height < 13)
				continue;
			this.label(top, height, cpuTitle(cpus[0], cpus.at(-1)), { act });
			if (!lost || height >= 26)
				this.note(top + height / 2 - (lost ? 13 : 6),
					plural(kept, sampleNoun()));
			if (lost)
				this.note(top + height / 2 - (height >= 26 ? 0 : 6),
					`${count(lost)} lost`, "loss");
		}
	}

	draw() {
		this.layOut();
		const { bins, pitch } = this;
		const pen = this.begin(this.lines.length * pitch);
		const peak = peakRate(bins, this.kept), load = ramp("load");
		const [accent, red, quiet] = ["accent", "loss", "quiet"].map(color);
		const height = pitch > 5 ? pitch - 1 : pitch;

		this.grid(pen);
		this.lines.forEach((cpus, i) => {
			const top = i * pitch, kept = this.line(this.kept, i);

			pen.fillStyle = accent;
			if (this.charted)
				drawBars(pen, bins, kept, peak, top + pitch, pitch - 5);
			for (let bin = 0; !this.charted && bin < bins.length; bin++) {
				if (!kept[bin])
					continue;
				pen.fillStyle = load(perSecond(bins, bin, kept[bin]) / peak);
				bins.fill(pen, bin, top, height);
			}
			pen.fillStyle = quiet;
			shade(pen, bins, this.line(this.offline, i), cpus.length, top, height, 0.5);
			pen.fillStyle = red;
			shade(pen, bins, this.line(this.lossy, i), cpus.length, top, height, 0.3);
			this.line(this.lost, i).forEach((lost, bin) => {
				if (!lost)
					return;
				pen.globalAlpha = 0.4 + (0.6 * lost) / (lost + kept[bin]);
				bins.fill(pen, bin, top, this.charted ? 3 : height);
			});
			pen.globalAlpha = 1;
		});
		this.drawLabels();
	}

	describe(x, y) {
		const i = Math.floor(y / this.pitch), cpus = this.lines[i];
		const bin = this.bins.at(x), at = i * this.bins.length + bin;

		if (!cpus)
			return null;
		const hasNode = cpus.length === 1 && cpuList.some((cpu) => cpu.node);
		const lost = this.lost[at] && `about ${count(this.lost[at])}`;

		return {
			title: cpuTitle(cpus[0], cpus.at(-1)),
			pairs: [
				["node", hasNode && cpus[0].node?.toString()],
				["time", this.bins.stretch(bin)],
				[`${sampleNoun()}s`, rateText(this.bins, bin, this.kept[at])],
				[loss().title, lost],
				["in a gap", this.lossy[at] && duration(this.lossy[at])],
				["offline", this.offline[at] && duration(this.offline[at])],
			],
		};
	}

	select(top, bottom) {
		const lines = this.lines.slice(
			Math.floor(top / this.pitch), Math.ceil(bottom / this.pitch));

		return this.charted ? null : { cpus: cpuRange(lines.flat()) };
	}
}
