/* The top tables. */

const FIRST_ROWS = 8;
const MOST_ROWS = 50;
const DROPPED_EARLY = "There were too many rows to follow them all, so one that was small at " +
	"first may have left a little in the last line.";
const HAS_MERGED = "The last line includes rows that were too small to keep for a selection.";

/* Figures that cannot be added up. */
const PERCENTILES = new Set(["p50", "p99"]);

/* The ids of the tables that show more than their first rows. */
const openTables = new Set();

/* Returns the key that the view sorts each table by. */
function sortKeys() {
	return new Map(view.sort.split(".").filter(Boolean).map((pair) => pair.split("_by_")));
}

/*
 * @table has rows, the sums of the @rest, and the @count of both. @describe gives a row's name, and
 * perhaps a note, and an action or what it selects. The last line holds whatever is not listed.
 */
class Table {
	constructor(heading, title, table, columns, describe) {
		const id = title.toLowerCase().replaceAll(/\W+/g, "-");
		const order = columns.find(({ key }) => key === sortKeys().get(id)) ?? columns[0];
		const shared = PERCENTILES.has(order.key) ? columns[0] : order;
		const whole = sum([...table.rows, table.rest], (row) => row[shared.key] ?? 0);
		const share = { key: shared.key, title: `% ${shared.title}`, isShare: true };

		Object.assign(this, { id, table, describe, order, share, whole });
		share.format = (value) => percent(value, whole);
		this.columns =
			columns.flatMap((column) => (column === shared ? [column, share] : column));
		const head = element("tr", "", element("th", "", heading),
			...this.columns.map((column) => this.title(column)));

		this.body = element("tbody");
		this.more = this.keyed("more", button("more", () => {
			if (!openTables.delete(id))
				openTables.add(id);
			this.draw();
		}));
		this.root = element("section", "", element("div", "bar", element("h2", "", title)),
			element("div", "scroll",
				element("table", "", element("thead", "", head), this.body)),
			this.more, table.dropped_early && element("p", "caption", DROPPED_EARLY),
			table.has_merged && element("p", "caption", HAS_MERGED));
		this.root.id = `top-${id}`;
		this.draw();
	}

	keyed(key, node) {
		node.dataset.key = `${this.id} ${key}`;
		return node;
	}

	title(column) {
		const sortBy = () => {
			const pairs = [...sortKeys().set(this.id, column.key)];

			setView({ sort: pairs.map((pair) => pair.join("_by_")).join(".") });
		};
		const cell = element("th", "", column.isShare
			? column.title
			: this.keyed(`by ${column.key}`, button("", sortBy, column.title)));

		cell.ariaSort = column === this.order ? "descending" : null;
		return cell;
	}

	cells(row) {
		return this.columns.map(({ key, format }) => {
			const isUnknown = PERCENTILES.has(key) && row[key] === undefined;

			return element("td", "", isUnknown ? "–" : format(row[key] ?? 0, row));
		});
	}

	line(row) {
		const { name, note, act, selects } = this.describe(row);
		let label = act ? this.keyed(`${name} ${note}`, button("", act, name)) : name;

		if (selects?.[1])
			label = selector(...selects, this.id, name);
		const first = element("td", "", label, note && element("span", "quiet", note));

		first.title = note ? `${name}\n${note}` : name;
		if (this.whole)
			first.style.setProperty("--share", (row[this.share.key] ?? 0) / this.whole);
		return element("tr", "", first, ...this.cells(row));
	}

	restLine(unlisted, listed) {
		const { count: all, dropped_early, has_merged } = this.table;
		const rest = { lower_bound: unlisted.some((row) => row.lower_bound) };
		const more =
			`${dropped_early || has_merged ? "over " : ""}${count(all - listed)} more`;

		for (const { key } of this.columns.filter((column) => !PERCENTILES.has(column.key)))
			rest[key] = sum(unlisted, (row) => row[key] ?? 0);
		return element("tr", "rest", element("td", "", all > listed ? more : "others"),
			...this.cells(rest));
	}

	draw() {
		const valueOf = (row) => row[this.order.key] ?? 0, isOpen = openTables.has(this.id);
		const rows = [...this.table.rows].sort((a, b) => valueOf(b) - valueOf(a));
		const most = Math.min(rows.length, this.table.most_rows ?? MOST_ROWS);
		const listed = isOpen ? most : Math.min(most, FIRST_ROWS);

		this.body.replaceChildren(...rows.slice(0, listed).map((row) => this.line(row)));
		if (listed < this.table.count || this.table.has_merged)
			this.body.append(
				this.restLine([...rows.slice(listed), this.table.rest], listed));
		this.more.hidden = rows.length <= FIRST_ROWS;
		this.more.textContent = isOpen ? "Show fewer" : `Show ${count(most)} rows`;
	}
}

function bounded(value, row) {
	return `${row.lower_bound ? "≥ " : ""}${count(value)}`;
}

