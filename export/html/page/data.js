/*
 * What the exporter wrote; page.h describes it. Names come from the recorded program, so they only
 * ever become text nodes, and keys of a Map.
 */

const data = JSON.parse(document.getElementById("data").textContent);
const names = data.names;

/* As in axis.h. */
const [GPU_FAULTS, CPU_FAULTS, HTOD, DTOH, DTOD, LOST, LOSSY, OFFLINE, SERIES] =
	Array.from({ length: 9 }, (_, i) => 16 + i);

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

/* As cells_pack() wrote them: by series, then row, then column. */
class Cells {
	constructor(packed, shift) {
		const length = packed.next();

		this.ns = data.column_ns * 2 ** shift;
		this.rows = new Uint32Array(length);
		this.columns = new Uint16Array(length);
		this.sums = new Float64Array(length);
		this.starts = new Uint32Array(SERIES + 1);
		for (let i = 0, key = 0; i < length; i++) {
			key += packed.next();
			this.starts[Math.floor(key / 2 ** 48) + 1]++;
			this.rows[i] = Math.floor(key / 2 ** 16) % 2 ** 32;
			this.columns[i] = key % 2 ** 16;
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
			take(this.rows[i], this.columns[i], this.sums[i]);
	}

	total(series) {
		return sum(this.sums.subarray(this.starts[series], this.starts[series + 1]));
	}
}

const NO_EVENT = {
	name: 0,
	total: { samples: 0 },
	tables: {}
};

/* Samples of different events are never summed, so the page shows one at a time. */
let chosenEvent = Math.max(data.events.findIndex((event) => event.total.samples), 0);

function currentEvent() {
	return data.events[chosenEvent] ?? NO_EVENT;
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

function nameOf(position) {
	return names[position] || "[unknown]";
}
