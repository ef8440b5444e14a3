/* Markers, GPU work, forks and counters. */

const LANE_PIXELS = 19;
const MERGED_PIXELS = 8;
const MAX_LANES = 6;
const FIRST_TRACKS = 6;
const GAUGE_PIXELS = 30;

/* As in marks.h. */
const [MARKS_RECORDING, MARKS_PROCESS, MARKS_GPU, MARKS_TRACK, MARKS_THREAD, MARKS_FORKS,
	MARKS_OTHER] = [0, 1, 2, 3, 4, 5, 6];

function trackTitle({ scope, id, title }) {
	const fixed = {
		[MARKS_RECORDING]: "Markers",
		[MARKS_FORKS]: "Forks",
		[MARKS_OTHER]: "Other tracks"
	};

	if (fixed[scope])
		return fixed[scope];
	if (scope === MARKS_GPU || scope === MARKS_TRACK)
		return nameOf(title);
	return `${nameOf(title)}, ${scope === MARKS_THREAD ? "thread" : "process"} ${id}`;
}

function markNoun({ scope }) {
	return scope === MARKS_GPU ? "slice" : scope === MARKS_FORKS ? "fork" : "marker";
}

function unpackMarks(text, tracks, list) {
	for (const packed = new Packed(text); packed.more;) {
		const [track, offset, before, ns, name, details] = packed.take(6);
		const from = offset - before;

		tracks[track >> 1][list].push(
			{ from, to: from + ns, name, details, open: track & 1 });
	}
}

/* Outer slices come first, so those that nest end up one below the other. */
function assignLanes(track) {
	const ends = [];

	track.slices.sort((a, b) => a.from - b.from || b.to - a.to);
	for (const slice of track.slices) {
		const free = ends.findIndex((end) => end <= slice.from);

		slice.lane = free < 0 ? Math.min(ends.length, MAX_LANES - 1) : free;
		ends[slice.lane] = slice.to;
	}
	track.lanes = Math.max(ends.length, 1);
}

/* A plain `umrec mark` is both an instant and a phase, which begins 1 ns after the last ends. */
function dropPhaseStarts(track) {
	const starts = new Set(track.slices.flatMap(({ from, name }) =>
		[`${from} ${name}`, `${from - 1} ${name}`]));

	track.instants = track.instants.filter(({ from, name }) => !starts.has(`${from} ${name}`));
}

class MarkStrip extends Strip {
	constructor() {
		super("marks", "Markers and GPU work over time");
		const tracks = [{ scope: MARKS_OTHER }, ...data.marks.tracks].map(
			(track, row) => ({ ...track, row, slices: [], instants: [], merged: 0 }));

		unpackMarks(data.marks.slices, tracks, "slices");
		unpackMarks(data.marks.instants, tracks, "instants");
		this.merged = Cells.of(data.marks.merged);
		this.merged.each(0, (row, column, amount) => (tracks[row].merged += amount));
		this.tracks = tracks.filter((track) => track.row || track.merged)
				      .sort((a, b) => a.scope - b.scope || a.row - b.row);
		this.tracks.forEach(assignLanes);
		this.tracks.forEach(dropPhaseStarts);
		this.showsAll = false;
		byId("all-tracks").hidden = this.tracks.length <= FIRST_TRACKS;
		byId("all-tracks").addEventListener("click", () => {
			this.showsAll = !this.showsAll;
			drawTimeline();
		});
	}

	caveat() {
		const merged = this.merged.total(0);

		return merged &&
			`${count(merged)} of ${count(data.marks.count)} markers, the shortest ` +
			"and commonest, are only counted, in grey.";
	}

	/* Where the wide slices at the top of the first track begin and end. */
	boundaries() {
		return (this.tracks[0]?.slices ?? [])
			.filter((slice) => !slice.lane && xOf(slice.to) - xOf(slice.from) > 40)
			.flatMap((slice) => [slice.from, slice.to]);
	}

	drawSlices(pen, track) {
		const tint = color("tint"), ink = color("ink");

		for (const slice of track.slices) {
			const left = Math.max(xOf(slice.from), 0);
			const width = Math.min(xOf(slice.to), timeline.width) - left;
			const top = track.top + slice.lane * LANE_PIXELS;

			if (width < 0)
				continue;
			pen.fillStyle = `hsl(${scatter(nameOf(slice.name)) * 360} ${tint})`;
			pen.fillRect(left, top, Math.max(width - 1, 1), LANE_PIXELS - 1);
			pen.fillStyle = ink;
			write(pen, nameOf(slice.name), left + 5, top + LANE_PIXELS / 2, width - 9);
		}
		pen.fillStyle = color("text");
		for (const instant of track.instants) {
			const x = xOf(instant.from);

			pen.beginPath();
			pen.moveTo(x - 4, track.top);
			pen.lineTo(x + 4, track.top);
			pen.lineTo(x, track.top + 6);
			pen.fill();
		}
	}

	drawMerged(pen, track) {
		track.counts =
			this.bins.gather(this.merged, 0, 1, (row) => (row === track.row ? 0 : -1));
		const most = largest(track.counts);

		pen.fillStyle = color("quiet");
		track.counts.forEach((amount, bin) => {
			pen.globalAlpha = amount && 0.25 + (0.75 * amount) / most;
			this.bins.fill(pen, bin, track.bottom - MERGED_PIXELS, MERGED_PIXELS - 2);
		});
		pen.globalAlpha = 1;
	}

