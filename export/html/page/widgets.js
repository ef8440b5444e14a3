/* Elements, colours, canvases and the tooltip. */

function byId(id) {
	return document.getElementById(id);
}

/* Strings among @children become text nodes. */
function element(tag, className, ...children) {
	const made = document.createElement(tag);

	if (className)
		made.className = className;
	made.append(...children.filter(Boolean));
	return made;
}

function button(className, act, ...children) {
	const made = element("button", className, ...children);

	made.type = "button";
	made.addEventListener("click", act);
	return made;
}

/* A button that is truly disabled loses the focus, and the keys with it. */
function setEnabled(id, isEnabled) {
	byId(id).ariaDisabled = isEnabled ? null : "true";
}

function isEnabled(id) {
	return !byId(id).ariaDisabled;
}

/*
 * Runs @change, which may replace the element that has the focus. Its successor has the same
 * data-key, and gets the focus at the same height in the window.
 */
function keepingFocus(change) {
	const old = document.activeElement, key = old?.dataset.key;
	const top = key && old.getBoundingClientRect().top;

	change();
	if (!key || old.isConnected)
		return;
	const next =
		[...document.querySelectorAll("[data-key]")].find((e) => e.dataset.key === key);

	(next ?? byId("zoom-reset")).focus({ preventScroll: true });
	if (next && top > 0 && top < window.innerHeight)
		window.scrollBy(0, next.getBoundingClientRect().top - top);
}

function swatch(name) {
	const made = element("span", "swatch");

	made.style.background = color(name);
	return made;
}

/* Pairs without a value are left out. */
function definitions(pairs) {
	const known = pairs.filter((pair) => pair[1]);

	return known.flatMap(([term, text]) => [element("dt", "", term), element("dd", "", text)]);
}

function place(node, box) {
	for (const [side, pixels] of Object.entries(box))
		node.style[side] = `${pixels}px`;
	return node;
}

function color(name) {
	return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/* A function from 0..1 to a colour. */
function ramp(name) {
	const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
	const stops = color(name).split(/\s+/).map(channels);
	const steps = Array.from({ length: 64 }, (_, i) => {
		const at = (i / 63) * (stops.length - 1);
		const low = Math.min(Math.floor(at), stops.length - 2);
		const mixed = stops[low].map((c, j) => c + (stops[low + 1][j] - c) * (at - low));

		return `rgb(${mixed.map(Math.round).join(" ")})`;
	});

	return (level) => steps[Math.round(clamp(level, 0, 1) * 63)];
}

function rampSwatch(name) {
	const made = element("span", "swatch ramp");

	made.style.background = `linear-gradient(90deg, ${color(name).split(/\s+/).join()})`;
	return made;
}

/* The same from 0 to 1 for the same text. */
function scatter(text) {
	let hash = 7;

	for (let i = 0; i < text.length; i++)
		hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1) >>> 3;
	return (hash % 997) / 997;
}

/* Clears @canvas, and gives a context that draws in CSS pixels. */
function prepare(canvas, height) {
	const scale = window.devicePixelRatio || 1;
	const pen = canvas.getContext("2d");

	canvas.style.height = `${height}px`;
	canvas.width = Math.round(canvas.clientWidth * scale);
	canvas.height = Math.round(height * scale);
	pen.scale(scale, scale);
	pen.font = `11px ${getComputedStyle(document.body).fontFamily}`;
	pen.textBaseline = "middle";
	return pen;
}

/* As much of @text as fits, if that is enough to read. */
function write(pen, text, x, y, width) {
	if (width < 18)
		return;
	const needed = pen.measureText(text).width;
	const fits = Math.floor((text.length * (width - 12)) / needed);

	if (needed <= width)
		pen.fillText(text, x, y);
	else if (fits >= 2)
		pen.fillText(
			`${text.slice(0, fits).replace(/[\ud800-\udbff]$/, "")}…`, x, y, width);
}

function pointIn(node, event) {
	const box = node.getBoundingClientRect();

	return { x: event.clientX - box.left, y: event.clientY - box.top };
}

/* @details has a title and pairs, or is null. @x and @y are in the window. */
function showTip(details, x, y) {
	const tip = byId("tip");
	const root = document.documentElement;

	tip.hidden = !details;
	if (!details)
		return;
	tip.replaceChildren(element("strong", "", details.title),
		element("dl", "", ...definitions(details.pairs)));
	place(tip, { left: 0, top: 0 });
	const fit = (at, size, room) =>
		Math.max(at + size + 22 > room ? at - size - 14 : at + 14, 4);

	place(tip, {
		left: fit(x, tip.offsetWidth, root.clientWidth),
		top: fit(y, tip.offsetHeight, root.clientHeight),
	});
}

function hideTip() {
	showTip(null);
}

/* @actions is by key. Keys with a modifier are left to the browser. */
function onKeys(node, actions) {
	const known = new Map(Object.entries(actions));

	node.addEventListener("keydown", (event) => {
		if (!known.has(event.key) || event.ctrlKey || event.metaKey || event.altKey)
			return;
		event.preventDefault();
		known.get(event.key)();
	});
}
