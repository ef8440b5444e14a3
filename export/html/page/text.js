/* Numbers in words, as base/units.c writes them. */

function count(n) {
	return Math.round(n).toLocaleString("en-US");
}

function plural(n, noun) {
	return `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
}

function scaled(amount, step, units) {
	let unit = 0;

	for (; amount >= step && unit < units.length - 1; unit++)
		amount /= step;
	return amount.toFixed(amount < 10 && !Number.isInteger(amount) ? 1 : 0) + units[unit];
}

function memory(bytes) {
	return scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"]);
}

function fileSize(bytes) {
	return scaled(bytes, 1000, [" B", " kB", " MB", " GB", " TB"]);
}

function brief(n) {
	return scaled(n, 1000, ["", "k", "M", "G", "T"]);
}

function duration(ns) {
	return ns < 1e9 ? scaled(ns, 1000, [" ns", " µs", " ms"]) : `${(ns / 1e9).toFixed(2)} s`;
}

/* It never rounds to 0% or 100%. */
function percent(part, whole) {
	const share = whole ? (100 * part) / whole : 0;

	if (part && share < 0.05)
		return "<0.1%";
	return part < whole && share >= 99.95 ? ">99.9%" : `${share.toFixed(1)}%`;
}

/* A point of the axis, in the seconds that --time takes, with the digits that @step needs. */
function moment(ns, step) {
	const digits = clamp(9 - Math.floor(Math.log10(step)), 0, 9);

	return ((data.start_ns + ns) / 1e9).toFixed(digits);
}

/* The digits tell apart that many @parts of it. */
function stretch(from, to, parts = 10) {
	const step = Math.max(to - from, 1) / parts;

	return `${moment(from, step)} – ${moment(to, step)} s`;
}

/* Addresses pass 2^53, so they are kept as numbers of rows. */
function address(row, shift) {
	return `0x${(BigInt(row) << BigInt(shift)).toString(16)}`;
}

function basename(path) {
	return path.startsWith("/") ? path.slice(path.lastIndexOf("/") + 1) || path : path;
}

function capitalized(text) {
	return text[0].toUpperCase() + text.slice(1);
}

function shellWord(text) {
	return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

function clamp(value, least, greatest) {
	return Math.min(Math.max(value, least), greatest);
}

function sum(items, valueOf = (item) => item) {
	return items.reduce((total, item) => total + valueOf(item), 0);
}

function largest(items, valueOf = (item) => item) {
	return items.reduce((most, item) => Math.max(most, valueOf(item)), 0);
}
