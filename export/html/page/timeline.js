/* The time axis that the strips share, and the ways to move along it. */

const DRAG_PIXELS = 4;

const timeline = { strips: [], width: 1 };

function xOf(ns) {
	const { from, to } = view;

	return ((ns - from) / (to - from)) * timeline.width;
}

function timeAt(x) {
	const { from, to } = view;

	return from + (x / timeline.width) * (to - from);
}

/*
 * Whole numbers of cells, at least @pixels wide, that cover the view. A bin that took part of a
 * cell would show stripes that are not in the data, and counts that are not whole.
 */
class Bins {
	constructor(cellNs, pixels) {
		const { from, to } = view;

		this.cells = Math.ceil((((to - from) / timeline.width) * pixels) / cellNs);
		this.scale = Math.max(window.devicePixelRatio, 1);
		this.ns = this.cells * cellNs;
		this.first = Math.floor(from / this.ns);
		this.length = Math.ceil(to / this.ns) - this.first;
	}

	/* -1 outside the view. */
	ofCell(column) {
		const bin = Math.floor(column / this.cells) - this.first;

		return bin >= 0 && bin < this.length ? bin : -1;
	}

	at(x) {
		const bin = Math.floor(timeAt(x) / this.ns) - this.first;

		return x >= this.left(this.length - 1) ? this.length - 1 : Math.max(bin, 0);
	}

	start(bin) {
		return Math.min((this.first + bin) * this.ns, data.span_ns);
	}

	lasts(bin) {
		return this.start(bin + 1) - this.start(bin);
	}

	/* The last bin may be a sliver of time, and must still show. */
	left(bin) {
		if (bin >= this.length)
			return timeline.width;
		return Math.round(clamp(xOf(this.start(bin)), 0, timeline.width - 2));
	}

	/* On whole pixels of the screen, or seams would show between the bins. */
	fill(pen, bin, y, height, part = 1) {
		const snap = (at) => Math.round(at * this.scale) / this.scale;
		const x = this.left(bin), left = snap(x), top = snap(y);
		const right = snap(x + Math.max((this.left(bin + 1) - x) * part, 1));

		pen.fillRect(left, top, right - left, snap(y + height) - top);
	}

	stretch(bin) {
		return stretch(this.start(bin), this.start(bin + 1));
	}

	/* The sums of @series by line and bin. @lineOf takes a row and a cause, and may give -1. */
	gather(cells, series, lines, lineOf, sums = new Float64Array(lines * this.length)) {
		cells.each(series, (row, column, amount, cause) => {
			const bin = this.ofCell(column);
			const line = bin < 0 ? -1 : lineOf(row, cause);

			if (line >= 0)
				sums[line * this.length + bin] += amount;
		});
		return sums;
	}
}

function drawTimeline() {
	timeline.width = Math.max(timeline.strips[0].canvas.clientWidth, 1);
	for (const strip of timeline.strips)
		strip.draw();
	byId("window").textContent = stretch(view.from, view.to);
}

function zoomBy(factor, at = (view.from + view.to) / 2) {
	setView({ from: at - (at - view.from) / factor, to: at + (view.to - at) / factor }, "zoom");
}

function panBy(share) {
	const step = (view.to - view.from) * share;

	setView({ from: view.from + step, to: view.to + step }, "zoom");
}

/* Returns the change of view that shows a stretch of time, with a little to each side. */
function around(from, to) {
	const margin = (to - from) / 50;

	return { from: Math.max(from - margin, 0), to: Math.min(to + margin, data.span_ns) };
}

function forgetPointer() {
	hideTip();
	byId("cursor").hidden = true;
}

function ticks() {
	const { from, to } = view;
	const rough = Math.max(((to - from) / timeline.width) * 84, 1);
	const power = 10 ** Math.floor(Math.log10(rough));
	const step = power * [1, 2, 5, 10].find((multiple) => power * multiple >= rough);
	const first = Math.ceil((data.start_ns + from) / step);
	const length = Math.ceil((data.start_ns + to) / step) - first;
	const times = Array.from({ length }, (_, i) => (first + i) * step - data.start_ns);

	return { step, times };
}

/*
 * Labels, a canvas on the time axis, and notes to its right. A subclass has draw(), and may
 * override what a point means and what a click or a dragged box does.
 */
class Strip {
	constructor(id, description) {
		this.root = byId(id);
		this.labels = element("div", "labels");
		this.canvas = element("canvas");
		this.aside = element("div", "aside");
		this.root.className = "strip";
		this.root.append(this.labels, this.canvas, this.aside);
		this.canvas.setAttribute("role", "img");
		this.canvas.setAttribute("aria-label", description);
		this.listen();
		timeline.strips.push(this);
	}

	/* For the tooltip, or null. With @from and @to, that stretch is lit in every strip. */
	describe() {
		return null;
	}

	click() {}

	/* What else changes in the view when a box between two heights is dragged. */
	select() {
		return null;
	}

