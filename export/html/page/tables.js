/* The top tables. */

const FIRST_ROWS = 8;
const DROPPED_EARLY = "There were too many rows to follow them all, so one that was small at " +
	"first may have left a little in the last line.";

/* Figures that cannot be added up. */
const PERCENTILES = new Set(["p50", "p99"]);

/*
 * @table has rows, the sums of the @rest, and the @count of both. @describe gives a row's name, and
 * perhaps a note and an action. The last line always holds whatever is not listed.
 */
class Table {
	constructor(id, title, table, columns, describe) {
		Object.assign(
			this, { table, columns, describe, order: columns[0], showsAll: false });
		this.head = element("tr", "", element("th", "", id));
		this.body = element("tbody");
		this.more = button("more", () => {
			this.showsAll = !this.showsAll;
			this.draw();
		});
		for (const column of columns) {
			column.cell = element("th", "", button("", () => {
				this.order = column;
				this.draw();
			}, column.title));
			this.head.append(column.cell);
		}
		this.root = element("section", "", element("div", "bar", element("h2", "", title)),
			element("div", "scroll",
				element("table", "", element("thead", "", this.head), this.body)),
			this.more,
			table.dropped_early && element("p", "caption", DROPPED_EARLY));
		this.root.id = `top-${title.toLowerCase().replaceAll(/\W+/g, "-")}`;
		this.draw();
	}

	cells(row) {
		return this.columns.map(({ key, format }) => {
			const isUnknown = PERCENTILES.has(key) && row[key] === undefined;

			return element("td", "", isUnknown ? "–" : format(row[key] ?? 0, row));
		});
	}

	line(row, whole) {
		const { name, note, act } = this.describe(row);
		const first = element("td", "", act ? button("", act, name) : name,
			note && element("span", "quiet", note));

		first.title = note ? `${name}\n${note}` : name;
		if (whole && !PERCENTILES.has(this.order.key))
			first.style.setProperty("--share", (row[this.order.key] ?? 0) / whole);
		return element("tr", "", first, ...this.cells(row));
	}

	restLine(unlisted, listed) {
		const rest = { lower_bound: unlisted.some((row) => row.lower_bound) };
		const more = (this.table.dropped_early ? "over " : "") +
			count(this.table.count - listed);

		for (const { key } of this.columns.filter((column) => !PERCENTILES.has(column.key)))
			rest[key] = sum(unlisted, (row) => row[key] ?? 0);
		return element(
			"tr", "rest", element("td", "", `${more} more`), ...this.cells(rest));
	}

	draw() {
		const valueOf = (row) => row[this.order.key] ?? 0;
		const rows = [...this.table.rows].sort((a, b) => valueOf(b) - valueOf(a));
		const listed = this.showsAll ? rows.length : Math.min(rows.length, FIRST_ROWS);
		const whole = sum([...rows, this.table.rest], valueOf);

		this.body.replaceChildren(
			...rows.slice(0, listed).map((row) => this.line(row, whole)));
		if (listed < this.table.count)
			this.body.append(
				this.restLine([...rows.slice(listed), this.table.rest], listed));
		for (const column of this.columns)
			column.cell.ariaSort = column === this.order ? "descending" : null;
		this.more.hidden = rows.length <= FIRST_ROWS;
		this.more.textContent =
			this.showsAll ? "Show fewer" : `Show ${count(rows.length)} rows`;
	}
}

function sampleColumns(event) {
	const { total } = event;
	const key = isWeighed(event) ? "period" : "samples";
	const periods = event.is_clock ? { key: "period", title: "time", format: duration }
				       : { key: "period", title: "sum of periods", format: count };
	const latency = total.completed ? duration : count;
	const bounded = (value, row) => `${row.lower_bound ? "≥ " : ""}${count(value)}`;
	const populated = (value, row) => `${row.approximate ? "~" : ""}${memory(value)}`;

	return [
		{ key, title: `${sampleNoun()}s`, format: bounded },
		{ key, title: "%", format: (value) => percent(value, total[key]) },
		key === "period" && { key: "samples", title: "samples", format: count },
		key !== "period" && total.period > total.samples && periods,
		total.populated_bytes &&
			{ key: "populated_bytes", title: "populated", format: populated },
		total.major && { key: "major", title: "major", format: count },
		total.completed && { key: "latency_ns", title: "time", format: duration },
		total.cycles && { key: "cycles", title: "cycles", format: count },
		total.p50 !== undefined && { key: "p50", title: "p50", format: latency },
		total.p50 !== undefined && { key: "p99", title: "p99", format: latency },
	].filter(Boolean);
}

