/* The rows of the tables: those of `report` for the whole export, or a selection's from a cube. */

const TABLE_DIMS = {
	object: OBJECT,
	marker: MARKER,
	pid: PROCESS,
	program: PROGRAM,
	tid: THREAD,
	cause: CAUSE,
	kind: KIND,
	level: LEVEL,
	cpu: CPU,
};

const NO_SUMS = { samples: 0, period: 0, major: 0, cost: 0, bytes: 0, doubts: 0 };

/* Returns a Map from each key that @keyOf gives for a cell, to the sums of those cells. */
function sumCells(cube, cells, keyOf) {
	const groups = new Map();

	for (const cell of cells) {
		const key = keyOf(cell);
		const sums = groups.get(key) ?? groups.set(key, { ...NO_SUMS }).get(key);

		sums.samples += cube.samples[cell];
		sums.period += cube.period[cell];
		sums.major += cube.major[cell];
		sums.cost += cube.cost[cell];
		sums.bytes += cube.bytes[cell];
		sums.doubts |= cube.doubts[cell];
	}
	return groups;
}

/* Returns the figures as tops.c names them. @isPartial says that merged samples may belong here. */
function rowOf(sums, isPartial) {
	const { samples, period, major, cost, bytes, doubts } = sums ?? NO_SUMS;
	const mayLack = selection.once("may lack", selectionMayLack);

	return {
		samples,
		period,
		major,
		[currentEvent().total.completed ? "latency_ns" : "cycles"]: cost,
		populated_bytes: bytes,
		is_partial: isPartial,
		lower_bound: isPartial || (doubts & DOUBT_LOWER_BOUND && mayLack),
		uncertain: doubts & DOUBT_OBJECT,
		approximate: doubts & DOUBT_POPULATED,
	};
}

/* @labelOf gives a cell's label, or nothing if that was merged. Equal rows share one label. */
function tableOf({ cube, cells, unsure }, labelOf) {
	const groups = sumCells(cube, cells, labelOf), merged = groups.get(undefined);

	groups.delete(undefined);
	const rows = [...groups].map(([{ name, note, id, isPartial }, sums]) => ({
		name,
		note,
		id,
		...rowOf(sums, unsure.length > 0 || Boolean(merged && isPartial))
	}));

	return {
		rows,
		count: rows.length,
		rest: rowOf(merged, false),
		has_merged: Boolean(merged)
	};
}

/* Without a cube of code, every stack is whole, and so tells its function. */
function codeTable() {
	const { cube } = selection.code, stacks = cube.values[STACK];

	if (!stacks)
		return tableOf(selection.code, (cell) => cube.label(CODE, cell));
	return tableOf(selection.code, (cell) => {
		const owner = tree.ownerOf(stacks[cell] >> 1);

		return owner.label ??= { name: owner.name, note: owner.dso };
	});
}

/* One name has a label for each set of slices around it, any of which may have been merged. */
function markerTable() {
	const byName = new Map([...tableCube.labels[MARKER].values()].map(
		({ name }) => [name, { name, isPartial: name > 0 }]));

	return tableOf(
		selection.of(tableCube), (cell) => byName.get(tableCube.label(MARKER, cell)?.name));
}

/* Returns the table for one of the sort keys of `report`, or nothing if no sample has that key. */
function sampleTable(key) {
	const whole = currentEvent().tables[key];

	if (key !== "cpu" && (selection.isWhole || !whole))
		return whole;
	return selection.once(`table ${key}`, () => {
		if (key === "sym" || key === "marker")
			return key === "sym" ? codeTable() : markerTable();
		return tableOf(
			selection.of(tableCube), (cell) => tableCube.label(TABLE_DIMS[key], cell));
	});
}

function selectedTotal() {
	if (selection.isWhole)
		return currentEvent().total;
	return selection.once("total", () => {
		const { cells, unsure } = selection.of(tableCube);

		return rowOf(sumCells(tableCube, cells, () => 0).get(0), unsure.length > 0);
	});
}
