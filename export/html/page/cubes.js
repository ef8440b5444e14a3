/* The sums that breakdown.c stored, and the part of them that the view selects. */

/* As in cube.h and labels.h. */
const [PROGRAM, PROCESS, MARKER, OBJECT, CAUSE, THREAD, CPU, KIND, LEVEL, CODE, EVENT, BIN,
	LAST_BIN, STACK] = Array(14).keys();
const MAX_DIMS = 11;
const MERGED = 1;
const [DOUBT_LOWER_BOUND, DOUBT_OBJECT, DOUBT_POPULATED] = [1, 2, 4];

const BIN_NS = data.column_ns * 2 ** data.breakdown.shift;
const BINS = Math.ceil(data.span_ns / BIN_NS);

/* A label is partial if some of its samples are among the merged ones. */
function unpackLabels(packed) {
	const labels = new Map([[0, { name: 0, note: 0, slices: [] }]]);

	for (let number = 0, step; (step = packed.next());) {
		const [name, note, id, more] = packed.take(4);
		const slices = packed.take(more >> 1);

		labels.set(number += step, { name, note, id: id | 0, slices, isPartial: more & 1 });
	}
	return labels;
}

/* Each dimension and each measure is an array, with an item for each cell. */
class Cube {
	constructor(packed) {
		this.labels = Array.from({ length: EVENT }, () => unpackLabels(packed));
		const [length, hasCost, hasBytes] = packed.take(3);
		const dims = packed.take(packed.next());
		const at = new Uint32Array(dims.length);

		this.length = length;
		this.values = [];
		this.doubts = new Uint8Array(length);
		for (const measure of ["samples", "period", "major", "cost", "bytes"])
			this[measure] = new Float64Array(length);
		const columns = dims.map((dim) => (this.values[dim] = new Uint32Array(length)));

		for (let i = 0; i < length; i++) {
			const head = packed.next(), rest = Math.floor(head / 2);
			let dim = head % 2 ? dims.length - 1 : rest % MAX_DIMS;

			at[dim] += head % 2 ? rest : Math.floor(rest / MAX_DIMS);
			while (++dim < dims.length)
				at[dim] = packed.next();
			while (dim--)
				columns[dim][i] = at[dim];
			this.unpackSums(packed, i, hasCost, hasBytes);
		}
	}

	unpackSums(packed, i, hasCost, hasBytes) {
		const head = packed.next();

		this.samples[i] = Math.floor(head / 4);
		this.period[i] = head & 2 ? packed.next() : this.samples[i];
		this.cost[i] = hasCost && packed.next();
		this.bytes[i] = hasBytes && packed.next() * 4096;
		const rare = head & 1 && packed.next();

		this.major[i] = Math.floor(rare / 16);
		this.doubts[i] = rare >> 1 & 7;
		this.bytes[i] += rare & 1 && packed.next();
	}

	/* What the charts sum: the samples, or their periods where those vary. */
	get weights() {
		return isWeighed() ? this.period : this.samples;
	}

	label(dim, cell) {
		return this.labels[dim].get(this.values[dim][cell]);
	}

	/* Returns a verdict for each label of @dim: 0 for no, 1 for perhaps, 2 for yes. */
	judge(dim, takes) {
		const labels = [...this.labels[dim]];
		const taken = labels.filter(([number, label]) => number && takes(label));
		const verdicts = new Uint8Array(largest(labels, ([number]) => number) + 2);

		for (const [number] of taken)
			verdicts[number] = 2;
		/* A slice may be open around others that were merged. */
		verdicts[MERGED] = dim === MARKER || !taken.length ||
			taken.some(([, label]) => label.isPartial);
		return verdicts;
	}

	/* Returns the cells of @chosen, and in @unsure the merged ones that may belong to it. */
	pick(chosen) {
		const { [EVENT]: events, [BIN]: firsts, [LAST_BIN]: lasts = firsts } = this.values;
		const tests = chosen.tests.map(
			([dim, takes]) => [this.values[dim], this.judge(dim, takes)]);
		const cells = [], unsure = [];

		for (let i = 0; i < this.length; i++) {
			let verdict = events && events[i] !== view.event ? 0 : 2;

			if (firsts && (firsts[i] > chosen.lastBin || lasts[i] < chosen.firstBin))
				continue;
			for (let t = 0; verdict && t < tests.length; t++)
				verdict = Math.min(verdict, tests[t][1][tests[t][0][i]]);
			if (verdict)
				(verdict === 2 ? cells : unsure).push(i);
		}
		return { cube: this, cells, unsure };
	}

