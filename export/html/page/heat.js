/* The heat map: address against time. */

const SHADINGS = [
	{ series: LOSSY, title: "samples were lost", color: "loss" },
	{ series: OFFLINE, title: "sampling was off", color: "quiet" },
];

function amountOf(amount, title) {
	return `${amount} ${amount === "1" ? title.replace(/s\b/, "") : title}`;
}

/* A click on an entry selects its cause. @where tells two legends apart. */
function causeLegend(causes, where) {
	return causes.map((cause) => {
		const name = data.causes[cause];

		return selector("cause", name, where, swatch(causeColor(cause)), name);
	});
}

class HeatStrip extends Strip {
	constructor(marks) {
		super("heat",
			"Heat map of addresses over time. Each label gives an object's figures.");
		this.marks = marks;
	}

	/* The driver's CPU faults start hidden, if the kernel's event has the same ones. */
	isHidden({ series }) {
		const isFlipped = view.layers.split(".").includes(String(series));

		return isFlipped !== (series === CPU_FAULTS && this.has(view.event));
	}

	flip({ series }) {
		const flipped = new Set(view.layers.split(".").filter(Boolean));

		if (!flipped.delete(String(series)))
			flipped.add(series);
		setView({ layers: [...flipped].join(".") });
	}

	has(series) {
		return bands.some((band) => band.cells.has(series));
	}

	caveat() {
		const series = [view.event, GPU_FAULTS, HTOD, DTOH, DTOD];
		const merged = bands.filter((band) => band.remainder);
		const samples = sum(merged, (band) => band.cells.total(view.event));

		if (!merged.some((band) => series.some((each) => band.cells.has(each))))
			return "";
		const amount = samples ? ` (${plural(samples, sampleNoun())})` : "";
		const early = " An object that was small at first may have left some there.";

		return `The smallest objects${amount} are summed by program, without addresses.` +
			(data.heat.dropped_early ? early : "");
	}

	/* In the order of drawing: a fault stays visible on the range that it migrated. */
	allLayers() {
		const gpu = GPU_LAYERS.map((layer) => ({
			...layer,
			causes: layer.format === memory && data.migration_causes,
			takes: () => !view.cause,
		}));
		const samples = {
			series: view.event,
			title: `${sampleNoun()}s`,
			format: count,
			causes: data.causes,
			takes: (cause) => !view.cause || data.causes[cause] === view.cause,
		};

		return [...gpu.slice(0, 3), samples, ...gpu.slice(3)].filter(
			(layer) => this.has(layer.series));
	}

	whyEmpty() {
		const { name, total } = currentEvent();

		if (total.samples)
			return `The samples of ${nameOf(name)} have no data addresses. For a ` +
				"heat map, record page faults, or memory accesses with --mem.";
		return facts.samples && facts.filters.length
			? "No sample passes the filters."
			: "The recording has no samples of this event.";
	}

	/* Returns the cause that has the most in each cell of @shelf. */
	mainCauses(shelf, layer) {
		const most = new Float64Array(shelf.lines * this.bins.length);
		const main = new Uint8Array(most.length);

		for (const own of this.causes.filter(layer.takes)) {
			const sums =
				shelf.gather(this.bins, layer.series, (cause) => cause === own);

			sums.forEach((amount, at) => {
				if (amount > most[at])
					[most[at], main[at]] = [amount, own];
			});
		}
		return main;
	}

	drawLayer(pen, layer, i) {
		const { bins } = this, heat = ramp("heat");
		const most = largest(this.shelves, (shelf) => largest(shelf.sums[i]));
		/* Faults leave part of a cell to the migration that is under them. */
		const part = layer.format === count && this.layers[0].format === memory ? 0.6 : 1;
		const hues = data.causes.map((_, cause) => color(causeColor(cause)));
		const choose = (amount, cause) => {
			const level = Math.log(amount) / Math.log(most) || 0;

			if (layer.color) {
				pen.globalAlpha = 0.45 + 0.55 * Math.sqrt(amount / most);
			} else if (cause === undefined) {
				pen.fillStyle = heat(level);
			} else {
				pen.fillStyle = hues[cause];
				pen.globalAlpha = most > 1 ? 0.4 + 0.6 * level : 1;
			}
		};

		layer.most = most;
		pen.fillStyle = color(layer.color ?? "accent");
		for (const shelf of this.shelves) {
			const main = !layer.color && this.causes.length
				? this.mainCauses(shelf, layer)
				: [];

			shelf.sums[i].forEach((amount, at) => {
				if (!amount)
					return;
				const line = Math.floor(at / bins.length);
				const top = shelf.yOf(line + 1);

				choose(amount, main[at]);
				bins.fill(pen, at % bins.length, top, shelf.yOf(line) - top, part);
			});
		}
		pen.globalAlpha = 1;
	}

