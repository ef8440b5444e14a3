/* The heat map's vertical axis: which objects are shown, how tall, and where an address is. */

const BAND_PIXELS = 22;
const HEAT_PIXELS = 440;
const LINE_PIXELS = 2;

/* Objects with less of the view than this share a band, if there are several. */
const SMALL_SHARE = 0.005;

/*
 * A slot is a place along a band. Holes keep their size, the smallest first, until they take as
 * much room as the rows. Each larger one is cut to a single slot.
 */
function assignSlots(band) {
	const holes = band.rows.map((row, i) => (i ? row - band.rows[i - 1] - 1 : 0));
	const sizes = holes.filter(Boolean).sort((a, b) => a - b);
	let room = Math.max(band.rows.length, 32), firstCut = 0, slot = -1;

	while (firstCut < sizes.length && (room -= sizes[firstCut]) >= 0)
		firstCut++;
	const cutFrom = Math.max(sizes[firstCut] ?? Infinity, 2);

	band.cuts = [];
	band.slots = holes.map((hole) => {
		if (hole >= cutFrom)
			band.cuts.push(slot + 1);
		return (slot += 1 + (hole >= cutFrom ? 1 : hole));
	});
	band.length = slot + 1;
}

/* As heat.c packed them. */
function unpackBands() {
	const unpacked = [];

	for (const packed = new Packed(data.heat.bands); packed.more;) {
		const [program, label, site, kind, remainder, pid, shift, length] = packed.take(8);
		const band = {
			index: unpacked.length,
			program,
			label,
			site,
			kind,
			remainder,
			pid: pid | 0,
			shift
		};
		let row = 0;

		band.rows = packed.take(length).map((step) => (row += step));
		band.cells = new Cells(packed, data.heat.shift);
		assignSlots(band);
		unpacked.push(band);
	}
	return unpacked;
}

const bands = unpackBands();

function bandTitle(band) {
	if (band.remainder)
		return band.program ? `Other objects of ${nameOf(band.program)}`
				    : "All other objects";
	return band.label ? basename(nameOf(band.label)) : "[no mapping]";
}

function bandProcess(band) {
	return band.remainder ? "" : `${nameOf(band.program)} ${band.pid}`;
}

/* A piece is the slots of a band from @low up to, and without, @high. */
function wholePiece(band) {
	return { band, low: 0, high: band.length };
}

/* As the URL has them: runs of whole bands, such as 3-7, and parts of one, such as 9_16_32. */
function piecesText(pieces) {
	const runs = [];

	for (const { band, low, high } of [...pieces].sort((a, b) => a.band.index - b.band.index)) {
		const last = runs.at(-1);

		if (high - low < band.length)
			runs.push({ text: `${band.index}_${low}_${high}` });
		else if (last?.to === band.index - 1)
			last.to++;
		else
			runs.push({ from: band.index, to: band.index });
	}
	return runs.map(({ text, from, to }) => text ?? `${from}-${to}`).join(".");
}

function piecesOf(text) {
	const pieces = text.split(".").flatMap((run) => {
		const [first, second, high] = run.split(/[-_]/).map((word) => parseInt(word, 10));
		const band = bands[first];

		if (high === undefined)
			return band ? bands.slice(first, second + 1).map(wholePiece) : [];
		return band && second < high && high <= band.length ? [{ band, low: second, high }]
								    : [];
	});

	return groupBy(pieces, (piece) => piece.band).map((same) => same[0]);
}

function isSelected(band) {
	return (!view.pid || String(band.pid) === view.pid && !band.remainder) &&
		(!view.program || names[band.program] === view.program) &&
		(!view.object || names[band.label] === view.object);
}

/* A zoom to addresses waits while nothing that is selected lies within it. */
function piecesInView() {
	const zoomed = piecesOf(view.bands).filter((piece) => isSelected(piece.band));

	return zoomed.length ? zoomed : bands.filter(isSelected).map(wholePiece);
}

/* Returns the change of view that selects the object of @pieces, or else zooms to them. */
function openPieces(pieces) {
	const { band } = pieces[0], object = names[band.label];
	const others = bands.filter((each) => each.label === band.label && each !== band);

	if (!object || groupBy(pieces, kinOf).length > 1)
		return { bands: piecesText(pieces) };
	if (pieces.length > 1)
		return { object, program: names[band.program] ?? "" };
	return others.length ? { object, pid: String(band.pid) } : { object };
}

function pieceHas(piece, row) {
	return piece.band.slots[row] >= piece.low && piece.band.slots[row] < piece.high;
}

/* "0x... – 0x...", from the first touched row to the last; or nothing. */
function addressesOf(piece) {
	const { rows, shift, remainder } = piece.band;
	const touched = rows.filter((_, row) => pieceHas(piece, row));

	if (remainder || !touched.length)
		return [];
	return [address(touched[0], shift), address(touched.at(-1) + 1, shift)];
}

