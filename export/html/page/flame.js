/* The flame graph, with its root at the top. */

const FRAME_PIXELS = 19;
const FRAMES_BELOW = 48;
const FRAMES_ABOVE = 4;

/* As flame.c packed them: a parent comes before its children, and a root for each event first. */
function unpackFrames() {
	const packed = new Packed(data.flame.nodes);
	const frames = [];

	for (let i = 0; i < data.flame.count; i++) {
		const step = packed.next(), name = packed.next(), file = packed.next();
		const parent = step ? frames[i - step] : null;
		const frame = {
			parent,
			name,
			dso: file >> 1,
			kernel: file & 1,
			children: [],
			matches: false,
			event: parent ? parent.event : i,
			depth: parent ? parent.depth + 1 : 0,
			samples: packed.next(),
			cost: packed.next(),
			cut: { samples: packed.next(), cost: packed.next() },
		};

		parent?.children.push(frame);
		frames.push(frame);
	}
	return frames;
}

function frameTitle(frame) {
	if (frame.isCut)
		return frame.title;
	if (!frame.parent)
		return "all";
	if (names[frame.name] || !frame.dso)
		return nameOf(frame.name);
	const file = basename(nameOf(frame.dso));

	return file.startsWith("[") ? file : `[${file}]`;
}

class Flame {
	constructor() {
		this.frames = unpackFrames();
		this.canvas = byId("flame-canvas");
		this.listen();
	}

	/* Starts again from the root of the chosen event. */
	show() {
		const event = currentEvent(), choice = byId("flame-weight");

		this.root = this.focus = this.cursor = this.frames[chosenEvent];
		byId("flame").hidden = !this.root?.samples;
		if (byId("flame").hidden)
			return;
		choice.options[0].textContent = `by ${sampleNoun()}s`;
		choice.options[1].textContent =
			event.total.completed ? "by time in faults" : "by cycles";
		choice.hidden = !this.root.cost;
		choice.value = this.root.cost ? choice.value : "samples";
		byId("flame-note").textContent = this.caveat();
		this.search();
	}

	caveat() {
		const cut = sum(this.frames, (f) => (f.event === chosenEvent ? f.cut.samples : 0));
		const amount = `${plural(cut, sampleNoun())} (${percent(cut, this.root.samples)})`;
		const notes = [];

		if (!currentEvent().has_stacks)
			notes.push("For callers, record with -g or --call-graph dwarf.");
		if (cut)
			notes.push(`${amount} are in stacks too rare to keep whole, which end`,
				"in grey as merged stacks.");
		if (cut && data.flame.cut_early)
			notes.push("A frame that was rare at first may have left some there.");
		return notes.join(" ");
	}

	get weight() {
		return byId("flame-weight").value;
	}

	amount(weight, value) {
		if (weight === "samples")
			return count(value);
		return currentEvent().total.completed ? duration(value) : count(value);
	}

	/* A stack counts once, however many of its frames match. */
	search() {
		const wanted = byId("search").value.toLowerCase();
		let found = 0;

		for (const frame of this.frames) {
			if (frame.event !== chosenEvent || !frame.parent)
				continue;
			frame.matches =
				wanted !== "" && frameTitle(frame).toLowerCase().includes(wanted);
			frame.isCounted = frame.matches || frame.parent.isCounted;
			found += frame.matches && !frame.parent.isCounted ? frame[this.weight] : 0;
		}
		const noun = this.weight === "samples" ? ` ${sampleNoun()}s` : "";

		byId("matches").textContent = wanted &&
			`${this.amount(this.weight, found)}${noun} ` +
				`(${percent(found, this.root[this.weight])}) in matching stacks`;
		this.draw();
	}

	find(text) {
		byId("search").value = text;
		this.focus = this.root;
		this.search();
		byId("search").focus({ preventScroll: true });
		byId("flame").scrollIntoView({ block: "nearest" });
	}

	/* The widest first. */
	childrenOf(frame) {
		const { weight } = this;

		return frame.children.filter((child) => child[weight])
			.sort((a, b) => b[weight] - a[weight]);
	}

	/* Children under @least, and the stacks that the exporter cut, each share a grey box. */
	below(parent, least) {
		const children = this.childrenOf(parent);
		const wide = children.filter((child) => child[this.weight] >= least);
		const grey = (title, parts) => ({
			parent,
			title,
			isCut: true,
			samples: sum(parts, (part) => part.samples),
			cost: sum(parts, (part) => part.cost),
		});

		return [
			...wide,
			grey("narrower frames", children.slice(wide.length)),
			grey("merged stacks", [parent.cut]),
		];
	}

	layOut() {
		const { weight } = this;
		const width = this.canvas.clientWidth, scale = width / this.focus[weight];
		const boxes = [];

		for (let f = this.focus; f && boxes.length <= FRAMES_ABOVE; f = f.parent)
			boxes.unshift({ frame: f, x: 0, width, isAbove: f !== this.focus });
		/* However deep the zoom, the way back to the root stays. */
		boxes[0].frame = this.root;
		boxes.forEach((box, row) => (box.row = row));
		const lastRow = boxes.length - 1 + FRAMES_BELOW;

		for (let i = boxes.length - 1; i < boxes.length; i++) {
			const { frame, row } = boxes[i];
			let { x } = boxes[i];

			if (frame.isCut)
				continue;
			const below = this.below(frame, 1 / scale);

			boxes[i].hasMore = row === lastRow && below.some((child) => child[weight]);
			for (const child of row === lastRow ? [] : below) {
				const wide = child[weight] * scale;

				if (wide >= 0.7)
					boxes.push({ frame: child, row: row + 1, x, width: wide });
				x += wide;
			}
		}
		/* A hair of deep recursion must not make the graph a screen taller. */
		const lastWide = boxes.findLast((box) => box.width >= 8)?.row ?? 0;

		return boxes.filter((box) => box.row <= lastWide + 2);
	}