	drawBackground(pen) {
		const [stripe, rule] = [color("stripe"), color("line")];

		this.shelves.forEach((shelf, i) => {
			pen.fillStyle = stripe;
			if (i % 2)
				pen.fillRect(0, shelf.top, timeline.width, shelf.height);
		});
		this.grid(pen);
		pen.fillStyle = rule;
		for (const shelf of this.shelves.slice(1))
			pen.fillRect(0, shelf.top - 1, timeline.width, 1);
		pen.fillStyle = color("quiet");
		for (const time of this.marks.boundaries()) {
			for (let y = 0; y < this.height; y += 5)
				pen.fillRect(Math.round(xOf(time)) - 0.5, y, 0.5, 2);
		}
	}

	/* A notch at each side, wherever unused addresses are left out. */
	drawCuts(pen, shelf) {
		const { band, low, high } = shelf.pieces[0];
		const cuts =
			shelf.isPile ? [] : band.cuts.filter((slot) => slot >= low && slot < high);

		pen.fillStyle = color("notch");
		for (const slot of cuts) {
			const y = shelf.yOf((slot - low + 0.5) / shelf.slotsPerLine);

			pen.fillRect(0, y, 5, 1);
			pen.fillRect(timeline.width - 5, y, 5, 1);
		}
	}

	drawGaps(pen) {
		const bins = new Bins(allRates.ns, 2);

		for (const shading of SHADINGS) {
			const ns = bins.gather(allRates, shading.series, 1, () => 0);

			pen.fillStyle = color(shading.color);
			shade(pen, bins, ns, 1, 0, this.height, 0.13);
		}
	}

	figures(sumOf) {
		return this.layers.map(
			(layer, i) => [layer.title, sumOf(i) && layer.format(sumOf(i))]);
	}

	/* @pieces is one, or part of a pile. */
	identify(pieces) {
		const { band } = pieces[0];
		const path = names[band.label];

		if (pieces.length > 1 && groupBy(pieces, kinOf).length === 1) {
			const owner = `${count(pieces.length)} × ${nameOf(band.program)}`;

			return { title: bandTitle(band), owner, pairs: [["processes", owner]] };
		}
		if (pieces.length > 1) {
			const some =
				pieces.slice(-4).reverse().map((piece) => bandTitle(piece.band));

			return {
				title: `${count(pieces.length)} smaller objects`,
				pairs: [["such as", [...new Set(some)].join(", ")]],
			};
		}
		return {
			title: bandTitle(band),
			owner: bandProcess(band),
			pairs: [
				["path", path !== bandTitle(band) && path],
				["kind", names[band.kind]],
				["allocated at", names[band.site]],
				["process", bandProcess(band)],
				["addresses", addressesOf(pieces[0]).join(" – ")],
			],
		};
	}

	labelShelf(shelf, namesProcesses) {
		const { title, owner, pairs } = this.identify(shelf.pieces);
		const figures = this.figures((i) => sum(shelf.pieces, (piece) => piece.sums[i]));
		const [what, amount] = figures.find(([, value]) => value);
		const whose = namesProcesses && owner, hasRoom = shelf.height >= 32;
		const join = (...parts) => parts.filter(Boolean).join(" · ");
		const label = this.label(shelf.top, shelf.height, join(title, !hasRoom && whose), {
			detail: hasRoom && join(whose, amountOf(amount, what)),
			strong: shelf.share >= 0.05,
			act: () => setView(openPieces(shelf.pieces)),
		});
		const [low, high] = shelf.isPile ? [] : addressesOf(shelf.pieces[0]);
		const tell = () => {
			const box = label.getBoundingClientRect();

			showTip({ title, pairs: [...pairs, ...figures] }, box.right - 14, box.top);
		};

		for (const type of ["pointerenter", "focus"])
			label.addEventListener(type, tell);
		for (const type of ["pointerleave", "blur"])
			label.addEventListener(type, hideTip);
		if (low && shelf.height >= 44)
			this.note(shelf.top + 2, high);
		if (low)
			this.note(shelf.top + shelf.height - 17, low);
	}