	begin(height) {
		this.root.hidden = !height;
		/* The label that has the focus is about to go, and the keys must go on working. */
		if (this.labels.contains(document.activeElement))
			byId("strips").focus({ preventScroll: true });
		this.labels.replaceChildren();
		this.aside.replaceChildren();
		this.height = height;
		return prepare(this.canvas, height);
	}

	grid(pen) {
		pen.fillStyle = color("grid");
		for (const time of ticks().times)
			pen.fillRect(Math.round(xOf(time)), 0, 1, this.height);
	}

	label(top, height, text, { detail, act, strong } = {}) {
		const parts = [element("span", strong && "strong", text)];

		if (detail)
			parts.push(element("span", "quiet", detail));
		const made = act ? button("", act, ...parts) : element("div", "", ...parts);

		if (!act)
			made.title = text;
		this.labels.append(place(made, { top, height }));
		return made;
	}

	note(top, text, className) {
		this.aside.append(place(element("div", className, text), { top }));
	}

	hover(event) {
		const { x, y } = pointIn(this.canvas, event);
		const details = this.describe(x, y);
		const left =
			clamp(details?.to === undefined ? x : xOf(details.from), 0, timeline.width);
		const right =
			details?.to === undefined ? x : Math.min(xOf(details.to), timeline.width);

		showTip(details, event.clientX, event.clientY);
		place(byId("cursor"), { left: this.canvas.offsetLeft + left, width: right - left })
			.hidden = false;
	}

	boxOf(start, event) {
		const at = pointIn(this.canvas, event);
		const x = clamp(at.x, 0, timeline.width), y = clamp(at.y, 0, this.height);
		const isFlat = Math.abs(y - start.y) < 3 * DRAG_PIXELS;
		const top = Math.min(y, start.y), bottom = Math.max(y, start.y);

		return {
			left: Math.min(x, start.x),
			width: Math.abs(x - start.x),
			top,
			height: bottom - top,
			change: isFlat ? null : this.select(top, bottom),
		};
	}

	drag(start, event) {
		const box = this.boxOf(start, event);

		if (start.pans) {
			panBy((start.lastX - event.clientX) / timeline.width);
			start.lastX = event.clientX;
			return;
		}
		forgetPointer();
		place(byId("dragged"), {
			left: this.canvas.offsetLeft + box.left,
			width: box.width,
			top: box.change ? this.canvas.offsetTop + box.top : 0,
			height: box.change ? box.height : byId("strips").offsetHeight,
		}).hidden = false;
	}

	drop(start, event) {
		const box = this.boxOf(start, event);
		const times = { from: timeAt(box.left), to: timeAt(box.left + box.width) };

		if (start.pans)
			return;
		if (box.width >= DRAG_PIXELS)
			setView({ ...times, ...box.change });
		else if (box.change)
			setView(box.change);
		else if (event.pointerType === "touch")
			this.hover(event);
		else
			this.click(start.x, start.y);
	}

	listen() {
		const on = (type, act) =>
			this.canvas.addEventListener(type, act, { passive: false });
		let start = null;
		const letGo = () => {
			start = null;
			byId("dragged").hidden = true;
		};

		on("pointerdown", (event) => {
			if (event.button)
				return;
			start = { ...pointIn(this.canvas, event), pans: event.shiftKey };
			start.lastX = event.clientX;
			this.canvas.setPointerCapture(event.pointerId);
		});
		on("pointermove", (event) => (start ? this.drag(start, event) : this.hover(event)));
		on("pointerup", (event) => {
			if (start)
				this.drop(start, event);
			letGo();
		});
		on("pointercancel", letGo);
		on("pointerleave", (event) => event.pointerType === "touch" || forgetPointer());
		on("dblclick", resetSelection);
		on("wheel", (event) => {
			if (!event.ctrlKey && !event.metaKey)
				return;
			event.preventDefault();
			zoomBy(Math.exp(clamp(-event.deltaY, -50, 50) / 150),
				timeAt(pointIn(this.canvas, event).x));
		});
	}
}

class Ruler extends Strip {
	draw() {
		const pen = this.begin(22);
		const { step, times } = ticks();

		this.grid(pen);
		pen.fillStyle = color("quiet");
		for (const time of times) {
			const text = `${moment(time, step)} s`;

			if (xOf(time) + 4 + pen.measureText(text).width < timeline.width)
				pen.fillText(text, xOf(time) + 4, 12);
		}
	}
}

function setUpTimeline() {
	const zoomIn = () => zoomBy(2), zoomOut = () => zoomBy(1 / 2);

	byId("strips").tabIndex = 0;
	byId("zoom-in").addEventListener("click", zoomIn);
	byId("zoom-out").addEventListener("click", zoomOut);
	onKeys(byId("timeline"), {
		"+": zoomIn,
		"=": zoomIn,
		"-": zoomOut,
		ArrowLeft: () => panBy(-0.2),
		ArrowRight: () => panBy(0.2),
		Backspace: goBack,
		Escape: resetSelection,
	});
}