	atAllTimes(tests) {
		return this.pick({ tests, firstBin: 0, lastBin: BINS }).cells;
	}
}

const breakdown = new Packed(data.breakdown.cubes);
const tree = new StackTree(breakdown);
const [overallCube, phaseStackCube, stackCube, phaseCodeCube, codeCube, tableCube, gpuCube] =
	Array.from({ length: 7 }, () => new Cube(breakdown));

/* Two uses of --marker add up, so a page that was exported with one cannot narrow it. */
function canSelectMarker(name) {
	const has = (cube) => [...cube.labels[MARKER].values()].some(
		(label) => label.slices.some((slice) => names[slice] === name));

	return !facts.filters.some(([flag]) => flag === "--marker") &&
		[tableCube, gpuCube].some(has);
}

/* What the view selects. Its time is widened to whole bins. */
class Subset {
	constructor() {
		const named = (text) => (label) => names[label.name] === text;
		const isInMarker = (label) => label.slices.some((s) => names[s] === view.marker);

		this.firstBin = Math.min(Math.floor(view.from / BIN_NS), BINS - 1);
		this.lastBin = Math.max(Math.ceil(view.to / BIN_NS) - 1, this.firstBin);
		this.from = this.firstBin * BIN_NS;
		this.to = Math.min((this.lastBin + 1) * BIN_NS, data.span_ns);
		this.hasTime = this.firstBin > 0 || this.lastBin < BINS - 1;
		this.tests = [
			view.pid && [PROCESS, (label) => String(label.id >>> 0) === view.pid],
			view.program && [PROGRAM, named(view.program)],
			view.object && [OBJECT, named(view.object)],
			view.marker && [MARKER, isInMarker],
			view.cause && [CAUSE, named(view.cause)],
		].filter(Boolean);
		this.isWhole = !this.hasTime && !this.tests.length;
		this.chosen = JSON.stringify(
			[view.event, view.pid, view.program, view.object, view.marker, view.cause]);
		this.key = `${this.firstBin} ${this.lastBin} ${this.chosen}`;
		this.known = new Map();
	}

	/* Returns what @make gives, which is worked out only once for each @key. */
	once(key, make) {
		if (!this.known.has(key))
			this.known.set(key, make());
		return this.known.get(key);
	}

	of(cube) {
		return this.once(cube, () => cube.pick(this));
	}

	/* A narrower cube has more detail. One that the page has no need of has no dimensions. */
	ofFirst(cubes) {
		const dims = [this.hasTime ? BIN : EVENT, ...this.tests.map(([dim]) => dim)];

		return this.of(cubes.find((cube) => dims.every((dim) => cube.values[dim])));
	}

	get stacks() {
		return this.ofFirst([overallCube, phaseStackCube, stackCube]);
	}

	get code() {
		return this.ofFirst([phaseCodeCube, codeCube, stackCube]);
	}
}

let selection = new Subset();

/* Returns the rates of what is selected, at all times, as Cells gives them; or null for all. */
function selectedRates() {
	if (!selection.tests.length)
		return null;
	if (selectedRates.chosen !== selection.chosen) {
		selectedRates.chosen = selection.chosen;
		selectedRates.cells = tableCube.atAllTimes(selection.tests);
	}
	const causes = causeNumbers(tableCube), { [BIN]: bins, [CAUSE]: labels } = tableCube.values;
	const each = (series, take) => {
		const [row, sums] =
			series === COST ? [view.event, tableCube.cost] : [0, tableCube.weights];

		for (const cell of selectedRates.cells)
			take(row, bins[cell], sums[cell], causes[labels[cell]]);
	};

	return { ns: BIN_NS, each };
}

/* Returns the position in data.causes of each of the cube's labels for causes. */
function causeNumbers(cube) {
	const numbers = [];

	for (const [number, label] of cube.labels[CAUSE])
		numbers[number] = Math.max(data.causes.indexOf(names[label.name]), 0);
	return numbers;
}