	draw() {
		let y = 0;

		this.shown = this.showsAll ? this.tracks : this.tracks.slice(0, FIRST_TRACKS);
		for (const track of this.shown) {
			track.top = y + 3;
			y = track.bottom = y + 3 + track.lanes * LANE_PIXELS +
				(track.merged ? MERGED_PIXELS : 2);
		}
		const pen = this.begin(y);

		this.bins = new Bins(this.merged.ns, 3);
		this.grid(pen);
		for (const track of this.shown) {
			const marks = track.slices.length + track.instants.length + track.merged;

			this.label(track.top, LANE_PIXELS, trackTitle(track));
			this.note(track.top + 3,
				plural(marks, markNoun(track)));
			this.drawSlices(pen, track);
			if (track.merged)
				this.drawMerged(pen, track);
		}
		byId("all-tracks").textContent = this.showsAll
			? "Show fewer tracks"
			: `Show all ${this.tracks.length} tracks`;
	}

	markAt(track, x, y) {
		const lane = Math.floor((y - track.top) / LANE_PIXELS);
		const near = (mark, slack) =>
			x >= xOf(mark.from) - slack && x <= xOf(mark.to) + slack;
		const instant = lane <= 0 && track.instants.find((mark) => near(mark, 4));
		const inLane = track.slices.filter((mark) => mark.lane === lane && near(mark, 2));
		const slice = inLane.findLast((mark) => near(mark, 0)) ?? inLane[0];

		return instant && (!slice || y < track.top + 8) ? instant : slice;
	}

	describe(x, y) {
		const track = this.shown.find((each) => y < each.bottom);
		const mark = track && this.markAt(track, x, y);

		if (!mark)
			return track?.merged ? this.describeMerged(track, this.bins.at(x)) : null;
		const { from, to } = mark;
		const lasted = duration(to - from) + (mark.open ? ", not seen to end" : "");
		const pairs = [
			["track", trackTitle(track)],
			["time", to > from ? stretch(from, to) : `${moment(from, 1000)} s`],
			["duration", to > from && lasted],
			["details", names[mark.details]],
		];
		const holdsSamples = track.scope !== MARKS_GPU && track.scope !== MARKS_TRACK;

		return { title: nameOf(mark.name), from, to, pairs, holdsSamples };
	}

	describeMerged(track, bin) {
		const marks = plural(track.counts[bin], markNoun(track));

		return {
			title: `${marks}, not drawn one by one`,
			pairs: [["track", trackTitle(track)], ["time", this.bins.stretch(bin)]],
		};
	}

	/* The bins of time do not end where a slice does, so its name is selected too. */
	click(x, y) {
		const { from, to, title, holdsSamples } = this.describe(x, y) ?? {};
		const isMarker = holdsSamples && canSelectMarker(title);

		if (to > from)
			setView({ ...around(from, to), ...(isMarker && { marker: title }) });
	}
}

function gaugeValue(value) {
	const size = Math.abs(value);

	if (size >= 1e12 || (size && size < 1e-3))
		return value.toExponential(2);
	return value.toLocaleString("en-US", { maximumFractionDigits: size < 100 ? 4 : 1 });
}

class GaugeStrip extends Strip {
	/* @source is as gauges_put() wrote it. */
	constructor(id, description, source, format) {
		super(id, description);
		Object.assign(this, { source, format });
		this.gauges = source.shown.map(({ pid, name, steps: flat }) => {
			const steps = Array.from({ length: flat.length / 4 }, (_, i) => {
				const [step, least, greatest, last] = flat.slice(4 * i, 4 * i + 4);

				return { from: step * source.step_ns, least, greatest, last };
			});
			const least = Math.min(...steps.map((step) => step.least));
			const greatest = Math.max(...steps.map((step) => step.greatest));

			return { pid, name, steps, least, greatest };
		});
	}

	caveat() {
		return this.source.left_out &&
			`${plural(this.source.left_out, "counter value")} ` +
			"are left out: not finite, or beyond the first 12 counters.";
	}

	drawGauge(pen, gauge, bottom) {
		const floor = Math.min(gauge.least, 0),
		      range = Math.max(gauge.greatest, 0) - floor || 1;
		const yOf = (value) => bottom - 2 - ((value - floor) / range) * (GAUGE_PIXELS - 6);
		const soft = color("accent-soft"), strong = color("accent");

		gauge.steps.forEach((step, i) => {
			const edge = (ns) => Math.round(clamp(xOf(ns), 0, timeline.width));
			const left = edge(step.from);
			const width = edge(gauge.steps[i + 1]?.from ?? data.span_ns) - left;
			const spread = yOf(step.least) - yOf(step.greatest);

			pen.fillStyle = soft;
			pen.fillRect(left, yOf(step.last), width, yOf(0) - yOf(step.last));
			pen.fillStyle = strong;
			pen.fillRect(left, yOf(step.last) - 0.5, width, 1);
			pen.fillRect(left, yOf(step.greatest),
				edge(step.from + this.source.step_ns) - left, spread);
		});
	}

	draw() {
		const pen = this.begin(this.gauges.length * GAUGE_PIXELS);

		this.grid(pen);
		this.gauges.forEach((gauge, i) => {
			this.label(i * GAUGE_PIXELS, GAUGE_PIXELS, nameOf(gauge.name));
			this.note(i * GAUGE_PIXELS + 8, `peak ${this.format(gauge.greatest)}`);
			this.drawGauge(pen, gauge, (i + 1) * GAUGE_PIXELS);
		});
	}

	describe(x, y) {
		const gauge = this.gauges[Math.floor(y / GAUGE_PIXELS)];
		const step = gauge?.steps.findLast((each) => each.from <= timeAt(x));

		if (!step)
			return null;
		const isWithin = timeAt(x) < step.from + this.source.step_ns;
		const values = isWithin ? new Set([step.least, step.greatest]) : [step.last];

		return {
			title: nameOf(gauge.name),
			pairs: [
				["process", gauge.pid && String(gauge.pid)],
				["value", [...values].map(this.format).join(" to ")],
			],
		};
	}
}
