/* The tables of unified memory and of the GPU's work. */

const GPU_COLUMNS = {
	htod_bytes: { title: "to device", format: memory },
	dtoh_bytes: { title: "to host", format: memory },
	dtod_bytes: { title: "between devices", format: memory },
	gpu_faults: { title: "GPU faults", format: count },
	object_ns: { title: "in faults", format: duration },
	kernel_ns: { title: "in faults", format: duration },
	cpu_faults: { title: "CPU faults", format: count },
	thrashing: { title: "thrashing", format: count },
	launches: { title: "launches", format: count },
	run_ns: { title: "run time", format: duration },
	migrations: { title: "migrations", format: count },
	copied_bytes: { title: "bytes", format: memory },
	copies: { title: "count", format: count },
	copy_ns: { title: "time", format: duration },
};

/* Returns a cell's figures, from the measures that breakdown_add_gpu() put them in. */
function gpuFigures(cell) {
	const kind = names[gpuCube.label(KIND, cell).name];
	const { samples: records, period: ns, cost, bytes: amount } = gpuCube;

	if (["htod", "dtoh", "dtod"].includes(kind))
		return { [`${kind}_bytes`]: amount[cell], migrations: records[cell] };
	if (kind === "memset" || kind.startsWith("copy"))
		return { copies: records[cell], copied_bytes: amount[cell], copy_ns: ns[cell] };
	return {
		gpu_fault: { gpu_faults: amount[cell], object_ns: cost[cell], kernel_ns: ns[cell] },
		cpu_fault: { cpu_faults: records[cell] },
		thrashing: { thrashing: records[cell] },
		kernel: { launches: records[cell], run_ns: ns[cell] },
	}[kind] ?? {};
}

/* A GPU's record has none of the causes of page faults. */
function gpuCells() {
	return selection.once("gpu", () => (view.cause ? [] : selection.of(gpuCube).cells)
		.map((cell) => ({ cell, figures: gpuFigures(cell) })));
}

function gpuTotal(entries = gpuCells()) {
	const total = Object.fromEntries(Object.keys(GPU_COLUMNS).map((key) => [key, 0]));

	for (const { figures } of entries)
		Object.entries(figures).forEach(([key, value]) => (total[key] += value));
	return total;
}

/* Groups by @dims the cells that have any of the figures in @keys, and that @takes accepts. */
function gpuTable(heading, title, dims, keys, describe, takes = () => true) {
	const entries = gpuCells().filter(
		(entry) => takes(entry) && keys.some((key) => entry.figures[key]));
	const labelsOf = ({ cell }) => dims.map((dim) => gpuCube.label(dim, cell));
	const merged = entries.filter((entry) => !labelsOf(entry).every(Boolean));
	const rows = groupBy(entries.filter((entry) => labelsOf(entry).every(Boolean)),
		({ cell }) => dims.map((dim) => gpuCube.values[dim][cell]).join())
		.map((group) => ({ labels: labelsOf(group[0]), ...gpuTotal(group) }));
	const total = gpuTotal(entries);
	const columns =
		keys.filter((key) => total[key]).map((key) => ({ key, ...GPU_COLUMNS[key] }));
	const table = {
		rows,
		count: rows.length,
		rest: gpuTotal(merged),
		has_merged: merged.length > 0
	};

	return entries.length &&
		new Table(heading, title, table, columns, (row) => describe(...row.labels));
}

function gpuTables() {
	const moved = ["htod_bytes", "dtoh_bytes", "dtod_bytes"];
	const plain = ({ name }) => ({ name: nameOf(name) });
	const migration = (cause, kernel) => ({
		name: nameOf(cause.name).replaceAll("_", " "),
		note: names[kernel.name] ?? "no kernel",
	});

	return [
		gpuTable("object", "Unified memory", [OBJECT],
			[...moved, "gpu_faults", "object_ns", "cpu_faults", "thrashing"],
			describeObject),
		gpuTable("kernel", "GPU kernels", [CODE],
			[...moved, "gpu_faults", "kernel_ns", "launches", "run_ns"], plain,
			({ cell }) => gpuCube.values[CODE][cell]),
		gpuTable("cause, and kernel", "Migrations", [CAUSE, CODE], [...moved, "migrations"],
			migration),
		gpuTable(
			"kind", "GPU copies", [KIND], ["copy_ns", "copied_bytes", "copies"], plain),
	];
}