	/* Of the box and its text. A program's code is warm, and the kernel's is cool. */
	colorsOf(frame, palette) {
		if (frame.matches)
			return [palette.match, palette.ink];
		if (frame.isCut)
			return [palette.grid, palette.quiet];
		if (frame.depth < 2 || byId("search").value)
			return [palette.line, palette.text];
		const base = frame.kernel ? 185 : scatter(nameOf(frame.dso)) * 18;
		const hue = base + scatter(frameTitle(frame)) * 32;

		return [`hsl(${hue} ${palette.tint})`, palette.ink];
	}

	draw() {
		if (byId("flame").hidden)
			return;
		this.boxes = this.layOut();
		const pen = prepare(this.canvas, (this.boxes.at(-1).row + 1) * FRAME_PIXELS);
		const colors = ["match", "grid", "line", "tint", "text", "quiet", "ink"];
		const palette = Object.fromEntries(colors.map((name) => [name, color(name)]));

		for (const { frame, row, x, width, isAbove, hasMore } of this.boxes) {
			const top = row * FRAME_PIXELS, [fill, ink] = this.colorsOf(frame, palette);

			pen.globalAlpha = isAbove ? 0.55 : 1;
			pen.fillStyle = fill;
			pen.fillRect(x, top, width > 2 ? width - 1 : width, FRAME_PIXELS - 1);
			pen.fillStyle = ink;
			write(pen, `${hasMore ? "▾ " : ""}${frameTitle(frame)}`, x + 4,
				top + FRAME_PIXELS / 2, width - 8);
		}
		const box = this.canvas.matches(":focus-visible") && this.boxOf(this.cursor);

		pen.globalAlpha = 1;
		pen.strokeStyle = palette.text;
		if (box)
			pen.strokeRect(box.x + 0.5, box.row * FRAME_PIXELS + 0.5, box.width - 2,
				FRAME_PIXELS - 2);
		byId("flame-reset").disabled = this.focus === this.root && !byId("search").value;
	}

	boxOf(frame) {
		return this.boxes.find((box) => box.frame === frame);
	}

	frameAt(event) {
		const { x, y } = pointIn(this.canvas, event);
		const row = this.boxes.filter((box) => box.row === Math.floor(y / FRAME_PIXELS));

		return row.find((box) => x >= box.x && x < box.x + box.width)?.frame;
	}

	describe(frame) {
		const share = (weight, value) =>
			`${this.amount(weight, value)} (${percent(value, this.root[weight])})`;
		const own = !frame.isCut &&
			frame.samples - sum([frame.cut, ...frame.children], (f) => f.samples);
		const cost = currentEvent().total.completed ? "time in faults" : "cycles";

		return {
			title: frameTitle(frame),
			pairs: [
				["file", names[frame.dso]],
				[`${sampleNoun()}s`, share("samples", frame.samples)],
				["in itself", own && share("samples", own)],
				[cost, frame.cost && share("cost", frame.cost)],
			],
		};
	}

	zoom(frame) {
		this.focus = this.cursor = frame.isCut ? frame.parent : frame;
		hideTip();
		this.draw();
	}

	reset() {
		byId("search").value = "";
		this.focus = this.cursor = this.root;
		hideTip();
		this.search();
	}

	/* A frame that is too narrow or too deep to be drawn is zoomed to. */
	moveCursor(frame) {
		this.cursor = frame ?? this.cursor;
		if (!this.boxOf(this.cursor) || this.boxOf(this.cursor).isAbove)
			this.focus = this.cursor;
		this.draw();
		const box = this.boxOf(this.cursor), origin = this.canvas.getBoundingClientRect();

		showTip(this.describe(this.cursor), origin.left + box.x,
			origin.top + (box.row + 0.5) * FRAME_PIXELS);
	}

	sibling(step) {
		const siblings = this.cursor.parent ? this.childrenOf(this.cursor.parent) : [];

		return siblings[siblings.indexOf(this.cursor) + step];
	}

	listen() {
		const on = (type, act) => this.canvas.addEventListener(type, act);

		on("pointermove", (event) => {
			const frame = this.frameAt(event);

			showTip(frame && this.describe(frame), event.clientX, event.clientY);
		});
		on("pointerleave", hideTip);
		on("click", (event) => this.zoom(this.frameAt(event) ?? this.focus));
		on("focus", () => this.draw());
		on("blur", () => {
			hideTip();
			this.draw();
		});
		onKeys(this.canvas, {
			ArrowUp: () => this.moveCursor(this.cursor.parent),
			ArrowDown: () => this.moveCursor(this.childrenOf(this.cursor)[0]),
			ArrowLeft: () => this.moveCursor(this.sibling(-1)),
			ArrowRight: () => this.moveCursor(this.sibling(1)),
			Enter: () => this.zoom(this.cursor),
		});
		onKeys(byId("flame"), { Escape: () => this.reset() });
		byId("search").addEventListener("input", () => this.search());
		byId("flame-reset").addEventListener("click", () => this.reset());
		byId("flame-weight").addEventListener("change", () => this.show());
		document.addEventListener("keydown", (event) => {
			if (event.key !== "/" || event.target === byId("search") ||
				byId("flame").hidden)
				return;
			event.preventDefault();
			byId("search").focus();
		});
	}
}