function sampleColumns(event) {
	const { total } = event;
	const key = isWeighed(event) ? "period" : "samples";
	const periods = event.is_clock ? { key: "period", title: "time", format: duration }
				       : { key: "period", title: "sum of periods", format: count };
	const populated = (value, row) => `${row.approximate ? "~" : ""}${memory(value)}`;
	const hasPercentiles = selection.isWhole && total.p50 !== undefined;

	return [
		{ key, title: `${sampleNoun()}s`, format: bounded },
		key === "period" && { key: "samples", title: "samples", format: count },
		key !== "period" && total.period > total.samples && periods,
		total.populated_bytes &&
			{ key: "populated_bytes", title: "populated", format: populated },
		total.major && { key: "major", title: "major", format: count },
		total.completed && { key: "latency_ns", title: "time", format: duration },
		total.cycles && { key: "cycles", title: "cycles", format: count },
		hasPercentiles && { key: "p50", title: "p50", format: costText },
		hasPercentiles && { key: "p99", title: "p99", format: costText },
	].filter(Boolean);
}

function describeObject(row) {
	const name = nameOf(row.name), site = names[row.note];

	return {
		name: `${row.uncertain ? "? " : ""}${basename(name)}`,
		note: name !== basename(name) ? name : site && !name.includes(site) && site,
		selects: ["object", names[row.name]],
	};
}

function sampleTables(event, flame) {
	const plain = (row) => ({ name: nameOf(row.name) });
	const selecting = (key) => (row) => ({ ...plain(row), selects: [key, names[row.name]] });
	const task = (row) => ({ ...plain(row), note: String(row.id) });
	const process = (row) => ({ ...task(row), selects: ["pid", String(row.id >>> 0)] });
	const code = (row) => {
		const known = tree.find(row.name, row.note);

		return {
			...plain(row),
			note: names[row.note] && basename(names[row.note]),
			act: known && (() => flame.find(known)),
		};
	};
	const marker = ({ name }) => ({
		name: names[name] ?? "[no marker]",
		selects: ["marker", canSelectMarker(names[name]) && names[name]],
	});
	const { pid, tid } = event.tables;
	const table = (key, title, heading, describe) => sampleTable(key) &&
		new Table(heading, title, sampleTable(key), sampleColumns(event), describe);

	return [
		table("object", "Objects", "object", describeObject),
		table("sym", "Code", "function", code),
		table("marker", "Markers", "marker", marker),
		pid?.count > 1 && table("program", "Programs", "program", selecting("program")),
		table("pid", "Processes", "process", process),
		tid?.count > pid?.count && table("tid", "Threads", "thread", task),
		event.total.completed && table("cause", "Causes", "cause", selecting("cause")),
		table("kind", "Kinds of fault", "kind", plain),
		table("level", "Memory levels", "level", plain),
	];
}

/* Loss follows only the selected time, because nobody knows whose samples were lost. */
function cpuTable() {
	const selected = !selection.isWhole && sampleTable("cpu");
	const key = isWeighed() ? "period" : "samples";
	const rows = new Map(cpuList.map((cpu) =>
		[cpu.row, { cpu, [key]: selected ? 0 : cpu.sums[view.event], lost: 0, lossy: 0 }]));
	const add = (cells, series, name) => cells.each(series, (row, column, amount) => {
		const from = column * cells.ns, to = Math.min(from + cells.ns, data.span_ns);
		const within = Math.min(to, selection.to) - Math.max(from, selection.from);

		rows.get(row)[name] += (amount * Math.max(within, 0)) / (to - from);
	});
	const columns = [
		{ key, title: `${sampleNoun()}s`, format: count },
		cpuRates.has(LOST) && { key: "lost", title: loss().title, format: count },
		cpuRates.has(LOSSY) && { key: "lossy", title: "in gaps", format: duration },
	].filter(Boolean);
	const hasNodes = cpuList.some((cpu) => cpu.node);
	const table = { rest: {}, ...selected, count: rows.size, most_rows: Infinity };

	for (const row of selected?.rows ?? []) {
		if (rows.has(row.id))
			rows.get(row.id)[key] = row[key];
	}
	add(loss().byCpu, LOST, "lost");
	add(cpuRates, LOSSY, "lossy");
	return new Table(
		"CPU", "CPUs", { ...table, rows: [...rows.values()] }, columns, ({ cpu }) => ({
			name: cpuTitle(cpu),
			note: hasNodes && cpu.node !== null && `node ${cpu.node}`,
		}));
}

/* A gap's own count is of all events, so the part of the shown one is an estimate. */
function gapTable() {
	const { title, shareOf } = loss();
	const rows = selectedGaps().map((gap) => ({ ...gap, lost: gap.samples * shareOf(gap.row) }));
	const columns = [
		rows.some((row) => row.lost !== row.samples) &&
			{ key: "lost", title, format: (value) => `~${count(value)}` },
		{ key: "samples", title: "lost, all events", format: count },
		{ key: "ns", title: "duration", format: duration },
	].filter(Boolean);
	const made = new Table(
		"gap", "Gaps", { rows, count: rows.length, rest: {} }, columns, (gap) => ({
			name: stretch(gap.from, gap.to),
			note: cpuTitle(gap),
			act: () => setView(around(gap.from, gap.to)),
		}));
	const note = `For the ${count(facts.unlisted_gaps)} smaller ones, see umrec stats.`;

	if (facts.unlisted_gaps)
		made.root.append(element("p", "caption", note));
	return made;
}

function showTables(flame) {
	const tables = [
		...gpuTables(),
		...sampleTables(currentEvent(), flame),
		(currentEvent().total.samples || cpuRates.has(LOST)) && cpuTable(),
		gaps.length && gapTable(),
	];

	byId("tables").replaceChildren(...tables.filter(Boolean).map((table) => table.root));
}