function describeObject(row) {
	const name = nameOf(row.name), site = names[row.note];

	return {
		name: `${row.uncertain ? "? " : ""}${basename(name)}`,
		note: name !== basename(name) ? name : site && !name.includes(site) && site,
		act: bandShower((band) => band.label === row.name),
	};
}

function sampleTables(event, flame) {
	const plain = (row) => ({ name: nameOf(row.name) });
	const task = (row) => ({ name: nameOf(row.name), note: String(row.id) });
	const process = (row) => ({ ...task(row), act: bandShower((band) => band.pid === row.id) });
	const code = (row) => ({
		name: nameOf(row.name),
		note: names[row.note] && basename(names[row.note]),
		act: names[row.name] && (() => flame.find(names[row.name])),
	});
	const marker = (row) => ({ name: names[row.name] ?? "[no marker]" });
	const { pid, tid } = event.tables;
	const table = (key, title, id, describe) => event.tables[key] &&
		new Table(id, title, event.tables[key], sampleColumns(event), describe);

	return [
		table("object", "Objects", "object", describeObject),
		table("sym", "Code", "function", code),
		table("marker", "Markers", "marker", marker),
		table("pid", "Processes", "process", process),
		tid?.count > pid?.count && table("tid", "Threads", "thread", task),
		event.total.completed && table("cause", "Causes", "cause", plain),
		table("kind", "Kinds of fault", "kind", plain),
		table("level", "Memory levels", "level", plain),
	].filter(Boolean);
}

function trafficTables() {
	const { total, objects, kernels } = data.traffic;
	const columns = (keys) => [
		{ key: "htod_bytes", title: "to device", format: memory },
		{ key: "dtoh_bytes", title: "to host", format: memory },
		{ key: "dtod_bytes", title: "between devices", format: memory },
		{ key: "gpu_faults", title: "GPU faults", format: count },
		{ key: "gpu_fault_ns", title: "in faults", format: duration },
		...keys,
	].filter((column) => total[column.key]);
	const byObject = columns([
		{ key: "cpu_faults", title: "CPU faults", format: count },
		{ key: "thrashing", title: "thrashing", format: count },
	]);
	const byKernel = columns([
		{ key: "launches", title: "launches", format: count },
		{ key: "run_ns", title: "run time", format: duration },
	]);

	return [
		objects.count && byObject.length &&
			new Table("object", "Unified memory", objects, byObject, describeObject),
		kernels.count &&
			new Table("kernel", "GPU kernels", kernels, byKernel,
				(row) => ({ name: nameOf(row.name) })),
	].filter(Boolean);
}

function cpuTable() {
	const rows = cpuList.map((cpu) => ({
		cpu,
		samples: cpu.sums[chosenEvent],
		lost: cpu.sums[LOST],
		lossy: cpu.sums[LOSSY],
	}));
	const columns = [
		{ key: "samples", title: `${sampleNoun()}s`, format: count },
		cpuRates.has(LOST) && { key: "lost", title: "lost, all events", format: count },
		cpuRates.has(LOSSY) && { key: "lossy", title: "in gaps", format: duration },
	].filter(Boolean);
	const hasNodes = cpuList.some((cpu) => cpu.node);

	return new Table(
		"CPU", "CPUs", { rows, count: rows.length, rest: {} }, columns, ({ cpu }) => ({
			name: cpuTitle(cpu),
			note: hasNodes && cpu.node !== null && `node ${cpu.node}`,
		}));
}

function showTables(flame) {
	const tables = [...trafficTables(), ...sampleTables(currentEvent(), flame)];

	if (currentEvent().total.samples || cpuRates.has(LOST))
		tables.push(cpuTable());
	byId("tables").replaceChildren(...tables.map((table) => table.root));
}
