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

function unpackBands() {
	const packed = new Packed(data.heat.cells);

	return data.heat.bands.map((facts) => {
		let row = 0;
		const rows = Array.from({ length: packed.next() }, () => (row += packed.next()));
		const band = { ...facts, rows, cells: new Cells(packed, data.heat.shift) };

		assignSlots(band);
		return band;
	});
}

const bands = unpackBands();

function bandTitle(band) {
	if (band.remainder)
		return band.program ? `Other objects of ${nameOf(band.program)}` : "All other objects";
	return band.label ? basename(nameOf(band.label)) : "[no mapping]";
}

function bandProcess(band) {
	return band.remainder ? "" : `${nameOf(band.program)} ${band.pid}`;
}

/* A piece is the slots of a band from @low up to, and without, @high. */
function wholePiece(band) {
	return { band, low: 0, high: band.length };
}

function pieceHas(piece, row) {
	return piece.band.slots[row] >= piece.low && piece.band.slots[row] < piece.high;
}

/* "0x... – 0x...", from the first touched row to the last; or nothing. */
function addressesOf(piece) {
	const { rows, shift, remainder } = piece.band;
	const touched = rows.filter((_, row) => pieceHas(piece, row));

	return remainder || !touched.length ? [] : [touched[0], touched.at(-1) + 1]
		.map((row) => address(row, shift));
}

/* Gives each piece its sums in view, and its share of the layer in which it has most. */
function weighPieces(pieces, layers, bins) {
	const weighed = pieces.map((piece) => ({
		...piece,
		sums: layers.map(({ series }) =>
			sum(bins.gather(piece.band.cells, series, 1, (row) => (pieceHas(piece, row) ? 0 : -1)))),
	}));
	const totals = layers.map((_, i) => sum(weighed, (piece) => piece.sums[i]));

	for (const piece of weighed)
		piece.share = largest(piece.sums.map((amount, i) => amount && amount / totals[i]));
	return weighed.filter((piece) => piece.share).sort((a, b) => b.share - a.share);
}

/* The busiest process first, and its objects by address, the highest at the top. */
function sortPieces(pieces) {
	const shares = new Map();
	const key = ({ band }) => `${band.pid} ${band.program}`;
	const start = ({ band }) => (band.remainder ? 0 : band.rows[0] * 2 ** band.shift);

	for (const piece of pieces)
		shares.set(key(piece), (shares.get(key(piece)) ?? 0) + piece.share);
	return pieces.sort((a, b) => shares.get(key(b)) - shares.get(key(a)) ||
		key(a).localeCompare(key(b)) || start(b) - start(a));
}

/*
 * A shelf is what has one label: a piece, whose slots are addresses, or a pile of the pieces that
 * are too small for labels of their own, with a slot for each.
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
		return Math.round(this.top + this.height - 3 - (line / this.lines) * (this.height - 5));
	}

	lineAt(y) {
		const line = ((this.top + this.height - 3 - y) / (this.height - 5)) * this.lines;

		return clamp(Math.floor(line), 0, this.lines - 1);
	}

	gather(bins, series) {
		const sums = new Float64Array(this.lines * bins.length);

		this.pieces.forEach((piece, i) => {
			const slotOf = (row) => (this.isPile ? i : piece.band.slots[row] - piece.low);

			bins.gather(piece.band.cells, series, this.lines,
				(row) => (pieceHas(piece, row) ? Math.floor(slotOf(row) / this.slotsPerLine) : -1),
				sums);
		});
		return sums;
	}

	/* What is in the lines from @first to @last. */
	piecesIn(first, last) {
		const low = first * this.slotsPerLine;
		const high = Math.min((last + 1) * this.slotsPerLine, this.slots);
		const piece = this.pieces[0];

		return this.isPile ? this.pieces.slice(low, high)
			: [{ band: piece.band, low: piece.low + low, high: piece.low + high }];
	}
}

/* @pieces are weighed, and the largest is first. */
function shelve(pieces) {
	const large = pieces.filter((piece) => piece.share >= SMALL_SHARE).length;
	const room = Math.floor((0.8 * HEAT_PIXELS) / BAND_PIXELS);
	const wanted = Math.min(Math.max(large, pieces[0]?.share < 0.1 ? room : 1), room);
	const own = pieces.length <= wanted + 1 ? pieces.length : wanted;
	const shelves = sortPieces(pieces.slice(0, own)).map((piece) => new Shelf([piece]));

	if (own < pieces.length)
		shelves.push(new Shelf(pieces.slice(own).reverse()));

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