	legendEntry(layer, isOptional) {
		const box = element("input");
		const most = layer.most && `${amountOf(count(layer.most), layer.title)} in a cell`;
		let parts = most ? ["1", rampSwatch("heat"), most] : [layer.title];

		if (layer.color)
			parts = [swatch(layer.color), layer.title];
		else if (most && this.causes.length)
			parts = [`up to ${most}`];
		if (!isOptional)
			return element("span", "", ...parts);
		box.type = "checkbox";
		box.dataset.key = `layer ${layer.series}`;
		box.checked = !this.isHidden(layer);
		box.addEventListener("change", () => this.flip(layer));
		return element("label", "", box, ...parts);
	}

	drawLegend(layers) {
		const shadings = SHADINGS.filter(({ series }) => allRates.has(series));
		const isOptional = (layer) => layers.length > 1 || this.isHidden(layer);

		byId("legend").hidden = !layers.length;
		byId("legend").replaceChildren(
			...causeLegend(this.causes, "heat"),
			...layers.map((layer) => this.legendEntry(layer, isOptional(layer))),
			...shadings.map((shading) => this.legendEntry(shading, false)),
			element("span", "quiet", `a cell lasts ${duration(this.bins.ns)}`));
	}

	draw() {
		const layers = this.allLayers();
		const bins = this.bins = new Bins(data.column_ns * 2 ** data.heat.shift, 3);

		this.causes = colorsByCause() ? listCauses() : [];
		this.layers = layers.filter((layer) => !this.isHidden(layer));
		this.shelves = shelve(weighPieces(piecesInView(), this.layers, bins));
		const pen = this.begin(layers.length ? HEAT_PIXELS : 0);
		const pids = new Set(bands.filter((band) => !band.remainder).map(bandProcess));

		byId("no-heat").hidden = layers.length > 0;
		byId("no-heat").textContent = this.whyEmpty();
		this.drawBackground(pen);
		this.drawGaps(pen);
		for (const shelf of this.shelves) {
			shelf.sums = this.layers.map(
				(layer) => shelf.gather(bins, layer.series, layer.takes));
			this.drawCuts(pen, shelf);
			this.labelShelf(shelf, pids.size > 1);
		}
		this.layers.forEach((layer, i) => this.drawLayer(pen, layer, i));
		if (!this.shelves.length)
			this.label(0, HEAT_PIXELS, "Nothing in this view");
		this.drawLegend(layers);
	}

	describe(x, y) {
		const shelf = this.shelves.find((each) => y < each.top + each.height);

		if (!shelf)
			return null;
		const bin = this.bins.at(x), line = shelf.lineAt(y);
		const { title, pairs } = this.identify(shelf.piecesIn(line, line));
		const figures = this.figures((i) => shelf.sums[i][line * this.bins.length + bin]);
		const causes =
			this.layers.flatMap((layer) => this.causesAt(shelf, layer, line, bin));

		return {
			title,
			pairs: [...pairs, ["time", this.bins.stretch(bin)], ...figures, ...causes],
		};
	}

	causesAt(shelf, layer, line, bin) {
		const sums = new Map();

		for (const piece of layer.causes ? shelf.piecesIn(line, line) : []) {
			piece.band.cells.each(layer.series, (row, column, amount, cause) => {
				const name = layer.takes(cause) && layer.causes[cause];

				if (name && this.bins.ofCell(column) === bin &&
					pieceHas(piece, row))
					sums.set(name, (sums.get(name) ?? 0) + amount);
			});
		}
		return [...sums].map(([name, amount]) => [`· ${name}`, layer.format(amount)]);
	}

	select(top, bottom) {
		const isCrossed = (shelf) => shelf.top < bottom && shelf.top + shelf.height > top;
		const pieces = this.shelves.filter(isCrossed)
			.flatMap((each) => each.piecesIn(each.lineAt(bottom), each.lineAt(top)));

		return pieces.length ? { bands: piecesText(pieces) } : null;
	}
}
