/*
 * What the exporter wrote; page.h describes it. Names come from the recorded program, so they only
 * ever become text nodes, and keys of a Map.
 */

const data = JSON.parse(document.getElementById("data").textContent);
const { names, facts } = data;

/* As in axis.h. */
const [GPU_FAULTS, CPU_FAULTS, HTOD, DTOH, DTOD, COST, LOST, LOSSY, OFFLINE, SERIES] =
	Array.from({ length: 10 }, (_, i) => 16 + i);

/* Varints in base64. */
class Packed {
	constructor(text) {
		this.bytes = atob(text);
		this.at = 0;
	}

	get more() {
		return this.at < this.bytes.length;
	}

	next() {
		let value = 0;

		for (let scale = 1;; scale *= 128) {
			const byte = this.bytes.charCodeAt(this.at++);

			value += (byte & 127) * scale;
			if (!(byte & 128))
				return value;
		}
	}

	take(length) {
		return Array.from({ length }, () => this.next());
	}
}

/* As cells_pack() wrote them: by series, then row, then column, then cause. */
class Cells {
	constructor(packed, shift) {
		const length = packed.next();

		this.ns = data.column_ns * 2 ** shift;
		this.rows = new Uint32Array(length);
		this.columns = new Uint16Array(length);
		this.causes = new Uint8Array(length);
		this.sums = new Float64Array(length);
		this.starts = new Uint32Array(SERIES + 1);
		for (let i = 0, key = 0; i < length; i++) {
			key += packed.next();
			this.starts[Math.floor(key / 2 ** 44) + 1]++;
			this.rows[i] = Math.floor(key / 2 ** 20) % 2 ** 24;
			this.columns[i] = Math.floor(key / 16) % 2 ** 16;
			this.causes[i] = key % 16;
			this.sums[i] = packed.next();
		}
		for (let series = 0; series < SERIES; series++)
			this.starts[series + 1] += this.starts[series];
	}

	static of(grid) {
		return new Cells(new Packed(grid.cells), grid.shift);
	}

	has(series) {
		return this.starts[series + 1] > this.starts[series];
	}

	each(series, take) {
		for (let i = this.starts[series]; i < this.starts[series + 1]; i++)
			take(this.rows[i], this.columns[i], this.sums[i], this.causes[i]);
	}

	total(series) {
		return sum(this.sums.subarray(this.starts[series], this.starts[series + 1]));
	}
}

const allRates = Cells.of(data.rates.all);
const cpuRates = Cells.of(data.rates.per_cpu);

const NO_EVENT = {
	name: 0,
	lost: 0,
	lost_by_cpu: "",
	total: { samples: 0 },
	tables: {}
};

/* Samples of different events are never summed, so the page shows one at a time. */
function currentEvent() {
	return data.events[view.event] ?? NO_EVENT;
}

/* Where periods vary, every chart sums them, and so counts events and not samples. */
function isWeighed(event = currentEvent()) {
	return Boolean(event.period_noun && event.total.samples) &&
		event.total.period !== event.total.samples;
}

function sampleNoun() {
	if (isWeighed())
		return currentEvent().period_noun;
	return currentEvent().every_fault ? "fault" : "sample";
}

/* The time in faults, or else the cycles of memory accesses. */
function costText(cost) {
	return currentEvent().total.completed ? duration(cost) : count(cost);
}

function causeColor(cause) {
	return `cause-${(data.causes[cause] ?? "unknown").replaceAll(" ", "-")}`;
}

function nameOf(position) {
	return names[position] || "[unknown]";
}