/* Gives each piece its sums in view and its share. A page that migrates weighs as a fault. */
function weighPieces(pieces, layers, bins) {
	const cellNs = bins.ns / bins.cells;
	/* The sums are of the time that the tables count, unless that is far outside the view. */
	const from = Math.max(selection.from, view.from - bins.ns);
	const to = Math.min(selection.to, view.to + bins.ns);
	const isInView = (column) => column * cellNs < to && (column + 1) * cellNs > from;
	const weigh = (piece) => {
		const sums = layers.map(({ series, takes }) => {
			let total = 0;

			piece.band.cells.each(series, (row, column, amount, cause) => {
				if (isInView(column) && pieceHas(piece, row) && takes(cause))
					total += amount;
			});
			return total;
		});
		const faults = sums.map((n, i) => (layers[i].format === memory ? n / 4096 : n));

		return { ...piece, sums, weight: sum(faults) };
	};
	const weighed = pieces.map(weigh).filter((piece) => piece.weight);
	const total = sum(weighed, (piece) => piece.weight);

	return weighed.map((piece) => ({ ...piece, share: piece.weight / total }));
}

function groupBy(items, keyOf) {
	const groups = new Map();

	for (const item of items) {
		if (!groups.has(keyOf(item)))
			groups.set(keyOf(item), []);
		groups.get(keyOf(item)).push(item);
	}
	return [...groups.values()];
}

/* The same object in many processes of one program, as in a build. */
function kinOf({ band }) {
	return `${band.program} ${band.label}`;
}

/*
 * A shelf is what has one label: a piece, whose slots are addresses, or a pile of pieces that
 * have no room for labels of their own, with a slot for each.
 */
class Shelf {
	constructor(pieces) {
		this.pieces = pieces;
		this.isPile = pieces.length > 1;
		this.share = sum(pieces, (piece) => piece.share);
		this.slots = this.isPile ? pieces.length : pieces[0].high - pieces[0].low;
	}

	setPlace(top, height) {
		this.top = top;
		this.height = height;
		this.slotsPerLine = Math.ceil(this.slots / Math.floor((height - 5) / LINE_PIXELS));
		this.lines = Math.ceil(this.slots / this.slotsPerLine);
	}

	/* Of a line's lower edge. Addresses rise upwards. */
	yOf(line) {
		return Math.round(
			this.top + this.height - 3 - (line / this.lines) * (this.height - 5));
	}

	lineAt(y) {
		const line = ((this.top + this.height - 3 - y) / (this.height - 5)) * this.lines;

		return clamp(Math.floor(line), 0, this.lines - 1);
	}

	/* @takes says which causes count. */
	gather(bins, series, takes) {
		const sums = new Float64Array(this.lines * bins.length);

		this.pieces.forEach((piece, i) => {
			const slotOf = (row) =>
				(this.isPile ? i : piece.band.slots[row] - piece.low);
			const lineOf = (row) => Math.floor(slotOf(row) / this.slotsPerLine);

			bins.gather(piece.band.cells, series, this.lines,
				(row, cause) =>
					(takes(cause) && pieceHas(piece, row) ? lineOf(row) : -1),
				sums);
		});
		return sums;
	}

	/* What is in the lines from @first to @last. */
	piecesIn(first, last) {
		const low = first * this.slotsPerLine;
		const high = Math.min((last + 1) * this.slotsPerLine, this.slots);
		const piece = this.pieces[0];

		return this.isPile
			? this.pieces.slice(low, high)
			: [{ band: piece.band, low: piece.low + low, high: piece.low + high }];
	}
}

/* The busiest program and process first, and their objects by address, the highest at the top. */
function sortShelves(shelves) {
	const band = (shelf) => shelf.pieces[0].band;
	const start = (shelf) => (shelf.isPile ? 0 : band(shelf).rows[0] * 2 ** band(shelf).shift);
	const share = (group) => sum(group, (shelf) => shelf.share);
	const ranked = (items, keyOf) => groupBy(items, keyOf).sort((a, b) => share(b) - share(a));

	return ranked(shelves, (shelf) => band(shelf).program)
		.flatMap((program) => ranked(program, (shelf) => !shelf.isPile && band(shelf).pid))
		.flatMap((process) => process.sort((a, b) => start(b) - start(a)));
}

/* @pieces are weighed. */
function shelve(pieces) {
	const room = Math.floor((0.7 * HEAT_PIXELS) / BAND_PIXELS);
	const kin = groupBy(pieces, kinOf);
	const ranked = (groups) =>
		groups.map((group) => new Shelf(group)).sort((a, b) => b.share - a.share);
	const apart = ranked(pieces.map((piece) => [piece]));
	const joins = kin.length > 1 && sum(apart.slice(room), (shelf) => shelf.share) > 0.1;
	const all = joins
		? ranked(kin.map((group) => group.sort((a, b) => b.band.pid - a.band.pid)))
		: apart;
	const large = all.filter((shelf) => shelf.share >= SMALL_SHARE).length;
	const wanted = all[0]?.share < 0.1 ? room : Math.min(large, room);
	const own = all.length <= wanted + 1 ? all.length : wanted;
	const shelves = sortShelves(all.slice(0, own));

	if (own < all.length)
		shelves.push(new Shelf(all.slice(own).flatMap((shelf) => shelf.pieces).reverse()));

	/* Height helps only what has addresses to spread over it. */
	const need = (shelf) => Math.sqrt(shelf.share) * Math.min(shelf.slots / 16, 1);
	const spare = (HEAT_PIXELS - shelves.length * BAND_PIXELS) / sum(shelves, need);
	let top = 0;

	for (const shelf of shelves) {
		const bottom = top + BAND_PIXELS + need(shelf) * spare;

		shelf.setPlace(Math.round(top), Math.round(bottom) - Math.round(top));
		top = bottom;
	}
	return shelves;
}
